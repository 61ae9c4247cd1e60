package inject_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/internal/podnet"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
)

var outside = []string{"example.org", "docker.io", "example.shop", "example.app"}

func proxiedCall() *injectCall {
	c := plainInjectCall()
	c.config = proxy.Config{HTTPProxy: injectProxy, HTTPSProxy: injectProxy, NoProxy: "corp.test"}
	return c
}

func service(namespace, name, clusterIP string) corev1.Service {
	return corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: corev1.ServiceSpec{ClusterIP: clusterIP}}
}

func TestTheListAlwaysHasTheClusterAndThePod(t *testing.T) {
	always := []string{"localhost", "10.96.0.1", "a.b.svc", "a.b.svc.cluster.local:80", "10.244.0.7",
		"10.0.0.2", "corp.test", "a.corp.test"}
	for _, address := range podnet.Metadata {
		if !strings.Contains(address, ":") {
			always = append(always, address)
		}
	}
	for _, tt := range []struct {
		name   string
		change func(*corev1.PodTemplateSpec)
		direct string
	}{
		{"the pod's name", func(*corev1.PodTemplateSpec) {}, "app-7d9f-x2x"},
		{"its host name", func(p *corev1.PodTemplateSpec) { p.Spec.Hostname = "db-0" }, "db-0"},
		{"the node's name", func(p *corev1.PodTemplateSpec) { p.Spec.HostNetwork = true }, "node-1"},
		{"an alias", func(p *corev1.PodTemplateSpec) {
			p.Spec.HostAliases = []corev1.HostAlias{{Hostnames: []string{"old.test", "io", "a,example.org"}}}
		}, "old.test"},
		{"no name that is a public suffix", func(p *corev1.PodTemplateSpec) { p.Spec.Hostname = "app" }, "localhost"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			c := proxiedCall()
			tt.change(c.template)
			c.run(t)
			c.expectRoutes(t, append(slices.Clone(always), tt.direct), outside)
		})
	}
}

func TestServicesAreListedButForPublicSuffixes(t *testing.T) {
	c := proxiedCall()
	c.options.Services = []corev1.Service{
		service("", "web", ""), service("ns", "db", "None"), service("shop", "cart", ""),
		service("ns", "io", ""), service("ns", "rg", ""), service("uk", "co", ""), service("ns", "a,example.org", ""),
	}
	expect(t, "omissions", []string{"service-unlisted io", "service-unlisted rg"}, omitted(c.run(t)))
	c.expectRoutes(t,
		[]string{"web:8080", "web.ns", "db", "db-0.db", "db-0.db.ns", "cart.shop:8080", "io.ns"},
		append([]string{"cart", "example.co.uk"}, outside...))

	before := c.template.DeepCopy()
	slices.Reverse(c.options.Services)
	c.run(t)
	expect(t, "after a new order", before, c.template)
}

func TestThePodsOwnServicesGetTheRoomFirst(t *testing.T) {
	c := proxiedCall()
	for i := range 5000 {
		c.options.Services = append(c.options.Services, service("far", fmt.Sprintf("s%04d", i), ""))
	}
	c.options.Services = append(c.options.Services, service("ns", "web", ""))
	if got := omitted(c.run(t)); len(got) != 1 || !strings.HasPrefix(got[0], "service-unlisted s1") {
		t.Errorf("omitted %v", got)
	}
	c.expectRoutes(t, []string{"web", "s0000.far"}, []string{"s4999.far"})
	if size := len(c.seen()["no_proxy"]); size > inject.MaxServiceBytes+1024 {
		t.Errorf("the list has %d bytes", size)
	}

	c.options.Relay = relayOptions()
	expect(t, "omissions with the relay", []string(nil), omitted(c.run(t)))
	c.expectRoutes(t, []string{"web"}, []string{"s0000.far"})
}

func TestNoListBreaksHTTPX(t *testing.T) {
	for _, list := range []string{"fd00::/64", "[fd00::1]:443", "[fd00::1]", "a.test:*", "::/0"} {
		c := proxiedCall()
		c.config.NoProxy, c.config.APIServer = list, "[fd00:96::1]:443"
		c.run(t)
		c.expectRoutes(t, []string{"a.b.svc"}, outside)
	}
	c := proxiedCall()
	c.config.NoProxy = "fd00::/64"
	c.run(t)
	if list := c.seen()["NO_PROXY"]; !strings.Contains(list, "fd00::/64") {
		t.Errorf("Go is given %s", list)
	}
}

