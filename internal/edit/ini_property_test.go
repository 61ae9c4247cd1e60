package edit

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"gopkg.in/gcfg.v1"
)

// A reading is what a consumer finds in the section "s".
type reading struct{ set, gone, kept string }

// A consumer is a format with the real parser of its files.
type consumer struct {
	format          Format
	set, gone, kept string // the names of the fields
	read            func(text string) (reading, error)
	// cannotHold says which values may be refused.
	cannotHold func(value string) bool

	headers, others, separators, values []string // to build configs from
}

// errNoVerdict is for a file that the consumer fails on for more than its syntax.
var errNoVerdict = errors.New("no verdict")

func gcfgConsumer() consumer {
	return consumer{
		format: Gcfg{}, set: "set", gone: "gone", kept: "kept",
		read: func(text string) (reading, error) {
			var config struct {
				S struct{ Set, Gone, Kept string }
			}
			err := gcfg.FatalOnly(gcfg.ReadStringInto(&config, text))
			if err != nil && strings.HasPrefix(err.Error(), "blank value not supported") {
				err = errNoVerdict
			}
			return reading{config.S.Set, config.S.Gone, config.S.Kept}, err
		},
		cannotHold: func(v string) bool { return strings.ContainsAny(v, "\r\x00") },
		headers:    []string{"[s]", "[S] ; c", " [ s ]"},
		others:     []string{`[s "x"]`, "[t]", `[t "a\"]"]`},
		separators: []string{"=", " = ", "\t=  "},
		values:     []string{"OLD", `"OLD;#\"\\\n"`, `a "OLD" 'é'`, "OLD\\\n  OLD", `OLD\"`, ""},
	}
}

func awsConsumer(tb testing.TB) consumer {
	file := filepath.Join(tb.TempDir(), "credentials")
	return consumer{
		// The SDK reports these three whatever else the profile has.
		format: AWS{}, set: "region", gone: "mfa_serial", kept: "external_id",
		read: func(text string) (r reading, err error) {
			if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
				return r, err
			}
			defer func() {
				if recover() != nil { // on a value that is a lone quote
					err = errNoVerdict
				}
			}()
			// This parses the one file, and runs no credential provider.
			p, err := awsconfig.LoadSharedConfigProfile(context.Background(), "s", func(o *awsconfig.LoadSharedConfigOptions) {
				o.CredentialsFiles, o.ConfigFiles = []string{file}, []string{}
			})
			if err != nil && !errors.As(err, new(awsconfig.SharedConfigProfileNotExistError)) {
				return r, errNoVerdict
			}
			return reading{p.Region, p.MFASerial, p.ExternalID}, nil
		},
		cannotHold: func(v string) bool {
			v = strings.NewReplacer("\t", " ", ";", "#").Replace(v)
			return strings.ContainsAny(v, "\r\n\x00") || strings.Contains(v, " #")
		},
		headers:    []string{"[s]", "[s];c", " [ s ] # c"},
		others:     []string{"[S]", "[profile s]", "[a:b/c.d]"},
		separators: []string{"=", " = ", ": "},
		values:     []string{"OLD", `"OLD"`, `'OLD é'`, "OLD#a;b==", "OLD\n  OLD"},
	}
}

// checkReading requires the editor to accept and read a text as the consumer does,
// but to refuse one whose lines end in CR alone, which the consumer may load as one line.
func (c consumer) checkReading(t *testing.T, text string) (r reading, loads bool) {
	t.Helper()
	want, theirs := c.read(text)
	if errors.Is(theirs, errNoVerdict) || strings.Contains(text, "\x00") {
		return r, false
	}
	doc, ours := c.format.Parse([]byte(text))
	if lines := strings.TrimSpace(text); strings.Contains(lines, "\r") && !strings.Contains(lines, "\n") {
		if ours == nil {
			t.Fatalf("%q was accepted, though its lines end in CR alone", text)
		}
		return r, false
	}
	if (ours == nil) != (theirs == nil) {
		t.Fatalf("%q gives %v, and in the consumer %v", text, ours, theirs)
	}
	if ours != nil {
		return r, false
	}
	get := func(name string) string { s, _ := doc.Get("s", name).(string); return s }
	if got := (reading{get(c.set), get(c.gone), get(c.kept)}); got != want {
		t.Fatalf("%q reads as %q, and in the consumer as %q", text, got, want)
	}
	return want, true
}

// checkEdit judges an accepted result by the consumer's parser alone.
func (c consumer) checkEdit(t *testing.T, in, value string) (string, error) {
	t.Helper()
	before, loads := c.checkReading(t, in)
	edits := []Edit{set("s."+c.set, value), set("s."+c.gone, nil)}
	out, err := applyAs(c.format, in, edits...)
	if errors.As(err, new(*ValueError)) {
		if utf8.ValidString(value) && !c.cannotHold(value) {
			t.Fatalf("%q was refused: %v", value, err)
		}
	} else if err != nil && !errors.As(err, new(*Error)) {
		t.Fatalf("%q gave an untyped error: %v", in, err)
	}
	if err != nil || !loads {
		return out, err
	}
	after, err := c.read(out)
	// A setting that was nested under an empty one may come to count.
	keptSame := before.kept == "" && c.format == AWS{} || strings.TrimRight(after.kept, "\r") == strings.TrimRight(before.kept, "\r")
	if err != nil || after.set != value || after.gone != "" || !keptSame {
		t.Fatalf("%q with %q became %q, which reads as %q, %v", in, value, out, after, err)
	}
	if again, err := applyAs(c.format, out, edits...); again != out {
		t.Fatalf("%q became %q and then %q, %v", in, out, again, err)
	}
	return out, nil
}

