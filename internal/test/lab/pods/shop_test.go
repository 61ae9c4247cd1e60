package pods

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/yaml"

	"github.com/wayout/wayout/internal/test/lab"
)

// everyClient names the clients of testdata/clients and testdata/shop.
var everyClient = []string{
	"curl", "wget", "git", "requests", "httpx", "urllib", "node-fetch", "node-http", "java-urlconnection", "java-httpclient", "go",
}

// The origin answers any GET of these, and has a git repository there.
const (
	outsideHTTPS = "https://outside.test/repo.git"
	outsideHTTP  = "http://outside.test/repo.git"
)

// A shop is a namespace with the Service "web", and the clients that call it. No proxy
// reaches the cluster and no pod the outside, so a call that works took the right route.
type shop struct {
	lab.Lab
	ns      lab.Namespace
	web     lab.Pod
	targets map[string]string // the nine URLs, by what they stand for
}

// shopImage has testdata/shop and BusyBox.
func shopImage(l lab.Lab) string {
	l.Helper()
	return l.Image("shop", func(name string) {
		program := filepath.Join(l.TempDir(), "shop")
		build := exec.Command("go", "build", "-ldflags=-s -w", "-o", program, "./testdata/shop")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if out, err := build.CombinedOutput(); err != nil {
			l.Fatalf("building the shop: %v\n%s", err, out)
		}
		l.BusyboxImage(name, program)
	})
}

// newShop fills a namespace that has not opted in.
func newShop(l lab.Lab, ns lab.Namespace) shop {
	l.Helper()
	s := shop{Lab: l, ns: ns}
	classes := l.TempDir()
	compile := exec.Command("javac", "-J-XX:TieredStopAtLevel=1", "-d", classes, "testdata/clients/Call.java")
	if out, err := compile.CombinedOutput(); err != nil {
		l.Fatalf("javac: %v\n%s", err, out)
	}
	ns.Kubectl("", "create", "configmap", "clients", "--from-file=testdata/clients", "--from-file="+classes)
	// The proxy's CA did not sign this certificate, so it stands for one of a company's own.
	ns.Kubectl("", "create", "secret", "tls", "web", "--cert="+l.Path("conf/keystone.crt"), "--key="+l.Path("conf/keystone.key"))
	ns.Kubectl(webService("web", "")+webService("peers", "None"), "create", "-f-")
	web := s.template(shopImage(l), `
metadata: {labels: {app: web, wayout.dev/inject: disabled}}
spec: {hostname: web-0, subdomain: peers, volumes: [{name: tls, secret: {secretName: web}}]}`,
		`{command: [shop, serve], volumeMounts: [{name: tls, mountPath: /tls}]}`)
	s.web = ns.Start(web)
	s.awaitService("web")
	s.awaitService("web-0.peers")

	at := func(host string) string { return "http://" + host + ":8080/repo.git" }
	s.targets = map[string]string{
		"https": outsideHTTPS, "http": outsideHTTP,
		"API server": "https://10.96.0.1/readyz?git=", // what git adds to this changes nothing
		"web":        at("web"),
		"web.shop":   at("web." + ns.Name),
		".svc":       at("web." + ns.Name + ".svc"),
		"full name":  at("web." + ns.Name + ".svc.cluster.local"),
		"ClusterIP":  at(ns.Kubectl("", "get", "service/web", "-o=jsonpath={.spec.clusterIP}")),
		"pod's IP":   at(s.web.Status.PodIP),
	}
	return s
}

func webService(name, clusterIP string) string {
	return "---\n{apiVersion: v1, kind: Service, metadata: {name: " + name + "}, spec: {clusterIP: '" + clusterIP + "', " +
		"selector: {app: web}, ports: [{name: http, port: 8080}, {name: grpc, port: 9090}]}}\n"
}

// awaitService waits until a new Service has its name and its rules.
func (s shop) awaitService(name string) {
	s.Helper()
	s.await(name, func() bool {
		_, err := s.web.Exec("timeout", "2", "shop", "get", "http://"+name+":8080/")
		return err == nil
	})
}

func (s shop) await(what string, done func() bool) {
	s.Helper()
	condition := func(context.Context) (bool, error) { return done(), nil }
	if err := wait.PollUntilContextTimeout(s.Context(), 300*time.Millisecond, time.Minute, true, condition); err != nil {
		s.Fatalf("waiting for %s: %v", what, err)
	}
}

