package podroute

import (
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/proxy"
)

// The tests in this file only decide, and dial none of these addresses.
func TestVerdicts(t *testing.T) {
	c := newCluster(t, usualConf, map[string]string{
		"web.shop.svc.cluster.local":       "192.0.2.1",
		"db-0.db.shop.svc.cluster.local":   "192.0.2.2",
		"six.shop.svc.cluster.local":       "2001:db8::6",
		"dual.shop.svc.cluster.local":      "192.0.2.3 2001:db8::3",
		"docker.io.svc.cluster.local":      "192.0.2.4",
		"db.far.shop.svc.cluster.local":    "192.0.2.5",
		"db.far.svc.cluster.local":         "192.0.2.6",
		"empty.far.shop.svc.cluster.local": "",
		"empty.far.svc.cluster.local":      "192.0.2.7",
		"192-0-2-8.shop.pod.cluster.local": "192.0.2.8",
		"inner.shop.svc.cluster.local":     "web.shop.svc.cluster.local 192.0.2.1",
		"public.shop.svc.cluster.local":    "outside.test 203.0.113.1",
		"unknown.shop.svc.cluster.local":   "outside.test",
		"hanging.shop.svc.cluster.local":   "outside.test ...",
		"named.shop.svc.cluster.local":     "listed.test 203.0.113.2",
		"ranged.shop.svc.cluster.local":    "outside.test 198.51.100.1",
		"private.shop.svc.cluster.local":   "outside.test 192.168.0.1",
		"auto.test.shop.svc.cluster.local": "auto.test 192.168.0.2",
	})
	for host, want := range map[string]string{
		"web":                             "direct 192.0.2.1",
		"WEB.shop":                        "direct 192.0.2.1",
		"web.shop.svc":                    "direct 192.0.2.1",
		"web.shop.svc.cluster.local":      "direct 192.0.2.1",
		"web.shop.svc.cluster.local.":     "direct 192.0.2.1",
		"web.shop.":                       "rules",
		"db-0.db":                         "direct 192.0.2.2",
		"db-0.db.shop":                    "direct 192.0.2.2",
		"six":                             "direct 2001:db8::6",
		"dual":                            "direct 192.0.2.3 2001:db8::3",
		"docker.io":                       "direct 192.0.2.4",
		"quay.io":                         "rules",
		"db.far":                          "direct 192.0.2.5",
		"empty.far":                       "direct 192.0.2.7",
		"192-0-2-8.shop.pod":              "direct 192.0.2.8",
		"missing":                         "rules",
		"missing.shop.svc":                "direct",
		"inner":                           "direct 192.0.2.1",
		"public":                          "rules outside.test",
		"unknown":                         "rules outside.test",
		"hanging":                         "rules outside.test",
		"named":                           "direct 203.0.113.2",
		"ranged":                          "direct 198.51.100.1",
		"private":                         "direct 192.168.0.1 rules outside.test",
		"auto.test":                       "rules",
		"app-0":                           "direct 192.0.2.9",
		"192.0.2.9":                       "direct 192.0.2.9",
		"git.corp.test.":                  "direct 192.0.2.10",
		"203.0.113.1":                     "rules",
		"169.254.169.254":                 "direct",
		"::ffff:169.254.170.23":           "direct",
		"fd00:EC2:0::254":                 "direct",
		"metadata.google.internal.":       "direct",
		"metadata":                        "direct",
		"a..b":                            "rules",
		strings.Repeat("a", 70) + ".test": "rules",
	} {
		if got := c.route(t, host); got != want {
			t.Errorf("%s: got %q, want %q", host, got, want)
		}
	}
}

func TestOnlyTheClustersOwnNamesAreAsked(t *testing.T) {
	const server = "nameserver 127.0.0.1\n"
	for _, tt := range []struct {
		conf, host string
		want       []string
	}{
		{usualConf, "intranet", []string{"intranet.shop.svc.cluster.local"}},
		{usualConf, "example.test", []string{"example.test.shop.svc.cluster.local", "example.test.svc.cluster.local"}},
		{usualConf, "www.example.test", []string{"www.example.test.svc.cluster.local"}},
		{usualConf, "a.b.example.test", nil},
		{usualConf, "listed.test", nil},
		{"\ufeffsearch A.svc.k8s.test. svc.k8s.test k8s.test\r\n" + server, "w.b", []string{"w.b.a.svc.k8s.test", "w.b.svc.k8s.test"}},
		{server + "search a.svc.k8s.test svc.k8s.test k8s.test", "wiki.k8s.test", []string{"wiki.k8s.test"}},
		{server + "search node.example svc.node.example", "web.shop", nil}, // dnsPolicy Default
		{server + "search svc.cluster.local", "web.shop", []string{"web.shop.svc.cluster.local"}},
		{server + "search old.svc.cluster.local\nsearch new.svc.cluster.local", "web", []string{"web.new.svc.cluster.local"}},
		{"search shop.svc.cluster.local", "web", nil},
	} {
		c := newCluster(t, tt.conf, nil)
		if got := c.route(t, tt.host); got != "rules" {
			t.Errorf("%s: got %q", tt.host, got)
		}
		if diff := cmp.Diff(tt.want, c.questions()); diff != "" {
			t.Errorf("%s with %q: %s", tt.host, tt.conf, diff)
		}
	}
}

