package cloudconfig

import (
	"testing"

	"sigs.k8s.io/yaml"
)

func TestAzureCredentialsAreReadAsTheLoaderReadsThem(t *testing.T) {
	for _, text := range []string{
		`{"aadClientId": "i", "useManagedIdentityExtension": true, "other": [1.5, {"a": null}]}`,
		"tenantId: a\nTENANTID: b\ntenantid: ~\n",
		"aadClient\u017fecret: folded\nuseManagedIdentityExtension: yes\n",
		"tenantId: 0123\naadClientId: no\n",
		"useManagedIdentityExtension: 'true'\n",
		"tenantId: {a: b}\n",
		"other: [.inf]\n",
		"other: {~: a}\n",
		"other: {1: a}\ntenantId: t\n",
	} {
		doc, err := Azure.Format.Parse([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		var want AzureCredentials
		wantErr := yaml.Unmarshal([]byte(text), &want)
		if got, err := loadAzureCredentials(doc); got != want || (err == nil) != (wantErr == nil) {
			t.Errorf("%q: got %+v, %v; want %+v, %v", text, got, err, want, wantErr)
		}
	}
}
