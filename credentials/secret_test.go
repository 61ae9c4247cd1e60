package credentials_test

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/wayout/wayout/credentials"
)

func TestNothingPrintsASecret(t *testing.T) {
	s := credentials.NewSecret(marker)
	source := keys(id, secret)
	result, err := credentials.Merge(t.Context(), azure, []byte("aadClientCertPassword: "+marker), source)
	must(t, err)
	type private struct {
		secret credentials.Secret
		result *credentials.Result
		source credentials.Source
	}
	for _, value := range []any{s, &s, credentials.Values{"k": s}, result, &result, source, private{s, &result, source}} {
		var out strings.Builder
		for _, verb := range strings.Fields("%v %+v %#v %s %q %x %d %p %w %10.3s") {
			fmt.Fprintf(&out, verb, value)
		}
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "v", value)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "v", value)
		must(t, json.NewEncoder(&out).Encode(value))
		must(t, yaml.NewEncoder(&out).Encode(value))
		for _, form := range []string{marker, hex.EncodeToString([]byte(marker)), strings.Trim(fmt.Sprintf("%d", []byte(marker)), "[]")} {
			if strings.Contains(out.String(), form) {
				t.Errorf("%T shows its secret:\n%s", value, &out)
			}
		}
	}
}

func TestZeroValuesAreEmpty(t *testing.T) {
	var r credentials.Result
	if got := (credentials.Secret{}).Reveal() + string(r.Bytes()) + r.Redacted() + r.Source(); got != "" {
		t.Errorf("got %q", got)
	}
}

func TestRedactedHidesSecretsThatWereInTheConfig(t *testing.T) {
	for name, config := range map[string]string{
		"certificate password": "AADCLIENTCERTPASSWORD: FAKESECRET-1",
		"comment":              "# aadClientSecret: FAKESECRET-1",
		"nested":               "extra: [{password: [FAKESECRET-1], sasToken: FAKESECRET-2}]",
		"alias":                "note: &x FAKESECRET-1\naadClientCertPassword: *x",
		"alias to the old":     "note: &x FAKESECRET-1\naadClientSecret: *x",
		"copy of the new":      "note: FAKESECRET",
		"run-on key":           "{aadClientSecret:FAKESECRET-1}",
		"URL":                  "endpoint: https://user:FAKESECRET-1@example.test/",
		"second document":      "a: 1\n---\naadClientSecret: FAKESECRET-1",
	} {
		t.Run(name, func(t *testing.T) {
			result, err := credentials.Merge(t.Context(), azure, []byte(config), keys(id, secret))
			must(t, err)
			if got := result.Redacted(); strings.Contains(got, marker) || !strings.Contains(got, `"aadClientId": "id"`) {
				t.Errorf("want the client id and no secret, got:\n%s", got)
			}
		})
	}
}
