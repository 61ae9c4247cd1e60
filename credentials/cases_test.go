package credentials_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/wayout/wayout/credentials"
)

// marker is part of every confidential value in these tests.
const marker = "FAKESECRET"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// readAzure returns what the provider's loader sees, as JSON by lower-case field.
func readAzure(t *testing.T, config []byte) map[string]string {
	t.Helper()
	var loaded struct {
		TenantID, SubscriptionID, ResourceGroup, Location, AADClientID, AADClientSecret, AADFederatedTokenFile string
		UseManagedIdentityExtension, UseFederatedWorkloadIdentityExtension                                     bool
		CloudProviderRateLimitBucket                                                                           int64
	}
	must(t, yaml.Unmarshal(config, &loaded))
	data, err := json.Marshal(loaded)
	must(t, err)
	var raw map[string]json.RawMessage
	must(t, json.Unmarshal(data, &raw))
	fields := map[string]string{}
	for name, value := range raw {
		fields[strings.ToLower(name)] = string(value)
	}
	return fields
}

func TestCases(t *testing.T) {
	dirs, err := filepath.Glob("testdata/cases/*")
	if len(dirs) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			var c struct {
				Why                        string
				Args, Absent, Keep, Refuse []string
				Want                       map[string]any
			}
			data, err := os.ReadFile(filepath.Join(dir, "case.json"))
			must(t, err)
			decoder := json.NewDecoder(bytes.NewReader(data))
			decoder.UseNumber()
			must(t, decoder.Decode(&c))
			t.Log(c.Why)
			config, err := os.ReadFile(filepath.Join(dir, "config"))
			must(t, err)
			cloud := credentials.Azure(credentials.AzureOptions{
				DisableManagedIdentity: slices.Contains(c.Args, "--disable-identity-extension-auth"),
			})
			source := credentials.Dir(filepath.Join(dir, "secret"))

			result, err := credentials.Merge(t.Context(), cloud, config, source)
			if len(c.Refuse) > 0 {
				wantRefusal(t, err, c.Refuse...)
				return
			}
			must(t, err)
			merged := result.Bytes()
			fields := readAzure(t, merged)
			for name, value := range c.Want {
				want, err := json.Marshal(value)
				must(t, err)
				if got := fields[strings.ToLower(name)]; got != string(want) {
					t.Errorf("%s is %s, want %s", name, got, want)
				}
			}
			for _, name := range c.Absent {
				if got := fields[strings.ToLower(name)]; got != `""` && got != "false" {
					t.Errorf("%s is %s, want it absent", name, got)
				}
			}
			for _, text := range c.Keep {
				if !bytes.Contains(merged, []byte(text)) {
					t.Errorf("lost %q", text)
				}
			}
			if json.Valid(config) && !json.Valid(merged) {
				t.Errorf("no longer JSON:\n%s", merged)
			}
			if bytes.Contains(merged, []byte(marker+"-old")) {
				t.Errorf("the old secret is still there:\n%s", merged)
			}
			if shown := result.String() + result.Redacted(); strings.Contains(shown, marker) {
				t.Errorf("shows a secret:\n%s", shown)
			}
			again, err := credentials.Merge(t.Context(), cloud, merged, source)
			must(t, err)
			if !bytes.Equal(again.Bytes(), merged) || len(again.Changes()) > 0 {
				t.Errorf("a second merge changed it: %v", again)
			}
		})
	}
}

func wantRefusal(t *testing.T, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatal("accepted, want a refusal")
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q lacks %q", err, word)
		}
	}
	if strings.Contains(err.Error(), marker) {
		t.Errorf("%q quotes a secret", err)
	}
}
