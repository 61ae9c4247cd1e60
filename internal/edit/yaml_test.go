package edit

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func set(path string, value any) Edit { return Edit{Path: strings.Split(path, "."), Value: value} }

func apply(text string, edits ...Edit) (string, []Outcome, error) {
	doc, err := YAML{FoldCase: true}.Parse([]byte(text))
	if err != nil {
		return "", nil, err
	}
	doc, outcomes, err := doc.Apply(edits)
	if err != nil {
		return "", nil, err
	}
	return string(doc.Text()), outcomes, nil
}

var (
	setK    = []Edit{set("k", "v")}
	clearK  = []Edit{set("k", nil)}
	setDeep = []Edit{set("a.b.k", "v"), set("a.b.on", true), set("a.c.gone", nil)}
)

var layouts = []struct {
	name, in string
	edits    []Edit
	want     string
}{
	{"replace keeps the comment", "k: old  # why\nz: 1\n", setK, "k: \"v\"  # why\nz: 1\n"},
	{"replace single-quoted", "k: 'it''s'\n", setK, "k: \"v\"\n"},
	{"replace with escapes", `{"k":"a\"b\\","z":1.50}`, setK, `{"k":"v","z":1.50}`},
	{"replace multi-line plain", "k: one\n  two#2\n\n  three # c\nz: 1", setK, "k: \"v\" # c\nz: 1"},
	{"replace block scalar", "k: |2- # c\r\n    a\r\n  # b\r\n# d\r\nz: 1\r\n", setK, "k: \"v\" # c\r\n# d\r\nz: 1\r\n"},
	{"replace empty block scalar", "k: >\nz: 1\n", setK, "k: \"v\"\nz: 1\n"},
	{"replace omitted", "k:   # c\nz: 1\n", setK, "k: \"v\"   # c\nz: 1\n"},
	{"replace omitted in flow", "{k, K: , z: 1}", setK, `{k: "v", K: "v" , z: 1}`},
	{"replace list", "k:\n- a\n- [b: c]\nz: 1\n", setK, "k: \"v\"\nz: 1\n"},
	{"replace tagged and anchored", "k: !!str &unused 12\n", setK, "k: \"v\"\n"},
	{"replace alias", "z: &x old\nk: *x\n", setK, "z: &x old\nk: \"v\"\n"},
	{"replace every spelling", "k: a\nK: b\n\"\\x6b\": c\n", setK, "k: \"v\"\nK: \"v\"\n\"\\x6b\": \"v\"\n"},
	{"replace after non-ASCII", `{"é🔑":"日本","k":1}`, setK, `{"é🔑":"日本","k":"v"}`},
	{"replace after Unicode line breaks", "z: \"a\u2028 b\u0085 c\"\nk: 1\n", setK, "z: \"a\u2028 b\u0085 c\"\nk: \"v\"\n"},
	{"replace what only looks equal", "k: no\nK: 0123\n", []Edit{set("k", "no")}, "k: \"no\"\nK: \"no\"\n"},
	{"equal values stay as typed", "k: v\nK: 'v'\nb: yes\n", []Edit{set("k", "v"), set("b", true)}, "k: v\nK: 'v'\nb: yes\n"},
	{"only the first document", "---\nk: 1\n---\nk: 2\n", setK, "---\nk: \"v\"\n---\nk: 2\n"},

	{"add to block", "z: .nan # c\n# end\n", setK, "z: .nan # c\nk: \"v\"\n# end\n"},
	{"add to a mapping and its last child", "a:\n  z: 1\n", []Edit{set("k", "v"), set("a.k", "v")}, "a:\n  z: 1\n  k: \"v\"\nk: \"v\"\n"},
	{"add with no final newline", "y: 1\r\nz:", setK, "y: 1\r\nz:\r\nk: \"v\""},
	{"add before a block scalar", "z: |+\n  x\n\n", setK, "k: \"v\"\nz: |+\n  x\n\n"},
	{"add after an explicit key", "? z\n: 1\n", setK, "? z\n: 1\nk: \"v\"\n"},
	{"add to compact JSON", `{"z":[1,{}]}`, setK, `{"z":[1,{}],"k":"v"}`},
	{"add to indented JSON", "{\n\t\"z\": 1 # c\n}\n", setK, "{\n\t\"z\": 1, # c\n\t\"k\": \"v\"\n}\n"},
	{"add after a trailing comma", "{z: 1,}", setK, `{z: 1, "k": "v",}`},
	{"add overrides a merge key", "z: &x {k: old}\n<<: *x\n", setK, "z: &x {k: old}\n<<: *x\nk: \"v\"\n"},
	{"add to empty object", "{}", setK, "{\n  \"k\": \"v\"\n}"},
	{"add to nothing", "", setK, "{\n  \"k\": \"v\"\n}\n"},
	{"add to null", "null\n", setK, "{\n  \"k\": \"v\"\n}\n"},
	{"add to comments", "# a\r\n# b", setK, "# a\r\n# b\r\n{\r\n  \"k\": \"v\"\r\n}\r\n"},
	{"add to empty document", "---\n# a\n...\n", setK, "---\n# a\n{\n  \"k\": \"v\"\n}\n...\n"},
	{"add block parents", "a:\n    z: 1\nk: top\n", setDeep, "a:\n    z: 1\n    b:\n      k: \"v\"\n      \"on\": true\nk: top\n"},
	{"add flow parents", `{"a": {}}`, setDeep, `{"a": {"b": {"k": "v", "on": true}}}`},
	{"add to null parent", "a:\n  b:\n", setDeep, "a:\n  b: {\"k\": \"v\", \"on\": true}\n"},

	{"clear line", "y: 1\r\nk: |\r\n  old\r\nz: 1\r\n", clearK, "y: 1\r\nz: 1\r\n"},
	{"clear keeps the comment", "k: old # c\nz: 1\n", clearK, "# c\nz: 1\n"},
	{"clear first, middle and last", `{"k": 1, "y": 2, "K": 3, "z": 4, "k": 5, "k": 6}`, clearK, `{"y": 2, "z": 4}`},
	{"clear last JSON line", "{\n  \"z\": 1,\n  \"k\": 2\n}", clearK, "{\n  \"z\": 1\n}"},
	{"clear only member", "a:\n  k: old\n", []Edit{set("a.k", nil)}, "a:\n  {}\n"},
	{"clear leaves empty values", "k: ''\nK: false\nk:\n", clearK, "k: ''\nK: false\nk:\n"},
	{"clear in nothing", "# c\n", clearK, "# c\n"},
	{"clear and add", `{"old":1}`, []Edit{set("old", nil), set("k", "v")}, `{"k":"v"}`},
}

