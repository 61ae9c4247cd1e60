package inject_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/internal/sidecar"
	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
)

const relayURL = "http://127.0.0.1:28128"

func relayOptions() *operand.RelayOptions { return &operand.RelayOptions{Image: "wayout:1"} }

func relayCall() *injectCall {
	c := plainInjectCall()
	c.config = proxy.Config{HTTPProxy: injectLogin, HTTPSProxy: injectLogin, NoProxy: "corp.test,10.96.0.0/16", TrustedCA: injectCA}
	c.options.Relay = relayOptions()
	return c
}

func (c *injectCall) relay() *corev1.Container { return &c.template.Spec.InitContainers[0] }

func (c *injectCall) relayPod(t *testing.T) sidecar.Pod {
	t.Helper()
	pod, err := sidecar.Decode[sidecar.Pod]([]byte(c.seenBy(c.relay())[sidecar.PodVariable]))
	if err != nil {
		t.Fatal(err)
	}
	return pod
}

// An image of another release reads all this, so a change here is one of the format.
func TestTheRelaysContainer(t *testing.T) {
	c := relayCall()
	c.options.Relay.LoginSecret = "login"
	expect(t, "omissions", []string(nil), omitted(c.run(t)))
	expect(t, "the relay", corev1.Container{
		Name: "wayout-relay", Image: "wayout:1", Args: []string{"sidecar"},
		Env:           []corev1.EnvVar{{Name: "WAYOUT_POD", Value: `{"format":1,"port":28128,"trust":{"roots-0":null}}`}},
		RestartPolicy: new(corev1.ContainerRestartPolicyAlways),
		Lifecycle: &corev1.Lifecycle{PostStart: &corev1.LifecycleHandler{
			Exec: &corev1.ExecAction{Command: []string{"/wayout", "sidecar", "--wait"}},
		}},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		VolumeMounts: []corev1.VolumeMount{
			{Name: "wayout-settings", MountPath: "/etc/wayout/settings", ReadOnly: true},
			{Name: "wayout-login", MountPath: "/etc/wayout/login", ReadOnly: true},
			{Name: "wayout-state", MountPath: "/var/lib/wayout"},
			{Name: "wayout-cluster", MountPath: "/var/run/secrets/kubernetes.io/serviceaccount", ReadOnly: true},
			{Name: "wayout-ca", MountPath: "/etc/wayout/trust"},
		},
		SecurityContext: &corev1.SecurityContext{
			RunAsNonRoot: new(true), ReadOnlyRootFilesystem: new(true), AllowPrivilegeEscalation: new(false),
			Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}, *c.relay())
	expect(t, "the companion", []string{"ca-bundle.crt", "hmac-key", "relay.json"}, slices.Sorted(maps.Keys(c.companion.Data)))
	expect(t, "main's mounts",
		[]corev1.VolumeMount{{Name: "wayout-ca", MountPath: "/etc/wayout/ca", SubPath: "roots-0", ReadOnly: true}}, c.main().VolumeMounts)
	expect(t, "the init container's proxy", relayURL, c.seenBy(&c.template.Spec.InitContainers[1])["https_proxy"])
	c.expectRoutes(t, []string{"a.b.svc", "10.96.0.1", "10.244.0.7"}, append([]string{"corp.test", "web"}, outside...))
}

func TestTheRelayIsGivenTheWholeList(t *testing.T) {
	c := relayCall()
	c.options.Relay.Direct = []string{"10.244.0.0/16"}
	c.run(t)
	settings, err := sidecar.Decode[sidecar.Settings](c.companion.Data[sidecar.SettingsKey])
	if err != nil {
		t.Fatal(err)
	}
	rules, err := proxy.Config{HTTPProxy: settings.HTTPProxy, HTTPSProxy: settings.HTTPSProxy, NoProxy: settings.NoProxy}.Compile()
	if err != nil {
		t.Fatal(err)
	}
	for host, want := range map[string]string{
		"a.corp.test": "<nil>", "10.96.3.4": "<nil>", "10.244.9.9": "<nil>", "a.b.svc": "<nil>", "example.org": injectLogin,
	} {
		expect(t, host, want, fmt.Sprint(rules.Route(&url.URL{Scheme: "https", Host: host}).ProxyURL()))
	}
}

func TestTheRelayTrustsTheProxyWhateverTheContainersDo(t *testing.T) {
	c := relayCall()
	c.options.CA = operand.CASkip
	c.run(t)
	expect(t, "the relay's CAs", injectCA, c.companion.Data[sidecar.CAKey])
	expect(t, "main's mounts", 0, len(c.main().VolumeMounts))
}

func TestTheRelayRestartsPodsOnlyForWhatTheyReadOnce(t *testing.T) {
	for _, tt := range []struct {
		name     string
		change   func(*injectCall)
		restarts bool
	}{
		{"the password", func(c *injectCall) { c.config.HTTPSProxy = "http://me:new@proxy.test:3128" }, false},
		{"the address", func(c *injectCall) { c.config.HTTPProxy, c.config.HTTPSProxy = "", "other.test:1" }, false},
		{"the list", func(c *injectCall) { c.config.NoProxy = "other.test" }, false},
		{"lost annotations", func(c *injectCall) { c.template.Annotations = nil }, false},
		{"the CA", func(c *injectCall) { c.config.TrustedCA = injectOtherCA }, true},
		{"the image", func(c *injectCall) { c.options.Relay.Image = "wayout:2" }, true},
	} {
		c := relayCall()
		c.run(t)
		before, _ := json.Marshal(c.template)
		tt.change(c)
		c.run(t)
		after, _ := json.Marshal(c.template)
		expect(t, tt.name, tt.restarts, string(before) != string(after))
	}
}

func TestTheRelayTakesNoDeclaredPort(t *testing.T) {
	c := relayCall()
	c.main().Ports = []corev1.ContainerPort{{ContainerPort: 28128}}
	c.template.Spec.InitContainers[0].Ports = []corev1.ContainerPort{{ContainerPort: 28129}}
	c.run(t)
	expect(t, "the port", 28130, c.relayPod(t).Port)
	expect(t, "the proxy", "http://127.0.0.1:28130", c.seen()["HTTPS_PROXY"])
	expect(t, "Java 8's", "-Dwayout.begin -DproxyHost=127.0.0.1 -DproxyPort=28130 -Dwayout.end", c.seen()["_JAVA_OPTIONS"])
}

func TestSomePodsGetVariablesAlone(t *testing.T) {
	for name, change := range map[string]func(*corev1.PodTemplateSpec){
		"hostNetwork": func(p *corev1.PodTemplateSpec) { p.Spec.HostNetwork = true },
		"the label":   func(p *corev1.PodTemplateSpec) { p.Labels = map[string]string{inject.RelayLabel: "disabled"} },
		"Windows":     func(p *corev1.PodTemplateSpec) { p.Spec.OS = &corev1.PodOS{Name: corev1.Windows} },
		"Windows nodes": func(p *corev1.PodTemplateSpec) {
			p.Spec.NodeSelector = map[string]string{corev1.LabelOSStable: "windows"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			c, alone := relayCall(), relayCall()
			c.options.Relay.LoginSecret, alone.options.Relay = "login", nil
			c.run(t)
			change(c.template)
			change(alone.template)
			expect(t, "omissions", []string{"login-unsupported the proxy's login",
				"login-needs-relay the proxy's login"}, omitted(c.run(t)))
			alone.companion = c.companion
			alone.run(t)
			expect(t, "the template", alone.template, c.template)
		})
	}
}

func TestADomainsLoginIsReportedWithoutTheRelay(t *testing.T) {
	c := plainInjectCall()
	c.config.HTTPSProxy, c.options.CA = `http://CORP%5Cme:secret@proxy.test:3128`, operand.CAAdd
	expect(t, "omissions", []string{"login-needs-relay the proxy's login"}, omitted(c.run(t)))
}

func TestNoProxyNeedsNoRelay(t *testing.T) {
	c := relayCall()
	c.config = proxy.Config{}
	c.run(t)
	expect(t, "the template", plainInjectCall().template, c.template)
}

func TestTheRelayStaysFirst(t *testing.T) {
	c := relayCall()
	c.options.Merge = fullInjectCall().options.Merge
	c.run(t)
	c.template.Spec.InitContainers = slices.Insert(c.template.Spec.InitContainers, 0, corev1.Container{Name: "mesh"})
	c.run(t)
	var names []string
	for _, container := range c.template.Spec.InitContainers {
		names = append(names, container.Name)
	}
	expect(t, "the order", []string{"wayout-relay", "mesh", "wayout-merge", "setup"}, names)
}

func TestTheRelaysUser(t *testing.T) {
	for _, tt := range []struct {
		option    int64
		pod, want *int64
	}{{0, nil, nil}, {0, new(int64(1000660000)), nil}, {0, new(int64(0)), new(int64(65532))}, {7, nil, new(int64(7))}} {
		c := relayCall()
		c.options.Relay.RunAsUser, c.template.Spec.SecurityContext = tt.option, &corev1.PodSecurityContext{RunAsUser: tt.pod}
		c.run(t)
		expect(t, "the user", tt.want, c.relay().SecurityContext.RunAsUser)
	}
}

// resources reads "CPU-request CPU-limit memory-request memory-limit", where "-" is unstated.
func resources(text string) (r corev1.ResourceRequirements) {
	for i, field := range strings.Fields(text) {
		if list := []*corev1.ResourceList{&r.Requests, &r.Limits}[i%2]; field != "-" {
			*list = maps.Collect(maps.All(*list))
			(*list)[[]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}[i/2]] = resource.MustParse(field)
		}
	}
	return r
}

