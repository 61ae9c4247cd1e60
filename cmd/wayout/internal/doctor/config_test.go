package doctor

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/wayout/wayout/credentials/verify"
	"github.com/wayout/wayout/internal/cloudconfig"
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

func TestEveryCloudHasAVerifier(t *testing.T) {
	for _, cloud := range cloudconfig.Clouds {
		if cloud == cloudconfig.AWS {
			continue // awsChecks covers it
		}
		_, err := new(setup).verifyLogin(t.Context(), nil, cloud, nil, "")
		if !errors.As(err, new(*verify.Error)) {
			t.Errorf("%s: got %v, want package verify to refuse the empty config", cloud.Name, err)
		}
	}
}