func TestAContainersOwnListIsJoined(t *testing.T) {
	stored := &corev1.EnvVarSource{ConfigMapKeyRef: &corev1.ConfigMapKeySelector{
		LocalObjectReference: corev1.LocalObjectReference{Name: "mine"}, Key: "list",
	}}
	for _, tt := range []struct {
		name   string
		env    []corev1.EnvVar
		direct []string
		except []dialect.Runtime // Java is given only what the template spells out
	}{
		{name: "empty", env: []corev1.EnvVar{{Name: "NO_PROXY"}}},
		{name: "upper case", env: []corev1.EnvVar{{Name: "NO_PROXY", Value: "vault.test"}}, direct: []string{"vault.test"}},
		{
			name:   "both cases",
			env:    []corev1.EnvVar{{Name: "NO_PROXY", Value: "vault.test"}, {Name: "no_proxy", Value: "vault.test"}},
			direct: []string{"vault.test"},
		},
		{
			name:   "one from the other",
			env:    []corev1.EnvVar{{Name: "NO_PROXY", Value: "vault.test"}, {Name: "no_proxy", Value: "$(NO_PROXY)"}},
			direct: []string{"vault.test"},
		},
		{
			name:   "with a reference",
			env:    []corev1.EnvVar{{Name: "HOST", Value: "vault.test"}, {Name: "no_proxy", Value: "$(HOST)"}},
			direct: []string{"vault.test"}, except: []dialect.Runtime{dialect.Java},
		},
		{
			name:   "from a ConfigMap",
			env:    []corev1.EnvVar{{Name: "NO_PROXY", ValueFrom: stored}},
			direct: []string{"vault.test"}, except: []dialect.Runtime{dialect.Java},
		},
	} {
		t.Run(tt.name, func(t *testing.T) {
			c := proxiedCall()
			c.main().Env, c.objects = tt.env, map[string]map[string]string{"mine": {"list": "vault.test"}}
			original := c.template.DeepCopy()
			for range 2 {
				expect(t, "omissions", []string(nil), omitted(c.run(t)))
				c.expectRoutes(t, []string{"10.96.0.1", "a.b.svc", "corp.test"}, outside)
				c.expectRoutes(t, tt.direct, nil, tt.except...)
			}
			c.turnOff(t)
			expect(t, "turned off", original, c.template)
		})
	}
}

func TestAListOfAllTurnsTheProxyOff(t *testing.T) {
	c := proxiedCall()
	c.main().Env = []corev1.EnvVar{{Name: "no_proxy", Value: "*"}}
	c.run(t)
	c.expectRoutes(t, outside, nil, dialect.Wget, dialect.Wget2) // which know no star
}

func TestEnvFromWinsReadOrNot(t *testing.T) {
	const theirs = "http://team.test:8080"
	ways := map[string]func(*testing.T, *injectCall){
		"by an operator": func(t *testing.T, c *injectCall) { c.run(t) },
		"unread":         func(t *testing.T, c *injectCall) { c.applyForeign(t, nil) },
		"read":           func(t *testing.T, c *injectCall) { c.applyForeign(t, c.readKeys) },
	}
	for way, apply := range ways {
		for _, tt := range []struct {
			name      string
			own, want map[string]string
			direct    []string
		}{
			{"nothing of ours", map[string]string{"LEVEL": "1"}, map[string]string{"LEVEL": "1", "https_proxy": injectLogin}, nil},
			{"a proxy", map[string]string{"HTTPS_PROXY": theirs, "https_proxy": theirs}, nil, nil},
			{"a list", map[string]string{"NO_PROXY": "vault.test"}, map[string]string{"https_proxy": injectLogin}, []string{"vault.test"}},
			{"CAs", map[string]string{"REQUESTS_CA_BUNDLE": "/mine"}, nil, nil},
			{"Java's options", map[string]string{"JAVA_TOOL_OPTIONS": "-Xmx1g"}, nil, nil},
		} {
			t.Run(way+"/"+tt.name, func(t *testing.T) {
				c := proxiedCall()
				c.config.HTTPSProxy, c.config.TrustedCA = injectLogin, injectCA
				c.main().EnvFrom, c.objects = fromConfigMap("mine"), map[string]map[string]string{"mine": tt.own}
				apply(t, c)
				want, seen := tt.want, c.seen()
				if want == nil {
					want = tt.own
				}
				for name, value := range want {
					expect(t, name, value, seen[name])
				}
				for name, value := range seen {
					if strings.Contains(value, "$(") || strings.Contains(value, "BEGIN CERTIFICATE") {
						t.Errorf("%s is %.100q", name, value)
					}
				}
				c.expectRoutes(t, append(tt.direct, "10.96.0.1", "a.b.svc"), outside, dialect.Java)
			})
		}
	}
}

