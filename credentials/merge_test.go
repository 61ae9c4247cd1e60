package credentials_test

import (
	"context"
	"encoding/binary"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/credentials"
)

var azure = credentials.Azure(credentials.AzureOptions{})

const (
	id        = "azure_client_id=id"
	secret    = "azure_client_secret=" + marker
	tenant    = "azure_tenant_id=tenant"
	tokenFile = "azure_federated_token_file=/token"
)

func keys(pairs ...string) credentials.Source {
	data := map[string][]byte{}
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		data[key] = []byte(value)
	}
	return credentials.Map(data)
}

func TestUnusableSecretsAreRefusedByKey(t *testing.T) {
	for name, tc := range map[string]struct {
		source credentials.Source
		want   []string
	}{
		"no client id":         {keys(secret), []string{"azure_client_id"}},
		"only a line end":      {keys(id, "azure_client_secret=\r\n"), []string{"azure_client_secret", "azure_federated_token_file"}},
		"both ways":            {keys(id, tenant, secret, tokenFile), []string{"azure_client_secret", "azure_federated_token_file"}},
		"token with no tenant": {keys(id, tokenFile), []string{"azure_tenant_id"}},
		"binary value":         {keys(id, secret+"\xff"), []string{"azure_client_secret"}},
		"two spellings":        {keys(secret, "AZURE_CLIENT_ID=other"), []string{"azure_client_id"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := credentials.Merge(t.Context(), azure, nil, tc.source)
			wantRefusal(t, err, append(tc.want, "the map")...)
			var refusal *credentials.SecretError
			if !errors.As(err, &refusal) || !cmp.Equal(tc.want, refusal.Keys) {
				t.Errorf("got %#v, want a SecretError for %q", err, tc.want)
			}
		})
	}
}

func TestUnusableConfigsAreRefused(t *testing.T) {
	for name, tc := range map[string]struct{ config, want string }{
		"syntax":     {"a: 1\nb: c: " + marker, "line 2"},
		"wrong type": {"tenantId: [" + marker + "]", "tenantId to be a string"},
		"null key":   {"~: " + marker, "null keys"},
		"UTF-32":     {"\xff\xfe\x00\x00", "UTF-32"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := credentials.Merge(t.Context(), azure, []byte(tc.config), keys(id, secret))
			wantRefusal(t, err, tc.want)
			if !errors.As(err, new(*credentials.ConfigError)) {
				t.Errorf("got %T, want a ConfigError", err)
			}
		})
	}
}

func TestMergedText(t *testing.T) {
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune("tags: é🔑\r\n")) {
		wide = binary.LittleEndian.AppendUint16(wide, unit)
	}
	for name, tc := range map[string]struct {
		config string
		source credentials.Source
		want   string
	}{
		"UTF-16 becomes UTF-8": {string(wide), keys(id, secret),
			"tags: é🔑\r\naadClientId: \"id\"\r\naadClientSecret: \"FAKESECRET\"\r\n"},
		"only one line end is dropped": {"aadClientId: id", keys(id+"\r\n", "azure_client_secret= a \n\n"),
			"aadClientId: id\naadClientSecret: \" a \\n\""},
		"an empty tenant keeps the config's": {"tenantId: t\n", keys(id, secret, "azure_tenant_id="),
			"tenantId: t\naadClientId: \"id\"\naadClientSecret: \"FAKESECRET\"\n"},
		"federation outranks a managed identity": {"useManagedIdentityExtension: true\n", keys(id, tenant, tokenFile),
			"useManagedIdentityExtension: true\naadClientId: \"id\"\ntenantId: \"tenant\"\n" +
				"aadFederatedTokenFile: \"/token\"\nuseFederatedWorkloadIdentityExtension: true\n"},
	} {
		t.Run(name, func(t *testing.T) {
			result, err := credentials.Merge(t.Context(), azure, []byte(tc.config), tc.source)
			must(t, err)
			if diff := cmp.Diff(tc.want, string(result.Bytes())); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

type failingSource struct{ err error }

func (s failingSource) Read(context.Context) (credentials.Values, error) { return nil, s.err }

func TestFirstSourceWithAKeySuppliesAll(t *testing.T) {
	env := credentials.Env([]string{"PATH=/bin", "AZURE_CLIENT_ID=env", "AZURE_CLIENT_SECRET=a=b", "AZURE_TENANT_ID=env"})
	missing := credentials.Dir(filepath.Join(t.TempDir(), "missing"))
	const fromEnv = "{\n  \"aadClientId\": \"env\",\n  \"tenantId\": \"env\",\n  \"aadClientSecret\": \"a=b\"\n}\n"
	for name, tc := range map[string]struct {
		first         credentials.Source
		want, refusal string
	}{
		"complete":          {first: keys(id, secret), want: "{\n  \"aadClientId\": \"id\",\n  \"aadClientSecret\": \"FAKESECRET\"\n}\n"},
		"unrelated":         {first: keys("other=1"), want: fromEnv},
		"empty variable":    {first: credentials.Env([]string{"AZURE_CLIENT_ID=x", "AZURE_CLIENT_ID="}), want: fromEnv},
		"missing directory": {first: missing, want: fromEnv},
		"incomplete":        {first: keys(id), refusal: "azure_client_secret"},
		"blank":             {first: keys("azure_client_id="), refusal: "azure_client_id"},
		"failing":           {first: failingSource{fs.ErrNotExist}, refusal: "source 1: file does not exist"},
		"nil":               {refusal: "source 1 is nil"},
	} {
		t.Run(name, func(t *testing.T) {
			result, err := credentials.Merge(t.Context(), azure, nil, tc.first, env)
			if tc.refusal != "" {
				wantRefusal(t, err, tc.refusal)
				return
			}
			must(t, err)
			if diff := cmp.Diff(tc.want, string(result.Bytes())); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}

	_, err := credentials.Merge(t.Context(), azure, nil, missing, keys())
	wantRefusal(t, err, "missing (which does not exist) or the map", "azure_client_id")
	if _, err := credentials.Merge(t.Context(), azure, nil, missing); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing directory alone gave %v", err)
	}
}

func TestMergeNeedsACloudASourceAndALiveContext(t *testing.T) {
	_, err := credentials.Merge(t.Context(), credentials.Cloud{}, nil, keys(id, secret))
	wantRefusal(t, err, "needs a Cloud")
	_, err = credentials.Merge(t.Context(), azure, nil)
	wantRefusal(t, err, "needs a Source")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := credentials.Merge(ctx, azure, nil, keys(id, secret)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want context.Canceled", err)
	}
}