func TestLayouts(t *testing.T) {
	for _, tc := range layouts {
		t.Run(tc.name, func(t *testing.T) {
			got, _, err := apply(tc.in, tc.edits...)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Errorf("text (-want +got):\n%s", diff)
			}
			if again, _, err := apply(got, tc.edits...); again != got {
				t.Errorf("a second edit gave %q, %v", again, err)
			}
		})
	}
}

func TestOutcomes(t *testing.T) {
	_, got, err := apply("a: x\nb: x\nc: x\n", set("a", "x"), set("b", "z"), set("c", nil), set("d.e", true), set("f", nil))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]Outcome{Unchanged, Replaced, Cleared, Added, Unchanged}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestLetterCaseMattersUnlessFolded(t *testing.T) {
	doc, err := YAML{}.Parse([]byte("K: old\n"))
	if err != nil {
		t.Fatal(err)
	}
	if doc, _, err = doc.Apply(setK); err != nil {
		t.Fatal(err)
	}
	if got, want := string(doc.Text()), "K: old\nk: \"v\"\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRefusals(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	nest := func(n int, s string) string { return strings.Repeat("[", n) + s + strings.Repeat("]", n) }
	for _, tc := range []struct {
		name, in string
		edits    []Edit
		want     string
	}{
		{"cut off", "{\n\"k\": \"SECRET", setK, "line 2: it is not valid JSON or YAML"},
		{"missing comma", "{\n\"y\": \"SECRET\"\n\"z\": 1}", setK, "line 3: it is not valid JSON or YAML: did not find expected ','"},
		{"escaped slash", `{"k": "SECRET\/"}`, setK, `has no \/`},
		{"unquoted star", "k: *SECRET", setK, "needs quotes"},
		{"wrong tag", "k: !!int SECRET", setK, "does not fit its tag"},
		{"template", "k: {{ SECRET }}", setK, "template"},
		{"list", "[SECRET]", setK, "expected a JSON object"},
		{"not UTF-8", "k: SECRET\xff", setK, "UTF-8"},
		{"scalar parent", "a: SECRET", setDeep, "line 1: expected a to be a mapping"},
		{"shared value", "k: &x SECRET\nz: *x\n", setK, "line 1: k is shared"},
		{"shared value cleared", "k: &x SECRET\nz: *x\n", clearK, "line 1: k is shared"},
		{"shared parent", "z: &x {b: {k: SECRET}}\na: *x\n", setDeep, "a is shared"},
		{"merge key wins", "k: SECRET\n<<: {k: SECRET}\n", setK, "cannot edit k exactly, probably because of a YAML merge key"},
		{"inherited leftover", "<<: {k: SECRET}\n", clearK, "merge key"},
		{"inherited parent", "<<: {a: {z: SECRET}}\n", setDeep, "merge key"},
		{"neighbour would change", "z: |\n  x\nk: SECRET\n  # c\n", clearK, "without changing something else"},
		{"alias cycle", "z: &x [*x]", setK, "contains it"},
		{"alias bomb", bomb, setK, "limit of 150000 values, counting keys and all that aliases stand for"},
		{"long string bomb", "y: &x " + strings.Repeat("x", 1<<16) + "\nz: [" + strings.Repeat("*x,", 200) + "]", setK, "aliases expand"},
		{"too deep", "z: " + nest(maxConfigDepth, ""), setK, "32 levels"},
		{"too deep for the parser", "z: " + nest(20000, ""), setK, "100 levels"},
		{"too deep by alias", "y: &x " + nest(20, "") + "\nz: " + nest(20, "*x"), setK, "32 levels"},
		{"too large", strings.Repeat("#", MaxConfigSize+1), setK, "1 MiB"},
		{"too large once edited", "z: 1", []Edit{set("k", strings.Repeat("x", MaxConfigSize))}, "1 MiB"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, _, err := apply(tc.in, tc.edits...)
			if !errors.As(err, new(*Error)) || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), "SECRET") {
				t.Errorf("got %v, want an *Error with %q and no secret", err, tc.want)
			}
		})
	}
}

