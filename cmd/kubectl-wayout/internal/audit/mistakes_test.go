package audit

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
)

func TestAMistakeInTheClustersSecret(t *testing.T) {
	const invalid = "error settings-invalid"
	for _, test := range []struct {
		name       string
		keys       []string
		want, says string
	}{
		{name: "none", keys: []string{"username=me", "password=" + password, clusterCA}},
		{name: "half a login", keys: []string{"username=me", "pasword=" + password}, want: invalid, says: "no key password"},
		{name: "a misspelt list", keys: []string{"noproxy=.corp"}, want: invalid, says: "noproxy"},
		{name: "a broken address", keys: []string{"address=" + authProxy + " 8"}, want: invalid, says: "; HTTPS_PROXY"},
		{name: "a broken CA", keys: []string{"ca-bundle.crt=" + password}, want: invalid, says: "CA bundle"},
		{
			name: "a misspelt new password", keys: []string{"username=me", "password=old", "pasword=" + password},
			want: "warning key-unused", says: "nothing reads pasword",
		},
		{name: "a misspelt CA", keys: []string{strings.Replace(clusterCA, ".crt", ".pem", 1)}, want: "warning ca-missing"},
	} {
		t.Run(test.name, func(t *testing.T) {
			found := run(t, serve(t, "", clusterSettings(append([]string{"address=" + openProxy}, test.keys...)...)))
			if diff := cmp.Diff(test.want, codes(found)); diff != "" {
				t.Fatal(diff)
			}
			if test.says != "" && !strings.Contains(found[0].Problem, test.says) {
				t.Errorf("the finding does not say %q", test.says)
			}
		})
	}
}

func TestAnOutdatedPodOfTheWebhooksNeedsOnlyToBeMadeAnew(t *testing.T) {
	for name, before := range map[string]map[string]any{
		"a first CA":      clusterSettings("address=" + openProxy),
		"another address": settingsVia("http://old.test:3128"),
	} {
		t.Run(name, func(t *testing.T) {
			p, after := pod(), settingsVia(openProxy)
			admit(t, before, "", p)
			companion, _ := admit(t, after, "", pod())
			found := run(t, serve(t, "", p, companion, after, shop(cluster.Enabled)))
			if len(found) != 2 || slices.ContainsFunc(found, func(f Finding) bool { return f.Fix != makeAnew }) {
				t.Errorf("got %+v", found)
			}
		})
	}
}

func TestAPodOnTheHostsNetworkIsNotToldToTakeTheRelay(t *testing.T) {
	settings, p := settingsVia("http://CORP%5Cme:"+password+"@proxy.test:3128"), with(pod(), `spec: {hostNetwork: true}`, "")
	companion, _ := admit(t, settings, "wayout", p)
	found := run(t, serve(t, "", p, companion, settings, shop(cluster.Enabled)))
	if codes(found) != "warning login-unusable" || !strings.Contains(found[0].Fix, "wayout exec") {
		t.Errorf("got %+v", found)
	}
}

func TestAPodWaitsForTheSecretWithItsCAs(t *testing.T) {
	p := pod()
	companion, _ := admit(t, settingsVia(openProxy), "", p)
	delete(p.Annotations, cluster.InjectorAnnotation) // as from inject, in a cluster with no settings
	for want, objects := range map[string][]any{"": {p, companion, shop(cluster.Enabled)}, "error source-missing": {p}} {
		if diff := cmp.Diff(want, codes(run(t, serve(t, "", objects...)))); diff != "" {
			t.Error(diff)
		}
	}
}
