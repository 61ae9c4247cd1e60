package edit

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestCutValuesAreThoseThatACommentTouches(t *testing.T) {
	for rest, isCut := range map[string]bool{
		"=a;b": true, " = a#b\r\n": true, "=a# b": true, "=a;": true, "= #b": true, `="a"b;c`: true, `=a\";b`: true,
		"=a": false, "=a ;b": false, `="a;b"`: false, `="a";b`: false, `="a\\";b`: false,
		"= # a remark": false, ";b": false, "=\n#b": false,
	} {
		doc, err := Gcfg{}.Parse([]byte("[S \"T\"]\n\nName" + rest))
		if err != nil {
			t.Fatalf("%q: %v", rest, err)
		}
		var want []CutValue
		if isCut {
			want = []CutValue{{Section: "s", Subsection: "T", Name: "name", Line: 3}}
		}
		if diff := cmp.Diff(want, CutValues(doc)); diff != "" {
			t.Errorf("%q (-want +got):\n%s", rest, diff)
		}
	}
}
