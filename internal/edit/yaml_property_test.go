package edit

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	yamlv2 "go.yaml.in/yaml/v2"
)

// checkEdit sets "set" and clears "gone" under parents, and judges an accepted
// result without the editor's own read-back.
func checkEdit(t *testing.T, in, value string, parents ...string) (string, error) {
	t.Helper()
	prefix := strings.Join(append(parents, ""), ".")
	edits := []Edit{set(prefix+"set", value), set(prefix+"gone", nil)}
	out, _, err := apply(in, edits...)
	if err != nil {
		return "", err
	}
	var before, after map[any]any
	if err := errors.Join(yamlv2.Unmarshal([]byte(in), &before), yamlv2.Unmarshal([]byte(out), &after)); err != nil {
		t.Fatalf("%q became %q: %v", in, out, err)
	}
	takeEdited(before, parents)
	values, leftovers := takeEdited(after, parents)
	if len(values) == 0 {
		t.Errorf("%q became %q, which lacks the field", in, out)
	}
	for _, got := range values {
		if got != value {
			t.Errorf("%q became %q, which reads as %#v, want %q", in, out, got, value)
		}
	}
	for _, got := range leftovers {
		if got != nil && got != "" && got != false {
			t.Errorf("%q became %q, which keeps %#v", in, out, got)
		}
	}
	if diff := cmp.Diff(before, after, cmpopts.EquateEmpty(), cmpopts.EquateNaNs()); diff != "" {
		t.Errorf("%q became %q, changing other fields:\n%s", in, out, diff)
	}
	if json.Valid([]byte(in)) && !json.Valid([]byte(out)) {
		t.Errorf("%q became %q, which is not JSON", in, out)
	}
	if again, _, err := apply(out, edits...); again != out {
		t.Errorf("%q became %q and then %q, %v", in, out, again, err)
	}
	return out, nil
}

// takeEdited deletes and returns the edited fields, and deletes parents left empty.
func takeEdited(m map[any]any, parents []string) (values, leftovers []any) {
	for key, v := range m {
		switch name, _ := key.(string); {
		case len(parents) > 0 && strings.EqualFold(name, parents[0]):
			child, _ := v.(map[any]any)
			a, b := takeEdited(child, parents[1:])
			values, leftovers = append(values, a...), append(leftovers, b...)
			if len(child) == 0 {
				delete(m, key)
			}
		case len(parents) == 0 && strings.EqualFold(name, "set"):
			values = append(values, v)
			delete(m, key)
		case len(parents) == 0 && strings.EqualFold(name, "gone"):
			leftovers = append(leftovers, v)
			delete(m, key)
		}
	}
	return values, leftovers
}

func oneOf(r *rand.Rand, choices ...string) string { return choices[r.IntN(len(choices))] }