// in returns the shop for a subtest.
func (s shop) in(t *testing.T) shop {
	s.Lab = lab.Join(t)
	s.ns = s.NamespaceNamed(s.ns.Name)
	return s
}

// together runs subtests at once. They mostly wait for the kubelet, so t.Parallel's limit of one to a core is too low.
func (s shop) together(subtests map[string]func(shop)) {
	var group sync.WaitGroup
	for name, run := range subtests {
		group.Go(func() { s.TB.(*testing.T).Run(name, func(t *testing.T) { run(s.in(t)) }) })
	}
	group.Wait()
}

// template returns [lab.Template] with some YAML laid over the pod, and over its container.
func (s shop) template(image, pod, container string) corev1.PodTemplateSpec {
	s.Helper()
	template := lab.Template(image)
	s.Check(yaml.UnmarshalStrict([]byte(pod), &template))
	s.Check(yaml.UnmarshalStrict([]byte(container), &template.Spec.Containers[0]))
	return template
}

// clients returns a pod with every client. Go and BusyBox are in the container "go", which runs as another user.
func (s shop) clients() corev1.PodTemplateSpec {
	s.Helper()
	template := s.template(s.ClientsImage(), `spec: {volumes: [{name: clients, configMap: {name: clients}}]}`,
		`volumeMounts: [{name: clients, mountPath: /clients}]`)
	other := s.template(shopImage(s.Lab), "", `{name: go, securityContext: {runAsUser: 1234}}`)
	template.Spec.Containers = append(template.Spec.Containers, other.Spec.Containers...)
	return template
}

// deploy makes a Deployment of one pod, and waits for that.
func (s shop) deploy(name string, template corev1.PodTemplateSpec) lab.Pod {
	s.Helper()
	template.Labels["app"] = name
	_, err := s.Admin().AppsV1().Deployments(s.ns.Name).Create(s.Context(), &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template},
	}, metav1.CreateOptions{})
	s.Check(err)
	return s.ns.AwaitDeployment(name)[0]
}

func (s shop) create(object any) {
	s.Helper()
	text, err := json.Marshal(object)
	s.Check(err)
	s.ns.Kubectl(string(text), "create", "-f-")
}

// expectCalls has every client call every target. failing gives, for each target
// that has any, exactly the clients whose calls fail.
func (s shop) expectCalls(pod lab.Pod, targets map[string]string, failing map[string][]string) {
	s.Helper()
	urls := slices.Sorted(maps.Values(targets))
	// A call counts only by its line, so the statuses say nothing more.
	out, _ := pod.Exec(append([]string{"sh", "-c", `sh /clients/all.sh "$@" 2>&1`, "sh"}, urls...)...)
	fromGo, _ := pod.ExecIn("go", append([]string{"shop", "get"}, urls...)...)
	lines := strings.Split(out+fromGo, "\n")
	failed, worked := map[string][]string{}, 0
	for target, url := range targets {
		for _, client := range everyClient {
			if slices.Contains(lines, client+" "+url+" ok") {
				worked++
			} else {
				failed[target] = append(failed[target], client)
			}
		}
	}
	s.Logf("%d of %d calls work", worked, len(targets)*len(everyClient))
	if diff := cmp.Diff(failing, failed, cmpopts.EquateEmpty(), cmpopts.SortSlices(strings.Compare)); diff != "" {
		lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasSuffix(line, " ok") })
		s.Errorf("the calls that fail (-want +got):\n%s\n%s", diff, strings.Join(lines, "\n"))
	}
}

// expect runs a script in a container, and returns its output. It must succeed.
func (s shop) expect(pod lab.Pod, container, script string) string {
	s.Helper()
	out, err := pod.ExecIn(container, "sh", "-ec", script)
	if err != nil {
		s.Errorf("%s: %v\n%s", script, err, out)
	}
	return out
}

// expectCleanAudit checks that audit has no error or warning for some of the namespace's pods.
func (s shop) expectCleanAudit(selector string) {
	s.Helper()
	audit := s.Audit("-n", s.ns.Name, "-l", selector)
	if audit.Status != 0 || slices.ContainsFunc(audit.Findings, func(f lab.AuditFinding) bool { return f.Severity != "info" }) {
		s.Errorf("audit ended with %d: %+v", audit.Status, audit.Findings)
	}
}
