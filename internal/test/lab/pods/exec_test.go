package pods

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/internal/test/lab"
)

// The pod is as a charm's: it has peers under a headless Service, and Juju's variables with no list.
func TestCommandsKeepThePodsNamesDirect(t *testing.T) {
	l := lab.Join(t)
	ns := l.Namespace()
	ns.Kubectl(`
apiVersion: v1
kind: Service
metadata: {name: app-endpoints}
spec: {clusterIP: None, publishNotReadyAddresses: true, selector: {app: main}}
---
apiVersion: v1
kind: Service
metadata: {name: vendor}
spec: {type: ExternalName, externalName: outside.test}
`, "create", "-f-")
	template := lab.Template(l.BusyboxImage("hook", l.Wayout(), "/usr/bin/curl"), "httpd", "-f", "-p", "8080", "-h", "/etc")
	template.Spec.Hostname, template.Spec.Subdomain = "app-0", "app-endpoints"
	template.Spec.Containers[0].Env = []corev1.EnvVar{
		{Name: "JUJU_CHARM_HTTP_PROXY", Value: l.Get("SQUID")}, {Name: "JUJU_CHARM_HTTPS_PROXY", Value: l.Get("SQUID")},
	}
	pod := ns.Start(template)
	const (
		curl = "wayout exec curl -fsS "
		page = ":8080/hostname"
		peer = "http://app-0.app-endpoints"
	)
	for _, test := range []struct{ script, want string }{
		{curl + "--retry 6 --retry-all-errors " + peer + page, "app-0"},
		{curl + peer + "." + ns.Name + ".svc.cluster.local" + page, "app-0"},
		{curl + "--proxytunnel http://app-endpoints." + ns.Name + page, "app-0"},
		{curl + "http://$HOSTNAME" + page, "app-0"},
		{curl + "-k https://kubernetes.default/readyz", "ok"},
		{curl + "http://outside.test/", "203.0.113.1"},
		{curl + "http://vendor/", "203.0.113.1"},
		{"wayout exec " + curl + peer + page, "app-0"},
		{"wayout exec wget -qO- " + peer + page, "app-0"},
		{`printf 'GET /hostname HTTP/1.0\r\n\r\n' | wayout connect app-endpoints 8080`, "app-0"},
		{`eval "$(wayout env --for curl)" && curl -fsS ` + peer + page, "app-0"},
		{"wayout explain " + peer, "direct (the cluster's DNS has it as app-0.app-endpoints." + ns.Name},
		{"wayout doctor " + peer + page + " || true", "send this host direct"},
	} {
		if out, err := pod.Exec("sh", "-c", test.script); err != nil || !strings.Contains(out, test.want) {
			t.Errorf("%s: want %q, got %v\n%s", test.script, test.want, err, out)
		}
	}
}

// Such a pod cannot have the relay, so audit advises exec for a login that variables cannot carry.
func TestExecLogsInByNTLMOnTheHostsNetwork(t *testing.T) {
	l := lab.Join(t)
	l.StartDomain()
	ns := l.Namespace()
	ns.Kubectl("", "label", "namespace", ns.Name, "--overwrite", "pod-security.kubernetes.io/enforce=privileged")
	template := lab.Template(l.BusyboxImage("hook", l.Wayout(), "/usr/bin/curl"), "sleep", "600")
	template.Spec.HostNetwork = true
	template.Spec.HostAliases = []corev1.HostAlias{{IP: "10.0.0.1", Hostnames: []string{"alias.test"}}}
	template.Spec.Containers[0].Env = []corev1.EnvVar{
		{Name: "https_proxy", Value: l.Get("SQUID_NTLM")},
		{Name: "LOGIN", Value: l.Get("NTLM_USER") + ":" + l.Get("NTLM_PASSWORD")},
	}
	pod := ns.Start(template)
	const curl = `printf %s "$LOGIN" >/dev/shm/login && wayout exec --proxy-auth-file /dev/shm/login curl -fsSk `
	for url, want := range map[string]string{
		"https://outside.test/":          "203.0.113.1", // though the node's hosts file has it
		"https://alias.test:6443/readyz": "ok",
	} {
		if out, err := pod.Exec("sh", "-c", curl+url); err != nil || !strings.Contains(out, want) {
			t.Errorf("%s: want %q, got %v\n%s", url, want, err, out)
		}
	}
}