func TestTheRelaysResourcesFollowThePods(t *testing.T) {
	for _, tt := range []struct{ name, main, other, want string }{
		{"none", "", "", ""},
		{"requests", "500m - 1Gi -", "", "10m - 32Mi -"},
		{"small requests", "1m - 8Mi -", "", "1m - 8Mi -"},
		{"a memory limit", "500m - 1Gi 2Gi", "", "10m - 128Mi 256Mi"},
		{"Guaranteed", "2 2 4Gi 4Gi", "- 1 - 1Gi", "100m 100m 128Mi 128Mi"},
		{"tiny and Guaranteed", "10m 10m 16Mi 16Mi", "", "100m 100m 64Mi 64Mi"},
		{"a narrow ratio", "200m 300m 300M 400M", "", "100m 150m 128Mi 170Mi"},
		{"a wide ratio", "10m 8 16Mi 8Gi", "", "10m 1 16Mi 256Mi"},
		{"the smaller container", "1 2 1Gi 2Gi", "50m 200m 64Mi 96Mi", "50m 200m 64Mi 96Mi"},
	} {
		c := relayCall()
		c.main().Resources, c.template.Spec.Containers[1].Resources = resources(tt.main), resources(tt.other)
		c.run(t)
		expect(t, tt.name, resources(tt.want), c.relay().Resources)
	}

	c := relayCall()
	c.main().Resources, c.template.Spec.Resources = resources("1 1 1Gi 1Gi"), new(resources("1 1 1Gi 1Gi"))
	c.run(t)
	expect(t, "beside the pod's own", resources(""), c.relay().Resources)
	c.options.Relay.Resources = new(resources("5m - - 50Mi"))
	c.run(t)
	expect(t, "the option", resources("5m - - 50Mi"), c.relay().Resources)
}