func randomValue(r *rand.Rand) string {
	var b strings.Builder
	for range r.IntN(6) {
		b.WriteString(oneOf(r, `"`, `\`, "'", " ", "#", ": ", "\n", "\r", "\t", "\x00", "\x7f", "\u0085", "\u2028", "\ufeff", "\uffff",
			"🔑", "no", "0123", "*", "/", string(r.Int32N(0x300)), string(r.Int32N(utf8.MaxRune))))
	}
	return b.String()
}

// randomConfig returns a config in one of three styles, and the pieces of it
// that no edit may touch, in order. Old values of edited fields contain OLD.
func randomConfig(r *rand.Rand, nested bool) (text string, keep []string) {
	return randomMembers(r, nested, r.IntN(6), "set", "SET", "gone", "Gone", "keep", "é🔑")
}

// randomMembers is [randomConfig] with n members, whose keys are drawn from these.
func randomMembers(r *rand.Rand, nested bool, n int, keys ...string) (text string, keep []string) {
	jsonValues := []string{`"OLD"`, `"é\"OLD\\"`, `1.50`, `null`, `[1, {"set": "OLD"}]`, `{}`}
	flowValues := append([]string{
		`OLD é`, `'OLD''s'`, "\"OLD\n    two\"", "OLD\n    two", `!!str OLD`, `&u OLD`, `[a: OLD, ]`,
	}, jsonValues...)
	blockValues := append([]string{
		"", "OLD, [x]", "|\n    OLD\n     # text", ">-\n    OLD\n\n    two", "\n  - OLD\n  -", "\n    x:\n      OLD:",
	}, flowValues...)
	style, eol := oneOf(r, "json", "flow", "block"), oneOf(r, "\n", "\r\n")
	values := map[string][]string{"json": jsonValues, "flow": flowValues, "block": blockValues}[style]
	gap := oneOf(r, "", " ", "\n  ")
	for i := range n {
		key := oneOf(r, keys...)
		value := oneOf(r, values...)
		kept := key == "keep" || key == "é🔑"
		if kept {
			key, value = fmt.Sprint(key, i), strings.ReplaceAll(value, "OLD", "same")
		}
		if style == "json" || r.IntN(2) == 0 {
			key = `"` + key + `"`
		}
		member := key + ": " + value
		if kept {
			keep = append(keep, member)
		}
		if style == "block" {
			text += "  " + member
		} else if text += gap + member; i < n-1 || style == "flow" && r.IntN(3) == 0 {
			text += ","
		}
		if style != "json" && r.IntN(3) == 0 && !strings.Contains(value, "\n") {
			comment := fmt.Sprintf("# set: é, %d }", i)
			text, keep = text+" "+comment+"\n", append(keep, comment)
		} else if style == "block" {
			text += oneOf(r, "\n", "\n", "\n\n")
		}
	}
	switch {
	case style != "block" && nested:
		text = `{"parent": {` + text + strings.TrimSuffix(gap, "  ") + "}}\n"
	case style != "block":
		text = "{" + text + strings.TrimSuffix(gap, "  ") + "}\n"
	case nested:
		text = "parent:\n" + text + oneOf(r, "", "set: top\n")
	}
	if r.IntN(3) == 0 {
		text = strings.TrimSuffix(text, "\n")
	}
	for i := range keep {
		keep[i] = strings.ReplaceAll(keep[i], "\n", eol)
	}
	return strings.ReplaceAll(text, "\n", eol), keep
}

// rounds scales the property tests. The soak runs more.
var rounds = 300

func TestAnyValueInAnyLayoutIsReadBackExactly(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for i := 0; i < 3*rounds && !t.Failed(); i++ {
		parents := []string{"parent"}[:i%2]
		in, keep := randomConfig(r, len(parents) > 0)
		out, err := checkEdit(t, in, randomValue(r), parents...)
		if err != nil {
			t.Fatalf("%q was refused: %v", in, err)
		}
		if strings.Contains(out, "OLD") {
			t.Errorf("%q became %q, with an old value in it", in, out)
		}
		rest := out
		for _, piece := range keep {
			var found bool
			if _, rest, found = strings.Cut(rest, piece); !found {
				t.Fatalf("%q became %q, losing %q", in, out, piece)
			}
		}
	}
}

func FuzzYAML(f *testing.F) {
	for _, tc := range layouts {
		f.Add(strings.NewReplacer("k", "set", "K", "gone", "a:", "parent:").Replace(tc.in), "v", tc.edits[0].Path[0] == "a")
	}
	r := rand.New(rand.NewPCG(3, 4))
	for i := range 20 {
		in, _ := randomConfig(r, i%2 == 0)
		f.Add(in, randomValue(r), i%2 == 0)
	}
	f.Fuzz(func(t *testing.T, in, value string, nested bool) {
		var parents []string
		if nested {
			parents = []string{"parent"}
		}
		_, err := checkEdit(t, in, value, parents...)
		if err != nil && !errors.As(err, new(*Error)) && !errors.As(err, new(*ValueError)) {
			t.Errorf("%q gave an untyped error: %v", in, err)
		}
	})
}
