package doctor

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestConfigPastTheLimitIsRefusedByThatLimit(t *testing.T) {
	for _, size := range []int{1<<20 + 1, 17 << 20} {
		s := new(setup)
		s.ConfigPath = filepath.Join(t.TempDir(), "config")
		if err := os.WriteFile(s.ConfigPath, []byte(strings.Repeat("#", size)), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := s.configChecks()[0].run(t.Context()).Summary; !strings.Contains(got, "limit of 1 MiB") {
			t.Errorf("%d bytes: got %q", size, got)
		}
	}
}

func TestWrappedConfigIsNamedBeforeItsCloudIsKnown(t *testing.T) {
	for config, want := range map[string]string{
		"eyJhYWRDbGllbnRJZCI6ICJpZCJ9\n":                       "base64",
		"apiVersion: v1\nkind: Secret\ndata: {config: e30=}\n": "manifest",
	} {
		s := new(setup)
		s.ConfigPath = filepath.Join(t.TempDir(), "config")
		if err := os.WriteFile(s.ConfigPath, []byte(config), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := s.configChecks()[0].run(t.Context()).Summary; !strings.Contains(got, want) {
			t.Errorf("got %q, want it to say %q", got, want)
		}
	}
}
