package settingsfile

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// password is in every case that could leak one.
const password = "hunter2"

type parseCase struct {
	name, text, path, container string
	want                        []string
	note, err                   string // a part of one
	findings                    string // the code and variable of each, with commas between them
}

func runCases(t *testing.T, cases []parseCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			got, err := Parse([]byte(c.text), c.path, c.container)
			notes := strings.Join(got.Notes, "\n")
			if said := fmt.Sprint(err, notes, got.Findings); strings.Contains(said, password) {
				t.Errorf("the password is in %q", said)
			}
			if (err != nil) != (c.err != "") || err != nil && !strings.Contains(err.Error(), c.err) {
				t.Fatalf("got %q and error %v, want error %q", got.Environ, err, c.err)
			}
			if diff := cmp.Diff(c.want, got.Environ, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("Environ (-want +got):\n%s", diff)
			}
			var findings []string
			for _, f := range got.Findings {
				findings = append(findings, fmt.Sprint(f.Code, " ", f.Variable))
			}
			if diff := cmp.Diff(c.findings, strings.Join(findings, ", ")); diff != "" {
				t.Errorf("Findings (-want +got):\n%s", diff)
			}
			if !strings.Contains(notes, c.note) {
				t.Errorf("notes %q lack %q", notes, c.note)
			}
		})
	}
}

func pairs(p ...string) []string { return p }

var (
	ordinary = pairs("HTTPS_PROXY=http://squid:3128", "NO_PROXY=10.0.0.0/8,.svc")
	charm    = pairs("JUJU_CHARM_HTTPS_PROXY=http://squid:3128", "JUJU_CHARM_HTTP_PROXY=", "JUJU_CHARM_NO_PROXY=10.0.0.0/8,.svc")

	samples = map[string]Settings{
		"proxy.env":       {Format: formatEnv, Environ: ordinary},
		"profile.sh":      {Format: formatEnv, Environ: ordinary},
		"drop-in.conf":    {Format: formatSystemd, Environ: ordinary},
		"juju.txt":        {Format: formatJuju, Environ: charm},
		"juju.yaml":       {Format: formatJuju, Environ: charm},
		"juju.json":       {Format: formatJuju, Environ: charm},
		"openshift.yaml":  {Format: formatOpenShift, Environ: ordinary},
		"openshift.json":  {Format: formatOpenShift, Environ: ordinary},
		"deployment.yaml": {Format: formatPod, Environ: ordinary},
		"daemon.json":     {Format: formatDockerDaemon, Environ: ordinary},
	}
)

