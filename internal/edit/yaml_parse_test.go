package edit

import (
	"strings"
	"testing"
)

func TestATagDirectiveIsRefusedBeforeParsing(t *testing.T) {
	for text, refused := range map[string]bool{
		"%TAG ! long\n--- !a 1":             true,
		"a: 1\n...\r%TAG\t! long\n--- !a 1": true,
		"a: |\n  %TAG ! text":               false,
		"%YAML 1.1\n--- !!str a":            false,
	} {
		_, err := NewYAMLDecoder([]byte(text))
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "%TAG") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