func TestThePlatformsChangesToTheRelayStay(t *testing.T) {
	c := relayCall()
	c.applyForeign(t, nil)
	c.relay().SecurityContext.RunAsUser, c.relay().Resources = new(int64(1000660000)), resources("1 1 1Gi 1Gi")
	c.relay().Env = append(c.relay().Env, corev1.EnvVar{Name: "AWS_REGION"})
	want := c.template.DeepCopy()
	c.applyForeign(t, nil)
	expect(t, "the template", want, c.template)
}

func TestAContainersMountedCAsSurvive(t *testing.T) {
	const bundle = "/etc/ssl/certs/ca-certificates.crt"
	ready, late := corev1.VolumeSource{ConfigMap: new(corev1.ConfigMapVolumeSource)},
		corev1.VolumeSource{EmptyDir: new(corev1.EmptyDirVolumeSource)}
	type outcome struct {
		Shown          []string // to the relay, within the volume
		Requests, Java bool     // are given our bundle
		Omitted        []string
	}
	kept := []string{"own-roots-kept main"}
	for _, tt := range []struct {
		name, path string
		volume     corev1.VolumeSource
		relay      bool
		want       outcome
	}{
		{"the bundle", bundle, ready, true, outcome{[]string{""}, true, true, nil}},
		{"Java's store", "/opt/java/lib/security/cacerts", ready, true, outcome{[]string{""}, true, true, nil}},
		{"Red Hat's", "/etc/pki/ca-trust/extracted/pem/", ready, true, outcome{[]string{"/tls-ca-bundle.pem"}, true, true, nil}},
		{"one more file", "/etc/ssl/certs/corp.pem", ready, true, outcome{nil, true, true, nil}},
		{"a volume that is filled later", bundle, late, true, outcome{nil, false, true, kept}},
		{"the bundle, with no relay", bundle, ready, false, outcome{nil, false, true, kept}},
		{"Java's store, with no relay", "/etc/ssl/certs/java", ready, false, outcome{nil, true, false, kept}},
	} {
		c := relayCall()
		c.config.HTTPProxy, c.config.HTTPSProxy = "", injectProxy
		c.template.Spec.Volumes = []corev1.Volume{{Name: "mine", VolumeSource: tt.volume}}
		c.main().VolumeMounts = []corev1.VolumeMount{{Name: "mine", MountPath: tt.path}}
		if !tt.relay {
			c.options.Relay = nil
		}
		got := outcome{Omitted: omitted(c.run(t))}
		got.Requests, got.Java = c.seen()["REQUESTS_CA_BUNDLE"] != "", strings.Contains(c.seen()["JDK_JAVA_OPTIONS"], "trustStore")
		if tt.relay {
			trust, last := c.relayPod(t).Trust, c.relay().VolumeMounts[len(c.relay().VolumeMounts)-1]
			for _, file := range trust[c.main().VolumeMounts[0].SubPath] {
				expect(t, tt.name+", the relay's volume", "mine", last.Name)
				got.Shown = append(got.Shown, strings.TrimPrefix(file, last.MountPath))
			}
			expect(t, tt.name+", another container's", 0, len(trust[c.template.Spec.Containers[1].VolumeMounts[0].SubPath]))
		}
		expect(t, tt.name, tt.want, got)
	}
}