func TestLostQuestionIsAskedAgain(t *testing.T) {
	c := newCluster(t, usualConf, map[string]string{"db-0.db.far.svc.cluster.local": "192.0.2.1"})
	c.change(func() { c.lose = 1 })
	if got := c.route(t, "db-0.db.far"); got != "direct 192.0.2.1" {
		t.Errorf("got %q", got)
	}
}

func TestWhileDNSIsDown(t *testing.T) {
	for name, stop := range map[string]func(*cluster){
		"closed": func(c *cluster) { c.server.Close() },
		"silent": func(c *cluster) { c.change(func() { c.lose = 1 << 20 }) },
	} {
		c := newCluster(t, usualConf, map[string]string{"web.shop.svc.cluster.local": "192.0.2.1"})
		c.route(t, "web.shop")
		c.names.expire("web.shop")
		stop(c)
		routes := map[string]string{"web.shop": "direct 192.0.2.1", "db": "direct", "db.far.svc": "direct", "a.test": "rules"}
		for host, want := range routes {
			if got := c.route(t, host); got != want {
				t.Errorf("%s, %s: got %q, want %q", name, host, got, want)
			}
		}
	}
}

func TestListGetsWhatItLacks(t *testing.T) {
	c := newCluster(t, usualConf, nil)
	const metadata = "169.254.0.0/16,168.63.129.16,100.100.100.200,fd00::/8,.internal"
	for list, want := range map[string]string{
		metadata + ",.svc": ".cluster.local,app-0,app-endpoints,app-endpoints.shop,git.corp.test," + metadata + ",.svc",
		"*":                "*",
	} {
		rules, err := c.Extend(compile(t, list))
		if check(t, err); rules.Config().NoProxy != want {
			t.Errorf("got %q, want %q", rules.Config().NoProxy, want)
		}
	}
}

func TestAddressesThatTheListLacks(t *testing.T) {
	for _, tt := range []struct {
		host, want string
		questions  int
	}{
		{"192.168.1.7", "direct", 0},
		{"192.168.2.1", "direct", 1},
		{"100.64.0.1", "direct", 1},
		{"fd00::1a", "direct", 1},
		{"192.168.2.2", "rules", 1},
		{"192.168.2.3", "rules", 1},
		{"203.0.113.1", "rules", 0},
	} {
		c := newCluster(t, usualConf, map[string]string{
			"1.2.168.192.in-addr.arpa":                         "web.shop.svc.cluster.local",
			"1.0.64.100.in-addr.arpa":                          "db-0.db.shop.svc.cluster.local",
			"2.2.168.192.in-addr.arpa":                         "wiki.corp.test",
			"a.1." + strings.Repeat("0.", 28) + "d.f.ip6.arpa": "six.shop.svc.cluster.local",
		})
		c.networks = []netip.Prefix{netip.MustParsePrefix("192.168.1.5/24")}
		if got := c.route(t, tt.host); got != tt.want || len(c.questions()) != tt.questions {
			t.Errorf("%+v: got %q after %q", tt, got, c.questions())
		}
	}
}

func TestNdotsPutsTheBareNameFirst(t *testing.T) {
	for ndots, want := range map[string]string{"1": "rules", "2": "direct 192.0.2.1"} {
		c := newCluster(t, usualConf+"options ndots:"+ndots, map[string]string{
			"docker.io.svc.cluster.local": "192.0.2.1", "docker.io": "203.0.113.1", "web.shop.svc.cluster.local": "192.0.2.2",
		})
		if diff := cmp.Diff([]string{want, "direct 192.0.2.2"}, []string{c.route(t, "docker.io"), c.route(t, "web.shop")}); diff != "" {
			t.Errorf("ndots:%s: %s", ndots, diff)
		}
	}
}

func TestClustersCAVouchesOnlyForTheCluster(t *testing.T) {
	c := newCluster(t, usualConf, map[string]string{
		"kubernetes.default.svc.cluster.local": "192.0.2.1", "alias.shop.svc.cluster.local": "outside.test 192.168.0.1",
	})
	c.caFile, c.apiServer = "ca.crt", "192.0.2.1"
	rules := compile(t, "listed.test,.svc,192.0.2.1")
	pt := &podTransport{pod: c.Pod, router: new(proxy.Router)}
	pt.router.Store(rules)
	for host, want := range map[string]bool{
		"192.0.2.1": true, "kubernetes.default": true, "kubernetes.default.svc": true,
		"outside.test": false, "listed.test": false, "git.corp.test": false, "alias": false,
	} {
		u := &url.URL{Scheme: "https", Host: host}
		if got := pt.needsClusterCA(u, c.Route(t.Context(), rules, false, u)); got != want {
			t.Errorf("%s: got %v", host, got)
		}
	}
}
