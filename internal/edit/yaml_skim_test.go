package edit

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// checkTwins requires Skim to give what Parse gives, and to fail where it fails.
func checkTwins(t *testing.T, in string, edits ...Edit) {
	t.Helper()
	type result struct {
		Before   map[any]any
		Text     string
		Outcomes []Outcome
	}
	run := func(parse func(Format, []byte) (Document, error)) *result {
		before, err := parse(YAML{FoldCase: true}, []byte(in))
		if err != nil {
			return nil
		}
		after, outcomes, err := before.Apply(edits)
		if err != nil {
			return nil
		}
		return &result{before.Settings(), string(after.Text()), outcomes}
	}
	if diff := cmp.Diff(run(Format.Parse), run(Skim), cmpopts.EquateNaNs(), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%.2000q (-Parse +Skim):\n%.2000s", in, diff)
	}
}

func TestSkimEditsAsParseDoes(t *testing.T) {
	for _, tc := range layouts {
		checkTwins(t, tc.in, tc.edits...)
	}
	keys := append(slices.Repeat([]string{"keep", "é🔑"}, 5), "set", "gone", "Gone")
	r := rand.New(rand.NewPCG(5, 6))
	for i := 0; i < 3*rounds && !t.Failed(); i++ {
		prefix := []string{"", "parent."}[i%2]
		in, _ := randomMembers(r, prefix != "", r.IntN(20), keys...)
		in = strings.ReplaceAll(in, "!!str ", "") // a tag would leave it all to Parse
		if r.IntN(4) == 0 {
			in = strings.Replace(in, "\r\n", "\n", r.IntN(4))
		}
		checkTwins(t, in, set(prefix+"set", randomValue(r)), set(prefix+"gone", nil), set(prefix+"new.field", true))
	}
}

func TestSkimReadsScalarsAndListsAsParseDoes(t *testing.T) {
	const items = "yes Off y ~ Null 0123 0o17 0x1F 0b11 1_000 -0 +1 1. .5 1e3 .inf .NaN 1:30 2001-01-02 089 " +
		"9223372036854775808 99999999999999999999 '1' \"no\" [] {}"
	for _, layout := range []string{"- %s\n", "-\n  %s\n", "- a: %s\n", "- - %s\n", "- %s: a\n"} {
		text := "k: old\nlist:\n"
		for item := range strings.FieldsSeq(items) {
			if isKey := strings.HasSuffix(layout, ": a\n"); isKey && slices.Contains([]string{".NaN", "[]", "{}"}, item) {
				item = `""`
			}
			text += fmt.Sprintf(layout, item)
		}
		if _, _, err := apply(text, setK...); err != nil {
			t.Fatal(err)
		}
		checkTwins(t, text, set("k", nil), set("new", "v"))
	}
}

func TestSkimCountsWhatItLeavesOutTowardsTheLimits(t *testing.T) {
	for name, in := range map[string]string{
		"values": "x: [" + strings.Repeat("1,", MaxValues-4) + "1]\n",
		"size":   "a: 1\nb: " + strings.Repeat("x", MaxConfigSize-30) + "\nc: 1\nd: 1\ne: 1\n",
	} {
		doc, err := Skim(YAML{}, []byte(in))
		if err != nil {
			t.Fatal(err)
		}
		if _, _, err := doc.Apply([]Edit{set("field", "value")}); err == nil || !strings.Contains(err.Error(), "larger than the limit") {
			t.Errorf("%s: got %v, want a refusal for the limit", name, err)
		}
	}
}