// randomConfig returns a config and the pieces of it that no edit may touch, in
// order. Old values of edited fields contain OLD.
func (c consumer) randomConfig(r *rand.Rand) (text string, keep []string) {
	eol, edited := oneOf(r, "\n", "\r\n"), false
	add := func(piece string, kept bool) {
		piece = strings.ReplaceAll(piece, "\n", eol)
		if text += piece; kept {
			keep = append(keep, piece)
		}
	}
	for range r.IntN(4) {
		if edited = r.IntN(3) > 0; edited {
			add(oneOf(r, c.headers...)+"\n", true)
		} else {
			add(oneOf(r, c.others...)+"\n", true)
		}
		for i := range r.IntN(4) {
			name := oneOf(r, c.set, c.gone, c.kept)
			line := oneOf(r, "", "", "  ") + oneOf(r, name, strings.ToUpper(name)) + oneOf(r, c.separators...) + oneOf(r, c.values...)
			if !edited || name == c.kept {
				add(strings.ReplaceAll(line, "OLD", "same"), true)
			} else {
				add(line, false)
			}
			if r.IntN(3) == 0 && !strings.Contains(line, "\n") {
				add(" ", false)
				add(fmt.Sprintf("%s %s = %d", oneOf(r, "#", ";"), c.set, i), true)
			}
			add(oneOf(r, "\n", "\n", "\n\n"), false)
		}
	}
	if r.IntN(3) == 0 && strings.HasSuffix(text, eol) {
		text = strings.TrimSuffix(text, eol)
	}
	return text, keep
}

func randomINIValue(r *rand.Rand) string {
	return oneOf(r, "", "", "#", "'", `"`, " ") + randomValue(r) + oneOf(r, "x", ";", "'", `"`, `\`, "\u00a0")
}

func TestAnyINIValueIsReadBackExactlyOrRefused(t *testing.T) {
	for name, c := range map[string]consumer{"gcfg": gcfgConsumer(), "AWS": awsConsumer(t)} {
		t.Run(name, func(t *testing.T) {
			r := rand.New(rand.NewPCG(5, 6))
			for range 3 * rounds / 2 {
				in, keep := c.randomConfig(r)
				out, err := c.checkEdit(t, in, randomINIValue(r))
				if errors.As(err, new(*ValueError)) {
					continue
				}
				if err != nil || strings.Contains(out, "OLD") {
					t.Fatalf("%q became %q, %v", in, out, err)
				}
				rest := out
				for _, piece := range keep {
					var found bool
					if _, rest, found = strings.Cut(rest, strings.TrimRight(piece, "\r\n")); !found {
						t.Fatalf("%q became %q, losing %q", in, out, piece)
					}
				}
			}
		})
	}
}

func TestAnyTextIsReadAsTheConsumerReadsIt(t *testing.T) {
	for name, c := range map[string]consumer{"gcfg": gcfgConsumer(), "AWS": awsConsumer(t)} {
		t.Run(name, func(t *testing.T) {
			r := rand.New(rand.NewPCG(7, 8))
			for range 3 * rounds {
				text := "[s]\n"
				for range r.IntN(6) {
					text += oneOf(r, "", "", " ", "\t") + oneOf(r, c.set+"=", c.gone+" =", c.kept+"=", c.set, "[s]", "x", "")
					for range r.IntN(4) {
						text += oneOf(r, "a", "b", " ", `"`, `"c"`, "'", "#", " ;", ":", "=", `\`, "\r", "]", "\u00a0")
					}
					text += oneOf(r, "\n", "\r\n")
				}
				_, _ = c.checkEdit(t, text, "v") // a refusal is allowed here
			}
		})
	}
}

func (c consumer) fuzz(f *testing.F) {
	for _, tc := range iniLayouts {
		f.Add(strings.NewReplacer("k", c.set, "K", c.kept, "gone", c.gone).Replace(tc.in), "v")
	}
	r := rand.New(rand.NewPCG(9, 10))
	for range 20 {
		in, _ := c.randomConfig(r)
		f.Add(in, randomINIValue(r))
	}
	f.Add("0\r0", "v")
	f.Add("# c\r[s]\r"+c.set+" = x\r\n", "v")
	f.Fuzz(func(t *testing.T, in, value string) {
		if value != "" { // Merge counts an empty value as missing
			_, _ = c.checkEdit(t, in, value) // a refusal is allowed here
		}
	})
}

func FuzzGcfg(f *testing.F) { gcfgConsumer().fuzz(f) }

func FuzzAWS(f *testing.F) { awsConsumer(f).fuzz(f) }
