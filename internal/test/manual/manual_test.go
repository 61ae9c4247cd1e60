package manual

import (
	"reflect"
	"testing"
)

func TestCommands(t *testing.T) {
	page := "```sh\nnot run\n```\n```console\n$ a \\\n  b\nout\n$ cat <<'END'\n$ text\nEND\n$ text\n```\n" +
		"prose\n```console\n$ c |\n  d\n```\n"
	want := []Command{{"a \\\n  b", []string{"out"}}, {"cat <<'END'\n$ text\nEND", nil}, {"text", nil}, {"c |\n  d", nil}}
	if got := Commands(page); !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPrinted(t *testing.T) {
	c := Command{Output: []string{"pod/web-... created", "a long", "line"}}
	for output, want := range map[string]bool{
		"pod/web-x1   created\nmore\na long line\n": true,
		"a long line\npod/web-x1 created\n":         false,
		"pod/web-x1 deleted\na long line\n":         false,
		"":                                          false,
	} {
		if got := c.Printed(output); got != want {
			t.Errorf("%q: got %v", output, got)
		}
	}
}
