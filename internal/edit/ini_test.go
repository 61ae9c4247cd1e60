package edit

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func applyAs(format Format, text string, edits ...Edit) (string, error) {
	doc, err := format.Parse([]byte(text))
	if err == nil {
		doc, _, err = doc.Apply(edits)
	}
	if err != nil {
		return "", err
	}
	return string(doc.Text()), nil
}

// The edits that turn in into want set s.k to v and clear s.gone.
var iniLayouts = []struct {
	name     string
	format   Format
	in, want string
}{
	{"empty", Gcfg{}, "", "[s]\nk = \"v\"\n"},
	{"missing section", Gcfg{}, "[t]\r\nk = 1", "[t]\r\nk = 1\r\n\r\n[s]\r\nk = \"v\"\r\n"},
	{"a subsection is another section", Gcfg{}, "[s \"x\"]\nk=1\n", "[s \"x\"]\nk=1\n\n[s]\nk = \"v\"\n"},
	{"added before the next section's comment", Gcfg{}, "[s]\n\ta=1\n\n; t\n[t]\n", "[s]\n\ta=1\n\tk = \"v\"\n\n; t\n[t]\n"},
	{"every spelling", Gcfg{}, "[S]\nK=1 ; one\n[s]\nk = \"a;b\"c#two\n", "[S]\nK=\"v\" ; one\n[s]\nk = \"v\"#two\n"},
	{"right already", Gcfg{}, "[s]\nk=v\ngone=\n", "[s]\nk=v\ngone=\n"},
	{"no value", Gcfg{}, "[s]\r\nk =\r\nk\r\ngone\r\n", "[s]\r\nk = \"v\"\r\nk = \"v\"\r\n"},
	{"continuation", Gcfg{}, "[s]\r\nk = a\\\r\n b\r\ngone = a\\\r\nb # why\r\n", "[s]\r\nk = \"v\"\r\n# why\r\n"},
	{"a field inside a continuation", Gcfg{}, "[s]\na = \\\nk = 1\n", "[s]\na = \\\nk = 1\nk = \"v\"\n"},
	{"a continuation that ends the file", Gcfg{}, "[s]\na = 1\\\n", "[s]\na = 1\\\n\nk = \"v\"\n"},
	{"the last line is cleared", Gcfg{}, "[s]\ngone = 1", "[s]\nk = \"v\"\n"},

	{"empty", AWS{}, "", "[s]\nk = v\n"},
	{"other profiles", AWS{}, "[S]\nk=1\n[profile s]\nk=1", "[S]\nk=1\n[profile s]\nk=1\n\n[s]\nk = v\n"},
	{"every spelling", AWS{}, "[ s ];c\nK: 1 # one\n[s]\n  k='2'\n", "[ s ];c\n# one\nK: v\n[s]\n  k=v\n"},
	{"a comment after the right value", AWS{}, "[s]\r\n  k = v\t; one\r\n", "[s]\r\n  ; one\r\n  k = v\r\n"},
	{"a comment in place of a value", AWS{}, "[s]\ngone = ; one\nk = # two", "[s]\n; one\n# two\nk = v"},
	{"quotes around the right value", AWS{}, "[s]\nk = \"v\"\ngone = ''\n", "[s]\nk = v\n"},
	{"right already", AWS{}, "[s]\nk=v \ngone=\nz = 1 # one\n", "[s]\nk=v \ngone=\nz = 1 # one\n"},
	{"continuation", AWS{}, "[s]\nk = a\n# c\n  b\ngone = a\n\tb\nz=1\n", "[s]\nk = v\n# c\nz=1\n"},
	{"nested settings are not the profile's", AWS{}, "[s]\ns3 =\n  k = 1\n", "[s]\ns3 =\n  k = 1\nk = v\n"},
	{"indented template", AWS{}, "[s]\n  k =\n  gone =\n  z = 1\n", "[s]\n  k = v\n  z = 1\n"},
	{"stray text stays stray", AWS{}, "k=1\n[s]\n  stray\n", "k=1\n[s]\n  stray\nk = v\n"},
	{"Latin-1 comment", AWS{}, "# \xe9\n[s]\n", "# \xe9\n[s]\nk = v\n"},
}

func TestINILayouts(t *testing.T) {
	for _, tc := range iniLayouts {
		t.Run(tc.name, func(t *testing.T) {
			got, err := applyAs(tc.format, tc.in, set("s.k", "v"), set("s.gone", nil))
			if diff := cmp.Diff(tc.want, got); err != nil || diff != "" {
				t.Errorf("%T: %v (-want +got):\n%s", tc.format, err, diff)
			}
		})
	}
}

func TestINIRefusalsQuoteNothing(t *testing.T) {
	for _, tc := range []struct {
		format   Format
		in, want string
	}{
		{Gcfg{}, "k = SECRET", "line 1: it is not valid INI: expected a [section]"},
		{Gcfg{}, "[s\nk = SECRET", `line 1: it is not valid INI: expected "]"`},
		{Gcfg{}, "[s] SECRET", "line 1: it is not valid INI: expected the line to end"},
		{Gcfg{}, `[s ""]`, "expected a subsection name"},
		{Gcfg{}, "[s]\nk = \"SECRET\n", "line 2: it is not valid INI: string not terminated"},
		{Gcfg{}, "[s]\nk = SECRET\\x\n", "line 2"},
		{Gcfg{}, "[s]\n\nk SECRET\n", `line 3: it is not valid INI: expected "="`},
		{Gcfg{}, "[s]\n€SECRET\n", "line 2"},
		{Gcfg{}, strings.Repeat("#", MaxConfigSize+1), "larger than the limit"},
		{Gcfg{}, strings.Repeat("#", MaxConfigSize), "would be larger"},
		{Gcfg{}, "# c\r[s]\rk = SECRET\r", "carriage return alone"},
		{AWS{}, "[s]\rk = SECRET\r\n", "carriage return alone"},
		{AWS{}, "[\x00s\x00]\x00", "UTF-16"},
		{AWS{}, "[s]\ns3 =\ngone = SECRET\n  z = 1\n", "without changing something else"},
		{Detect{}, "# SECRET\n", "name the format"},
		{Detect{}, "k = SECRET\n", "INI"},
		{Detect{}, "SECRET\n", "YAML"},
		{YAML{UniqueKeys: true}, "a:\n  SECRET: 1\n  SECRET: 2\n", "line 3: it repeats the key of line 2"},
	} {
		_, err := applyAs(tc.format, tc.in, set("s.k", "v"), set("s.gone", nil))
		if !errors.As(err, new(*Error)) || !strings.Contains(err.Error(), tc.want) ||
			strings.Contains(err.Error(), "SECRET") || strings.Contains(err.Error(), "€") {
			t.Errorf("%T, %.40q: got %v, want an Error with %q and none of the text", tc.format, tc.in, err, tc.want)
		}
	}
}

func TestFormatIsToldFromTheFirstSetting(t *testing.T) {
	for in, want := range map[string]Format{
		"[Global]":               Gcfg{},
		"# a: b\n\n  [Global]\n": Gcfg{},
		"; a: b\n":               Gcfg{},
		"# [Global]\na: b=c\n":   YAML{},
		"---\n":                  YAML{},
		`{"a": 1}`:               YAML{},
		" \r\n# nothing\n":       AWS{},
	} {
		doc, err := Detect{Blank: AWS{}}.Parse([]byte(in))
		if err != nil || doc.Format() != want {
			t.Errorf("%q: got %v, %v, want %T", in, doc, err, want)
		}
	}
}
