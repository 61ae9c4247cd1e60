package inject

import (
	"bytes"
	"testing"
)

// A stream is refused, or else injected so that a second pass changes nothing.
func FuzzInject(f *testing.F) {
	f.Add(deployment("name: app") + "# a comment\n...\n" + job("name: once"))
	f.Add(`{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, ` +
		`"spec": {"containers": [{"name": "a"}]}}]}`)
	plan := plain.withRelay().plan(f)
	f.Fuzz(func(t *testing.T, input string) {
		first, err := Inject([]File{{Name: "app.yaml", Text: []byte(input)}}, plan, Options{})
		if err != nil {
			return
		}
		second, err := Inject([]File{{Name: "app.yaml", Text: first.Text}}, plan, Options{})
		if err != nil || !bytes.Equal(first.Text, second.Text) {
			t.Errorf("the first pass gave\n%s\nand the second %v\n%s", first.Text, err, second.Text)
		}
	})
}
