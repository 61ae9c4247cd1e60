package files

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestReadTextLimitsTheTextAndNamesThatLimit(t *testing.T) {
	const limit = 1 << 20
	path := filepath.Join(t.TempDir(), "file")
	refusal := path + " is larger than the limit of 1 MiB"
	for _, tt := range []struct{ content, want string }{
		{strings.Repeat("a", limit), "<nil>"},
		{"\xff\xfe" + strings.Repeat("a\x00", limit), "<nil>"},
		{strings.Repeat("a", limit+1), refusal},
		{strings.Repeat("a", 3*limit), refusal},
	} {
		if err := os.WriteFile(path, []byte(tt.content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := ReadText(path, limit); fmt.Sprint(err) != tt.want {
			t.Errorf("%d bytes: got %v, want %s", len(tt.content), err, tt.want)
		}
	}
}