func TestEnvFromIsReportedWhereItCannotWin(t *testing.T) {
	c := proxiedCall()
	c.companion, c.main().EnvFrom = nil, fromConfigMap("mine")
	expect(t, "omissions", []string{"env-from-unread main"}, omitted(c.run(t)))
}

func TestEachSetOfDefaultsHasItsOwnSecret(t *testing.T) {
	var names []string
	for _, tt := range []struct{ proxy, ca, relay bool }{
		{true, false, false}, {true, true, false}, {true, false, true}, {true, true, true}, {false, true, true},
	} {
		c := plainInjectCall()
		c.main().EnvFrom = fromConfigMap("mine")
		if tt.proxy {
			c.config.HTTPSProxy = injectProxy
		}
		if tt.ca {
			c.config.TrustedCA = injectCA
		}
		if tt.relay {
			c.options.Relay = relayOptions()
		}
		c.applyForeign(t, nil)
		names = append(names, strings.TrimPrefix(c.defaults.Name, c.companion.Name))
	}
	expect(t, "suffixes", inject.DefaultsSuffixes, names)
}

func TestAnEmptyVariableIsUnsetOnlyInOthersCharts(t *testing.T) {
	c := proxiedCall()
	c.main().Env = []corev1.EnvVar{{Name: "HTTP_PROXY"}, {Name: "HTTPS_PROXY", Value: " "}, {Name: "NO_PROXY"}}
	original := c.template.DeepCopy()
	expect(t, "omissions", []string(nil), c.applyForeign(t, nil))
	c.expectRoutes(t, []string{"a.b.svc"}, outside)

	c.run(t)
	expect(t, "an operator's", "", c.seen()["http_proxy"]+c.seen()["HTTP_PROXY"])
	c.turnOff(t)
	expect(t, "turned off", original, c.template)
}

func TestAContainerCanOptOut(t *testing.T) {
	c := fullInjectCall()
	c.options.Relay = relayOptions()
	c.run(t)
	c.template.Annotations[inject.SkipAnnotation] = "setup, main,gone"
	c.run(t)
	merged := []corev1.VolumeMount{{Name: "wayout-merged", MountPath: "/etc/wayout/merged", ReadOnly: true}}
	expect(t, "main", corev1.Container{Name: "main", Image: "main", VolumeMounts: merged}, *c.main())
	expect(t, "the other's proxy", relayURL, c.seenBy(&c.template.Spec.Containers[1])["https_proxy"])
}

func TestBusyBoxsWgetIsReported(t *testing.T) {
	for _, tt := range []struct {
		image, script string
		relay         bool
		want          []string
	}{
		{"busybox:1.36", "wget -q http://localhost", false, []string{"list-unread main"}},
		{"nginx:alpine", "wget -q http://localhost", false, []string{"list-unread main"}},
		{"busybox:1.36", "wget -Y off http://localhost", false, nil},
		{"busybox:1.36", "wget -q http://localhost", true, nil},
		{"busybox:1.36", "sleep 1", false, nil},
		{"debian", "wget -q http://localhost", false, nil},
	} {
		c := proxiedCall()
		c.main().Image, c.main().ReadinessProbe = tt.image, new(corev1.Probe)
		c.main().ReadinessProbe.Exec = &corev1.ExecAction{Command: []string{"sh", "-c", tt.script}}
		if tt.relay {
			c.options.Relay = relayOptions()
		}
		expect(t, fmt.Sprint(tt), tt.want, c.applyForeign(t, nil))
	}
}
