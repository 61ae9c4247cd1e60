package pods

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/wayout/wayout/internal/test/lab"
)

// Squid reaches nothing in the cluster, so success proves that curl went direct.
func TestNoProxyListKeepsAPodsClusterTrafficDirect(t *testing.T) {
	l := lab.Join(t)
	ns := l.Namespace()
	server := ns.Start(lab.Template(lab.Busybox, "httpd", "-f", "-p", "8080", "-h", "/etc"))
	ns.Kubectl("", "label", "pod", server.Name, "role=web")
	ns.Kubectl("", "expose", "pod", server.Name, "--name=web", "--port=8080", "--selector=role=web")
	serviceIP := ns.Kubectl("", "get", "service/web", "-o=jsonpath={.spec.clusterIP}")
	client := ns.Start(lab.Template(l.BusyboxImage("curl", "/usr/bin/curl")))

	// The lab's pod range is in no object, until it is described as kubeadm would.
	if _, stderr := noProxyList(l); !strings.Contains(stderr, "warning: found no pod range") {
		t.Errorf("the missing pod range was passed over:\n%s", stderr)
	}
	l.Kubectl("", "-n", "kube-system", "create", "configmap", "kube-proxy", "--from-literal=config.conf=clusterCIDR: 10.244.0.0/24")
	t.Cleanup(func() { l.Kubectl("", "-n", "kube-system", "delete", "configmap", "kube-proxy") })
	list, origins := noProxyList(l)
	t.Logf("\n%s%s", origins, list)
	const want = "localhost,127.0.0.1,.cluster.local,.svc,10.0.0.1,10.96.0.1,10.96.0.0/16,10.244.0.0/24,10.0.0.2," +
		"metadata.google.internal,100.100.100.200,168.63.129.16,169.254.169.252,169.254.169.254,169.254.170.2,169.254.170.23," +
		"fd00:ec2::23,fd00:ec2::254,fd20:ce::254"
	if list != want {
		t.Errorf("got the list %s, want %s", list, want)
	}

	curl := func(list string, args ...string) (string, error) {
		return client.Exec(append([]string{
			"env", "http_proxy=" + l.Get("SQUID"), "https_proxy=" + l.Get("SQUID"), "no_proxy=" + list,
			"curl", "-fsS", "-m", "10", "--cacert", "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt",
		}, args...)...)
	}
	for url, want := range map[string]string{
		"https://kubernetes.default.svc/readyz":                      "ok",
		"https://10.96.0.1/readyz":                                   "ok",
		"https://10.0.0.1:6443/readyz":                               "ok",
		"http://web." + ns.Name + ".svc:8080/hostname":               server.Name,
		"http://web." + ns.Name + ".svc.cluster.local:8080/hostname": server.Name,
		"http://" + serviceIP + ":8080/hostname":                     server.Name,
		"http://" + server.Status.PodIP + ":8080/hostname":           server.Name,
	} {
		// A new Service takes a moment to get its name and its rules.
		out, err := curl(list, "--retry", "20", "--retry-delay", "1", "--retry-all-errors", url)
		if err != nil || !strings.HasSuffix(strings.TrimSpace(out), want) {
			t.Errorf("%s: got %v\n%s", url, err, out)
		}
		// Squid waits a long time for a name that it cannot find.
		if out, err := curl("", "-v", "-m", "1", url); err == nil || !strings.Contains(out, "proxy.test") {
			t.Errorf("%s with no list: got %v, want a failure at the proxy\n%s", url, err, out)
		}
	}
	if out, err := curl(list, "http://outside.test/"); err != nil {
		t.Errorf("the outside is out of reach: %v\n%s", err, out)
	}
}

// noProxyList runs "kubectl wayout no-proxy", and returns what it printed.
func noProxyList(l lab.Lab) (list, stderr string) {
	l.Helper()
	var notes strings.Builder
	cmd := exec.Command(l.Plugin(), "no-proxy", "--kubeconfig", l.Path("kubeconfig-direct"))
	cmd.Env, cmd.Stderr = []string{}, &notes
	out, err := cmd.Output()
	if err != nil {
		l.Fatalf("no-proxy: %v\n%s", err, &notes)
	}
	return strings.TrimSpace(string(out)), notes.String()
}