func TestOverlappingPathsAreRefused(t *testing.T) {
	for _, paths := range [][2]string{{"a", "A"}, {"a", "a.b"}, {"a.b", "a"}} {
		if _, _, err := apply("", set(paths[0], "x"), set(paths[1], "y")); err == nil {
			t.Errorf("%q were accepted", paths)
		}
	}
}

// BenchmarkApply shows linear time as a steady MB/s from size to size.
func BenchmarkApply(b *testing.B) {
	for _, shape := range []struct{ name, open, member, end string }{
		{"one-line", "{", `"é%07d":"x",`, `"z":1}`},
		{"commented", "", "# about\nf%07d: x # note\n", ""},
		{"repeated", "{", `"k":%07d,"old":1,`, `"z":1}`},
	} {
		for _, size := range []int{MaxConfigSize / 64, MaxConfigSize / 8, MaxConfigSize - 100} {
			text := []byte(shape.open)
			for i := 0; len(text) < size; i++ {
				text = fmt.Appendf(text, shape.member, i)
			}
			in := string(text) + shape.end
			b.Run(fmt.Sprintf("%s/%dKiB", shape.name, size>>10), func(b *testing.B) {
				b.SetBytes(int64(len(in)))
				b.ReportAllocs()
				for b.Loop() {
					if _, _, err := apply(in, set("k", "v"), set("old", nil)); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
