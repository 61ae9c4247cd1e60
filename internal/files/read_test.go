package files

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDecode(t *testing.T) {
	for _, tt := range []struct{ name, in, want, err string }{
		{"plain", "é\r\n", "é\r\n", ""},
		{"mark", "\xef\xbb\xbfa", "a", ""},
		{"little endian", "\xff\xfea\x00\x3d\xd8\x11\xdd", "a🔑", ""},
		{"big endian", "\xfe\xff\x00a", "a", ""},
		{"odd length", "\xff\xfea", "", "cut off"},
		{"lone surrogate", "\xff\xfe\x3d\xd8", "", "surrogate"},
		{"a replacement character of its own", "a\ufffd", "a\ufffd", ""},
		{"a replacement character in UTF-16", "\xff\xfea\x00\xfd\xff", "a\ufffd", ""},
		{"a replacement character beside damage", "\xfe\xff\xff\xfd\xd8\x3d\x00a", "", "surrogate"},
		{"Latin-1", "caf\xe9", "caf\xe9", ""},
		{"one byte", "a", "a", ""},
		{"empty", "", "", ""},
	} {
		got, err := Decode([]byte(tt.in))
		if string(got) != tt.want || (err == nil) != (tt.err == "") || err != nil && !strings.Contains(err.Error(), tt.err) {
			t.Errorf("%s: got %q, %v; want %q, %q", tt.name, got, err, tt.want, tt.err)
		}
	}
}

func TestReadStopsAtTheLimit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	if err := os.WriteFile(path, []byte("1234"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := Read(path, 4); string(got) != "1234" || err != nil {
		t.Errorf("at the limit: got %q, %v", got, err)
	}
	if _, err := Read(path, 3); err == nil {
		t.Error("past the limit: no error")
	}
}

func TestTrimLineEndRemovesOneLineEnd(t *testing.T) {
	for _, tt := range []struct{ in, want string }{
		{"a\n", "a"}, {"a\r\n", "a"}, {"a\n\n", "a\n"}, {"a\r", "a\r"}, {"a ", "a "}, {"", ""},
	} {
		if got := TrimLineEnd(tt.in); got != tt.want {
			t.Errorf("TrimLineEnd(%q) = %q, want %q", tt.in, got, tt.want)
		}
	}
}