func sample(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func wide(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestEveryFormatHoweverSaved(t *testing.T) {
	for name, want := range samples {
		text := sample(t, name)
		crlf := strings.ReplaceAll(text, "\n", "\r\n")
		for way, saved := range map[string]string{
			"as is":            text,
			"BOM":              "\ufeff" + text,
			"CRLF":             crlf,
			"CR":               strings.ReplaceAll(text, "\n", "\r"),
			"UTF-16":           wide("\ufeff"+crlf, binary.LittleEndian),
			"no final newline": strings.TrimSpace(text),
			"comment":          "\n# from staging\n\n" + text,
			"prompt":           "ubuntu@bastion:~/x$ cat saved\n" + text + "ubuntu@bastion:~/x$ ",
			"root prompt":      "[root@node ~]# cat saved\n" + text,
			"PowerShell":       "PS C:\\Users\\me> type saved\n" + text,
			"command":          "oc get proxy/cluster -o yaml\n" + text,
			"fenced":           "```console\n$ cat saved\n" + text + "```\n",
			"indented":         "    " + strings.ReplaceAll(text, "\n", "\n    "),
			"coloured":         strings.ReplaceAll(text, "squid", "\x1b[01;31m\x1b[Ksquid\x1b[m"),
			"no-break spaces":  strings.ReplaceAll(text, " ", "\u00a0"),
			"slashed comment":  "// from staging\n" + text,
			"padded":           text + "\x00\x00",
		} {
			got, err := Parse([]byte(saved), "", "")
			if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(Settings{}, "Notes")); err != nil || diff != "" {
				t.Errorf("%s, %s: error %v (-want +got):\n%s", name, way, err, diff)
			}
		}
	}
}

func TestOtherEncodingsAreRefused(t *testing.T) {
	var cases []parseCase
	for name := range samples {
		text := sample(t, name)
		for _, order := range []binary.AppendByteOrder{binary.BigEndian, binary.LittleEndian} {
			var utf32 []byte
			for _, r := range "\ufeff" + text {
				utf32 = order.AppendUint32(utf32, uint32(r))
			}
			cases = append(cases,
				parseCase{name: name + " in UTF-16", text: wide(text, order), err: "UTF-16 with no byte-order mark"},
				parseCase{name: name + " in UTF-32", text: string(utf32), err: "UTF-32"},
				parseCase{name: name + " in UTF-32 with no mark", text: string(utf32[4:]), err: "UTF-32"})
		}
	}
	runCases(t, cases)
}

func TestUnrecognisedFilesAreRefused(t *testing.T) {
	runCases(t, []parseCase{
		{name: "empty", err: "empty"},
		{name: "only a command", text: "$ env | grep -i proxy\n", err: "empty"},
		{name: "prose", text: "use the proxy, with hunter2\n", err: "line 1"},
		{name: "a bare URL", text: "http://u:hunter2@p:1\n", err: "line 1"},
		{name: "binary", text: "\x7fELF\x02\x01\x01\x00\x00", err: "binary"},
		{name: "yum.conf", text: "[main]\nproxy=http://p:1\n", err: "no [Service]"},
		{name: "npmrc", text: "https-proxy=http://p:1\n", err: "line 1"},
		{name: "other YAML", text: "services:\n  a: {image: x}\n", err: "no kind"},
		{name: "Compose", text: "services:\n  a: {environment: [HTTP_PROXY=x]}\n", err: "line 1 has no kind"},
		{name: "other kind", text: "kind: Service\n", err: "Service at line 1"},
		{name: "two commands", text: "$ env\nA=1\n$ sudo env\nA=2\n", err: "line 3"},
		{name: "container of an env file", text: "A=1", container: "app", err: "not a pod manifest"},
		{name: "bad YAML", text: "a: b\nc: \"hunter2\n", err: "line 2"},
		{name: "alias", text: "a: b\nc: *hunter2\n", err: "line 2"},
		{name: "repeated key", text: "hunter2: 1\nhunter2: 2\n", err: "line 2"},
		{name: "bad JSON", text: "{\n\"a\": hunter2}", err: "line 2"},
		{name: "cut JSON", text: `{"kind": "Proxy", "spec": {`, err: "cut off"},
		{name: "template", text: "kind: Pod\nspec: {{ .Values.spec }}\n", err: "template"},
	})
}

func TestWorkIsBounded(t *testing.T) {
	aliases := "a0: &a0 [x, x]\n"
	for i := 1; i < 60; i++ {
		aliases += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	runCases(t, []parseCase{
		{name: "size", text: strings.Repeat("#", MaxSize+1), err: "limit"},
		{name: "aliases", text: aliases, err: "expand"},
		{name: "cycle", text: "a: &a [*a]", err: "a value that contains it"},
		{name: "nested JSON", text: strings.Repeat("[", 1000), err: "nested"},
		{name: "doubling", text: "A=x\n" + strings.Repeat("A=$A$A\n", 80), err: "expand"},
		{name: "nested defaults", text: "A=" + strings.Repeat("${A:-", 100), err: "nests"},
		{name: "nested commands", text: "export A=1\n" + strings.Repeat("if ", 1<<18), err: "nests"},
		{name: "doubling in a pod", text: pod("{name: A, value: x}" + strings.Repeat(", {name: A, value: $(A)$(A)}", 80)), err: "expand"},
	})
}

func TestAppendingToAListCopiesLittle(t *testing.T) {
	entry := "," + strings.Repeat("a", 200)
	want := pairs("no_proxy=a" + strings.Repeat(entry, 2000))
	var cases []parseCase
	lines := []string{
		`export no_proxy="$no_proxy%s"`, `no_proxy+=%s`, `no_proxy=${no_proxy:+$no_proxy}%s`, `A=${no_proxy:-b}%s no_proxy=$A`,
	}
	for _, line := range lines {
		cases = append(cases, parseCase{name: line, text: "no_proxy=a\n" + strings.Repeat(fmt.Sprintf(line+"\n", entry), 2000), want: want})
	}
	runCases(t, cases)
}

func FuzzParse(f *testing.F) {
	for name := range samples {
		f.Add(sample(f, name))
	}
	tables := [][]parseCase{
		envCases, printedCases, systemdCases, jujuCases, openShiftCases, podCases, keyCases, helmCases, pamCases, distributionCases,
	}
	for _, cases := range tables {
		for _, c := range cases {
			f.Add(c.text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := Parse([]byte(text), "", "")
		again, errAgain := Parse([]byte(text), "", "")
		if !cmp.Equal(got, again) || fmt.Sprint(err) != fmt.Sprint(errAgain) {
			t.Fatalf("got %q, %v and then %q, %v", got, err, again, errAgain)
		}
		if said := fmt.Sprint(err, got.Notes, got.Findings); strings.Contains(said, ":"+password) {
			t.Errorf("the password is in %q", said)
		}
		if err == nil && (got.Format == "" || len(got.Environ)+len(got.Notes)+len(got.Findings) == 0) {
			t.Errorf("got %q, with no word of why it is empty", got)
		}
		for _, pair := range got.Environ {
			if name, _, ok := strings.Cut(pair, "="); !ok || !bearsOnRoute(name) {
				t.Errorf("Environ holds %q", pair)
			}
		}
	})
}
