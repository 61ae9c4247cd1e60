package doctor

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestFaultsInTheFlagsAreNamed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "azure.json")
	if err := os.WriteFile(path, []byte(`{"aadClientId": "id"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	_, missing := os.Open(path + ".pem")
	for want, options := range map[string]Options{
		"--service and --os-cloud are for OpenStack, and " + path + " is for azure": {ConfigPath: path, Service: "sharev2"},
		"reading a CA file: " + missing.Error():                                     {CAFiles: []string{path + ".pem"}},
	} {
		options.Timeout = time.Minute
		if first := Run(t.Context(), options, func(Result) {}).FirstCause; first == nil || first.Summary != want {
			t.Errorf("got %+v, want %q", first, want)
		}
	}
}
