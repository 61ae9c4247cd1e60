package credentials_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	yamlv2 "go.yaml.in/yaml/v2"
	"gopkg.in/gcfg.v1"
	"sigs.k8s.io/yaml"
)

// consumerReads returns what the real parser of a config finds at a path whose
// parts are joined by "|", or nil.
func consumerReads(t *testing.T, reader string, config []byte, path string) any {
	t.Helper()
	parts := strings.Split(path, "|")
	var loaded any
	switch reader {
	case "azure":
		loaded = &struct {
			TenantID, SubscriptionID, ResourceGroup, Location, AADClientID, AADClientSecret, AADFederatedTokenFile string
			UseManagedIdentityExtension, UseFederatedWorkloadIdentityExtension                                     bool
			CloudProviderRateLimitBucket                                                                           int64
		}{}
		must(t, yaml.Unmarshal(config, loaded))
	case "yaml":
		must(t, yamlv2.UnmarshalStrict(config, &loaded))
	case "gcfg":
		return gcfgReads(t, config, parts)
	case "aws":
		file := filepath.Join(t.TempDir(), "credentials")
		must(t, os.WriteFile(file, config, 0o600))
		// This parses the one file, and runs no credential provider.
		p, err := awsconfig.LoadSharedConfigProfile(t.Context(), parts[0], func(o *awsconfig.LoadSharedConfigOptions) {
			o.CredentialsFiles, o.ConfigFiles = []string{file}, []string{}
		})
		must(t, err)
		loaded = map[string]any{parts[0]: map[string]string{
			"aws_access_key_id": p.Credentials.AccessKeyID, "aws_secret_access_key": p.Credentials.SecretAccessKey,
			"aws_session_token": p.Credentials.SessionToken, "region": p.Region,
		}}
	default:
		t.Fatalf("unknown reader %q", reader)
	}
	return descend(loaded, parts)
}

// gcfgReads gives gcfg a struct with the one variable that is asked for.
func gcfgReads(t *testing.T, config []byte, parts []string) any {
	t.Helper()
	name := parts[len(parts)-1]
	if parts[0] == "VirtualCenter" && len(parts) == 2 {
		name = "user"
	}
	section := reflect.StructOf([]reflect.StructField{
		{Name: "Value", Type: reflect.TypeFor[string](), Tag: reflect.StructTag(`gcfg:"` + name + `"`)},
	})
	loaded := reflect.New(reflect.StructOf([]reflect.StructField{
		{Name: "Global", Type: section},
		{Name: "VirtualCenter", Type: reflect.MapOf(reflect.TypeFor[string](), reflect.PointerTo(section))},
	})).Interface()
	must(t, gcfg.FatalOnly(gcfg.ReadStringInto(loaded, string(config))))
	if name == parts[len(parts)-1] {
		parts[len(parts)-1] = "Value"
	}
	return descend(loaded, parts)
}

func descend(value any, parts []string) any {
	for _, part := range parts {
		var next reflect.Value
		if v := reflect.Indirect(reflect.ValueOf(value)); v.Kind() == reflect.Map {
			next = v.MapIndex(reflect.ValueOf(part))
		} else if v.Kind() == reflect.Struct {
			next = v.FieldByNameFunc(func(name string) bool { return strings.EqualFold(name, part) })
		}
		if !next.IsValid() {
			return nil
		}
		value = next.Interface()
	}
	return value
}
