package inject

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/podinject"
)

func TestPatchValueAgreesWithTheAPIServersPatcher(t *testing.T) {
	const start, value = `{"list": ["a", {"b": ["c"]}], "a/~b": "d", "none": null}`, `{"new": ["e"]}`
	for op, paths := range map[string][]string{
		podinject.Add:     {"/new", "/none", "/a~1~0b", "/list/0", "/list/2", "/list/3", "/list/1/b/1", "/list/x", "/none/x", "/absent/x"},
		podinject.Replace: {"/list", "/list/1", "/list/2", "/list/1/b/0"},
		podinject.Remove:  {"/a~1~0b", "/list/0", "/list/2", "/list/1/b/0"},
	} {
		for _, path := range paths {
			patch, err := jsonpatch.DecodePatch(fmt.Appendf(nil, `[{"op": %q, "path": %q, "value": %s}]`, op, path, value))
			var old, want any
			if err != nil || json.Unmarshal([]byte(start), &old) != nil {
				t.Fatal("the test's JSON is malformed")
			}
			text, wantErr := patch.Apply([]byte(start))
			if wantErr == nil {
				wantErr = json.Unmarshal(text, &want)
			}
			got, err := patchValue(old, op, stepsOf(path), []byte(value))
			if diff := cmp.Diff(want, got); (err == nil) != (wantErr == nil) || err == nil && diff != "" {
				t.Errorf("%s %s: got the error %v, want %v; (-want +got):\n%s", op, path, err, wantErr, diff)
			}
		}
	}
}
