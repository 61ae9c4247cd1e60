package cluster

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/wayouttest"
)

const (
	metadata = "metadata.google.internal,100.100.100.200,168.63.129.16,169.254.169.252,169.254.169.254,169.254.170.2,169.254.170.23," +
		"fd00:ec2::23,fd00:ec2::254,fd20:ce::254"
	ownList   = "localhost,127.0.0.1,.cluster.local,.svc,10.96.0.1,10.96.0.0/16," + metadata
	openShift = "spec: {trustedCA: {name: user-ca-bundle}}\n" + `status: {httpsProxy: "http://openshift.test:3128"}`
)

// asPlugin is a choice of objects like the kubectl plugin's.
var asPlugin = Options{
	Sources:  []Source{FromKeys(Secret("wayout-system", "wayout-proxy")), FromOpenShift()},
	Networks: AllNetworks,
	Kerberos: true,
}

// settings are the parts of the rules that reach a pod.
type settings struct{ Proxy, List, APIServer, CA string }

func settingsOf(rules *proxy.Rules) settings {
	c := rules.Config()
	return settings{c.HTTPSProxy, c.NoProxy, c.APIServer, string(c.TrustedCA)}
}

func TestRead(t *testing.T) {
	t.Setenv("HTTPS_PROXY", "http://environment.test:3128")
	ca := string(wayouttest.NewCA("Proxy CA").PEM)
	bundle := fmt.Sprintf(`data: {ca-bundle.crt: %q}`, ca)
	var public string
	for i := range fewestPublicRoots {
		public += string(wayouttest.NewCA(fmt.Sprint("Public ", i)).PEM)
	}
	roots := fmt.Sprintf(`data: {ca-bundle.crt: %q}`, public)
	for _, tt := range []struct {
		name    string
		cluster objects
		want    settings
	}{
		{"no settings", nil, settings{}},
		{"OpenShift's bundle, where there is no Proxy", objects{bundlePath: bundle}, settings{}},
		{"no right to a Proxy, where there can be none", objects{proxyPath: forbidden, "/apis": `groups: []`}, settings{}},
		{"no right to the addresses, where there is no proxy", objects{servicePath: forbidden}, settings{}},
		{
			"OpenShift",
			objects{proxyPath: openShift, bundlePath: bundle},
			settings{"http://openshift.test:3128", ownList, "10.96.0.1:443", ca},
		},
		{"OpenShift's public roots, with no proxy", objects{proxyPath: `spec: {trustedCA: {name: ""}}`, bundlePath: roots}, settings{}},
		{"and with a trustedCA", objects{proxyPath: `spec: {trustedCA: {name: a}}`, bundlePath: roots}, settings{CA: public}},
		{
			"OpenShift's public roots, with a proxy",
			objects{proxyPath: `status: {httpsProxy: "http://openshift.test:3128"}`, bundlePath: roots},
			settings{"http://openshift.test:3128", ownList, "10.96.0.1:443", ""},
		},
		{
			"Flux's keys",
			objects{secretPath: secret("address", "http://flux.test:3128\n", "username", "me\n", "password", "p@ss\n", "ca.crt", ca)},
			settings{"http://me:p%40ss@flux.test:3128", ownList, "10.96.0.1:443", ca},
		},
		{
			"Kerberos by password",
			objects{secretPath: secret("address", "http://me:pw@k.test:1", "krb5.conf", "[realms]")},
			settings{"http://me:pw@k.test:1", ownList, "10.96.0.1:443", ""},
		},
		{
			"a keytab's principal",
			objects{secretPath: secret("address", "k.test:1", "username", "me", "krb5.conf", "[realms]", "krb5.keytab", "\x05\x02")},
			settings{"http://me@k.test:1", ownList, "10.96.0.1:443", ""},
		},
		{
			"the Secret outranks OpenShift",
			objects{
				secretPath: secret("HTTPS_PROXY", "http://secret.test:3128", "noProxy", `[".a.test", ".b.test"]`),
				proxyPath:  openShift,
				bundlePath: bundle,
			},
			settings{"http://secret.test:3128", ownList + ",.a.test,.b.test", "10.96.0.1:443", ""},
		},
		{"so does a Secret with only a CA", objects{secretPath: secret("ca.crt", ca), proxyPath: openShift}, settings{CA: ca}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			got, _, err := Read(t.Context(), serve(t, plainCluster(tt.cluster)).config, asPlugin, nil)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(tt.want, settingsOf(got.Rules)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestReadFails(t *testing.T) {
	for _, tt := range []struct {
		cluster   objects
		mention   string
		forbidden bool
	}{
		{objects{secretPath: forbidden, proxyPath: openShift}, "wayout-system/wayout-proxy", true},
		{objects{proxyPath: forbidden, "/apis/config.openshift.io/v1": `resources: [{name: proxies}]`}, "Proxy cluster", true},
		{
			objects{proxyPath: openShift, bundlePath: forbidden, "/apis/config.openshift.io/v1": `resources: [{name: proxies}]`},
			"trusted-ca-bundle",
			true,
		},
		{objects{proxyPath: openShift, systemPath + "coredns": forbidden}, "kube-system/coredns", true},
		{objects{secretPath: secret("httpsProxy", "http://me:hunter2@proxy.test:port")}, "wayout-system/wayout-proxy", false},
		{objects{secretPath: secret("ca.crt", "not PEM")}, "wayout-system/wayout-proxy", false},
		{objects{secretPath: secret("address", "p.test:1", "krb5.keytab", "hunter2")}, "has krb5.keytab, and no krb5.conf", false},
		{objects{secretPath: secret("address", "p.test:1", "krb5.conf", "hunter2")}, "has krb5.conf, and no krb5.keytab", false},
	} {
		_, _, err := Read(t.Context(), serve(t, plainCluster(tt.cluster)).config, asPlugin, nil)
		text := fmt.Sprint(err)
		if !strings.Contains(text, tt.mention) || strings.Contains(text, "hunter2") || apierrors.IsForbidden(err) != tt.forbidden {
			t.Errorf("got %v, want an error about %s, forbidden=%v", err, tt.mention, tt.forbidden)
		}
	}
}

func TestFollowerAgreesWithRead(t *testing.T) {
	api := serve(t, plainCluster(nil))
	failures := make(chan error, 10)
	follower, err := NewFollower(api.config, asPlugin, nil, func(err error) { failures <- err })
	if err != nil {
		t.Fatal(err)
	}
	if err := follower.Sync(t.Context()); err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- follower.Start(ctx) }()

	edit := func(path, object string, want settings) {
		t.Helper()
		api.set(path, object)
		if !simnet.Eventually(func() bool { return settingsOf(follower.Rules()) == want }) {
			t.Fatalf("after an edit of %s, got %+v, want %+v", path, settingsOf(follower.Rules()), want)
		}
		if read, _, err := Read(ctx, api.config, asPlugin, nil); err != nil || read.Rules.String() != follower.Rules().String() {
			t.Fatalf("Read gave %v, %v, but the follower has %v", read, err, follower.Rules())
		}
	}
	fromOpenShift := settings{"http://openshift.test:3128", ownList, "10.96.0.1:443", ""}
	edit(proxyPath, `status: {httpsProxy: "http://openshift.test:3128"}`, fromOpenShift)
	edit(secretPath, secret("httpsProxy", "http://me:old@secret.test"), settings{"http://me:old@secret.test", ownList, "10.96.0.1:443", ""})
	edit(secretPath, secret("httpsProxy", "http://me:new@secret.test"), settings{"http://me:new@secret.test", ownList, "10.96.0.1:443", ""})

	// Neither new nodes nor a bad edit replace the rules.
	before := follower.Rules()
	api.set(nodesPath, `items: [{spec: {podCIDRs: [10.42.1.0/24]}, status: {addresses: [{type: InternalIP, address: 10.0.0.3}]}}]`)
	api.set(endpointsPath, `endpoints: [{addresses: [10.0.0.1, 10.0.0.3]}]`)
	if err := follower.Sync(ctx); err != nil {
		t.Fatal(err)
	}
	api.set(secretPath, secret("httpsProxy", "http://secret.test:port"))
	if err := <-failures; !strings.Contains(err.Error(), "wayout-proxy") {
		t.Errorf("the failure does not name the Secret: %v", err)
	}
	if follower.Rules() != before {
		t.Errorf("the rules became %v", follower.Rules())
	}

	edit(secretPath, "", fromOpenShift)
	fromOpenShift.List = strings.Replace(ownList, metadata, "10.42.0.0/16,"+metadata, 1)
	edit(poolsPath, `items: [{spec: {cidr: 10.42.0.0/16}}]`, fromOpenShift)
	edit(proxyPath, "", settings{})
	stop()
	if err := <-done; err != nil || len(failures) > 0 {
		t.Errorf("Start gave %v, after %d more failures", err, len(failures))
	}
}

func TestFollowerFollowsAKeytab(t *testing.T) {
	api := serve(t, plainCluster(nil))
	follower, err := NewFollower(api.config, asPlugin, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, keytab := range []string{"\x05\x02\xff\x00\r\n", "\x05\x02\xfe\x00\r\n"} {
		api.set(secretPath, secret("address", "p.test:1", "krb5.conf", "[libdefaults]\n", "krb5.keytab", keytab))
		if err := follower.Sync(t.Context()); err != nil {
			t.Fatal(err)
		}
		want := map[string][]byte{"krb5.conf": []byte("[libdefaults]\n"), "krb5.keytab": []byte(keytab)}
		if diff := cmp.Diff(want, follower.Settings().Kerberos); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}
}
