package cluster

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestADedicatedSourceNamesItsUnreadKeys(t *testing.T) {
	for _, tt := range []struct {
		name       string
		keys, want []string
		shared     bool
	}{
		{name: "a login", keys: []string{"username", "password"}},
		{name: "Kerberos", keys: []string{"krb5.conf", "krb5.keytab"}},
		{name: "lists", keys: []string{"noProxy", "no_proxy", "NO_PROXY"}},
		{name: "a misspelt new password", keys: []string{"username", "password", "pasword"}, want: []string{"pasword"}},
		{name: "another program's login", keys: []string{"user", "pass"}, want: []string{"pass", "user"}},
		{name: "a keytab under its file's name", keys: []string{"svc.keytab"}, want: []string{"svc.keytab"}},
		{name: "an object that has other uses", keys: []string{"logLevel"}, shared: true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			pairs := []string{"address", "p.test:1"}
			for _, key := range tt.keys {
				pairs = append(pairs, key, "hunter2")
			}
			source := asPlugin.Sources[0]
			source.Dedicated = !tt.shared
			var got UnreadKeysError
			api := serve(t, plainCluster(objects{secretPath: secret(pairs...)}))
			read, _, err := Read(t.Context(), api.config, Options{Sources: []Source{source}, Kerberos: true}, func(warning error) {
				if !errors.As(warning, &got) || strings.Contains(warning.Error(), "hunter2") {
					t.Errorf("the warning is %v", warning)
				}
			})
			if err != nil || !HasProxy(read.Rules.Config()) {
				t.Fatalf("the settings do not apply: %v", err)
			}
			if diff := cmp.Diff(tt.want, got.Keys); diff != "" {
				t.Error(diff)
			}
		})
	}
}
