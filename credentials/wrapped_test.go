package credentials_test

import (
	"encoding/base64"
	"testing"

	"github.com/wayout/wayout/credentials"
)

func TestAConfigThatIsStillWrappedIsRefusedForEveryCloud(t *testing.T) {
	encoded := base64.StdEncoding.EncodeToString([]byte("[Global]\npassword = " + marker + "\n"))
	for _, c := range []struct {
		cloud  credentials.Cloud
		secret string
	}{
		{azure, azureLogin},
		{openstack, "OS_USERNAME=u|OS_PASSWORD=$"},
		{vsphere, "a.username=u|a.password=$"},
		{aws, "aws_access_key_id=i|aws_secret_access_key=$"},
	} {
		t.Run(c.cloud.String(), func(t *testing.T) {
			refused := func(config, why string) decision { return decision{config: config, secret: c.secret, refusal: why} }
			checkDecisions(t, c.cloud, map[string]decision{
				"a Secret": refused("kind: Secret\ndata:\n  config: "+encoded, "manifest"),
				"a ConfigMap": refused("---\n# a chart\n---\napiVersion: v1\nkind: ConfigMap\ndata:\n  config: |\n"+
					"    [default]\n    a = $\n", "manifest"),
				"a List in JSON":       refused(`{"apiVersion": "v1", "items": [], "kind": "List"}`, "manifest"),
				"another kind":         refused("apiVersion: a.test/v1\nkind: SealedSecret\nspec: {}", "manifest"),
				"base64":               refused(encoded, "base64"),
				"base64 in quotes":     refused("'"+encoded+"'\n", "base64"),
				"base64 on many lines": refused(encoded[:10]+"\r\n  "+encoded[10:]+"\r\n", "base64"),
				"UTF-32":               refused("\x00\x00\xfe\xff\x00\x00\x00#", "its encoding is UTF-32"),
			})
		})
	}
}

func TestOnlyAKnownCloudsManifestIsRefused(t *testing.T) {
	custom, err := credentials.Custom(credentials.Mapping{Fields: []credentials.Field{{Key: "k", Path: []string{"stringData", "k"}}}})
	must(t, err)
	checkDecisions(t, azure, map[string]decision{
		"a stray kind":     {config: azureFields + "apiVersion: v1\nkind: Config\n", secret: azureLogin},
		"a custom mapping": {cloud: custom, config: "apiVersion: v1\nkind: Secret\nstringData: {k: $}", secret: "k=$"},
	})
}
