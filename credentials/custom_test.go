package credentials_test

import (
	"testing"

	"github.com/wayout/wayout/credentials"
)

func TestCustomDecisions(t *testing.T) {
	custom := func(format credentials.Format, fields ...credentials.Field) credentials.Cloud {
		cloud, err := credentials.Custom(credentials.Mapping{Format: format, Fields: fields, Clear: [][]string{{"api", "old"}}})
		must(t, err)
		return cloud
	}
	pin := credentials.Field{Key: "pin", Path: []string{"api", "pin"}}
	zone := credentials.Field{Key: "zone", Path: []string{"site", `a"b`, "zone"}, Optional: true}
	checkDecisions(t, custom("", pin, zone), map[string]decision{
		"INI": {
			config: "[API]\nold=$1\ncopy=$1\n",
			secret: "pin=$|zone=$2",
			want:   "[API]\ncopy=$1\npin = \"$\"\n\n[site \"a\\\"b\"]\nzone = \"$2\"\n",
		},
		"JSON": {config: `{"api": {"pin": "$1", "copy": "$1"}}`, secret: "PIN=$", want: `{"api": {"pin": "$", "copy": "$1"}}`},

		"optional key":        {config: `{api: {pin: $}, site: {a"b: {zone: $2}}}`, secret: "pin=$"},
		"required key":        {config: "{}", secret: "zone=z", refusal: "pin is missing"},
		"nothing to write":    {cloud: custom("", zone), config: "{}", secret: "zone=", refusal: "zone is missing"},
		"empty, in no format": {secret: "pin=$", refusal: "name the format"},
		"empty, as INI":       {cloud: custom(credentials.FormatINI, pin), secret: "pin=$", want: "[api]\npin = \"$\"\n"},
		"empty, for YAML paths": {
			cloud:  custom("", credentials.Field{Key: "pin", Path: []string{"p"}}),
			secret: "pin=$",
			want:   "{\n  \"p\": \"$\"\n}\n",
		},
		"the other format": {cloud: custom(credentials.FormatINI, pin), config: "a: $", secret: "pin=$", refusal: "not valid INI"},
	})
}

func TestUnusableMappingsAreRefused(t *testing.T) {
	at := func(path ...string) []credentials.Field { return []credentials.Field{{Key: "k", Path: path}} }
	for want, mapping := range map[string]credentials.Mapping{
		"at least one field": {},
		"has no key":         {Fields: []credentials.Field{{Path: []string{"a"}}}},
		"is empty":           {Fields: at()},
		"an empty part":      {Fields: at("a", "")},
		"unknown format":     {Format: "toml", Fields: at("a")},
		"overlaps":           {Fields: at("a", "b"), Clear: [][]string{{"a"}}},
		"an INI path":        {Format: credentials.FormatINI, Fields: at("a")},
		"hyphens":            {Format: credentials.FormatINI, Fields: at("a", "b_c")},
		"twice":              {Format: credentials.FormatINI, Fields: at("a", "b"), Clear: [][]string{{"A", "B"}}},
	} {
		t.Run(want, func(t *testing.T) {
			_, err := credentials.Custom(mapping)
			wantRefusal(t, err, want)
		})
	}
}
