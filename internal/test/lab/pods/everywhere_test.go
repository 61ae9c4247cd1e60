package pods

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wayout/wayout/internal/test/lab"
	"github.com/wayout/wayout/internal/truststore"
	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
)

const (
	clusterCA   = "/run/secrets/kubernetes.io/serviceaccount/ca.crt"
	apiByIP     = "https://$KUBERNETES_SERVICE_HOST/version"
	apiByName   = "https://kubernetes.default.svc/version"
	javaCommand = "java -XX:TieredStopAtLevel=1 -cp /java Get "
)

// outsideClients are commands that are told nothing of a proxy or a CA. Each
// prints "outside.test" if it gets there.
var outsideClients = map[string]string{
	"curl":     `curl -fsS https://outside.test/outside.test`,
	"wget":     `wget -nv -t1 -O- https://outside.test/outside.test`,
	"git":      `git ls-remote https://outside.test/repo.git && echo outside.test`,
	"urllib":   `python3 -c 'import urllib.request as r; print(r.urlopen("https://outside.test/outside.test").read())'`,
	"requests": `python3 -c 'import requests; print(requests.get("https://outside.test/outside.test").json())'`,
	"httpx":    `python3 -c 'import httpx; print(httpx.get("https://outside.test/outside.test").json())'`,
	"node":     `node -e 'fetch("https://outside.test/outside.test").then(r => r.json()).then(console.log)'`,
	"java":     javaCommand + "https://outside.test/outside.test",
}

// A workload is a Deployment of the clients, as an operator would keep it.
type workload struct {
	lab.Lab
	ns        lab.Namespace
	template  corev1.PodTemplateSpec // before injection
	companion *corev1.Secret
	owned     *operand.Client
}

func newWorkload(l lab.Lab) *workload {
	w := &workload{Lab: l, ns: l.Namespace(), template: lab.Template(l.ClientsImage())}
	w.companion = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: w.ns.Name, Name: "clients-proxy"}}
	owned, err := operand.NewClient(l.Kubeconfig("direct"), operand.Owner{Program: "lab"}, operand.ClientOptions{})
	l.Check(err)
	w.owned = owned

	w.ns.Kubectl("", "create", "configmap", "java", "--from-file="+l.CompileGet())
	w.template.Spec.Volumes = []corev1.Volume{{Name: "java", VolumeSource: corev1.VolumeSource{
		ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: "java"}},
	}}}
	w.container().VolumeMounts = []corev1.VolumeMount{{Name: "java", MountPath: "/java"}}
	return w
}

func (w *workload) container() *corev1.Container { return &w.template.Spec.Containers[0] }

// settings returns those for one of the lab's proxies, with one of its CAs.
func (w *workload) settings(via, ca string) proxy.Config {
	return proxy.Config{HTTPProxy: w.Get(via), HTTPSProxy: w.Get(via), NoProxy: ".svc", TrustedCA: []byte(w.Read(ca))}
}

// deploy injects and applies the workload. It returns the pod once that has
// rolled out, and the codes of the omissions.
func (w *workload) deploy(settings proxy.Config, mode operand.CAMode) (pod lab.Pod, omitted []string) {
	w.Helper()
	deployment := &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.ns.Name, Name: "clients"},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: w.template.Labels}, Template: *w.template.DeepCopy(),
		},
	}
	injection, err := operand.Inject(&deployment.Spec.Template, w.companion, w.Router(settings).Load(), operand.InjectOptions{CA: mode})
	w.Check(err)
	w.companion = injection.Secret
	_, err = w.owned.Apply(w.Context(), injection.Secret)
	w.Check(err)
	_, err = w.owned.Apply(w.Context(), deployment)
	w.Check(err)
	for _, omission := range injection.Omissions {
		omitted = append(omitted, string(omission.Code))
	}
	return w.ns.AwaitDeployment("clients")[0], omitted
}

// expectOutside checks that just the named clients fail to reach the outside
// host, and that they give a reason which has cause in it.
func (w *workload) expectOutside(pod lab.Pod, cause string, failing ...string) {
	w.Helper()
	for name, script := range outsideClients {
		out, err := pod.Exec("sh", "-c", script)
		switch fails := slices.Contains(failing, name); {
		case strings.Contains(out, "lab-secret"):
			w.Errorf("%s printed the proxy's password", name)
		case fails && (err == nil || !strings.Contains(strings.ToLower(out), cause)):
			w.Errorf("%s should fail with %q: %v\n%s", name, cause, err, out)
		case !fails && (err != nil || !strings.Contains(out, "outside.test")):
			w.Errorf("%s: %v\n%s", name, err, out)
		}
	}
}

// expectAPIServer checks that clients reach the API server. They trust the
// cluster's CA alone, so that they would refuse Squid's certificate.
func (w *workload) expectAPIServer(pod lab.Pod, url string) {
	w.Helper()
	for _, script := range []string{
		"curl -fsS --cacert " + clusterCA,
		`python3 -c 'import requests, sys; print(requests.get(sys.argv[1], verify="` + clusterCA + `").text)'`,
		`get() { ` + javaCommand + `"$1" ` + clusterCA + `; }; get`,
	} {
		if out, err := pod.Exec("sh", "-c", script+" "+url); err != nil || !strings.Contains(out, "gitVersion") {
			w.Errorf("%s %s: %v\n%s", script, url, err, out)
		}
	}
}

func (w *workload) expectOmitted(got []string, want ...string) {
	w.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		w.Errorf("omissions: %s", diff)
	}
}

func TestEverywhereReachesEveryClient(t *testing.T) {
	for _, tt := range []struct {
		via              string
		omitted, failing []string
	}{
		{via: "SQUID_MIMIC"},
		{via: "SQUID_BUMP", omitted: []string{"login-unsupported"}, failing: []string{"java"}},
	} {
		t.Run(tt.via, func(t *testing.T) {
			w := newWorkload(lab.Join(t))
			pod, omitted := w.deploy(w.settings(tt.via, "bump-ca.crt"), "")
			w.expectOmitted(omitted, tt.omitted...)
			w.expectOutside(pod, "407", tt.failing...)
			w.expectAPIServer(pod, apiByIP)
		})
	}
}

func TestEverywhereFollowsAChangeOfCA(t *testing.T) {
	w := newWorkload(lab.Join(t))
	before, _ := w.deploy(w.settings("SQUID_BUMP_OPEN", "lab-ca.crt"), operand.CAEverywhere)
	w.expectOutside(before, "cert", "curl", "wget", "git", "urllib", "requests", "httpx", "node", "java")

	after, omitted := w.deploy(w.settings("SQUID_BUMP_OPEN", "bump-ca.crt"), operand.CAEverywhere)
	if after.Name == before.Name {
		t.Error("the pod was not replaced")
	}
	w.expectOmitted(omitted)
	w.expectOutside(after, "")
	w.expectAPIServer(after, apiByIP)
	w.expectAPIServer(after, apiByName)

	if again, _ := w.deploy(w.settings("SQUID_BUMP_OPEN", "bump-ca.crt"), operand.CAEverywhere); again.Name != after.Name {
		t.Error("the same settings replaced the pod")
	}

	// No lab server has a public certificate, so Java is asked what it trusts.
	listed, err := after.Exec("keytool", "-list", "-keystore", "/etc/wayout/ca/roots.p12", "-storepass", "")
	w.Check(err)
	for _, root := range truststore.BuiltInRoots() {
		if !strings.Contains(listed, fmt.Sprintf("%x", sha256.Sum256(root.Raw))) {
			t.Errorf("Java does not trust %s", root.Subject)
		}
	}
}

func TestEverywhereKeepsJavaOptions(t *testing.T) {
	w := newWorkload(lab.Join(t))
	w.ns.Kubectl("", "create", "configmap", "options", "--from-literal=JAVA_TOOL_OPTIONS=-Dmine=ours-$(WHO)")
	literal := []corev1.EnvVar{{Name: "WHO", Value: "ours"}, {Name: "JAVA_TOOL_OPTIONS", Value: "-Dmine=$(WHO)-$$(WHO)"}}
	fromConfigMap := []corev1.EnvFromSource{
		{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "options"}}},
	}
	for _, tt := range []struct {
		env     []corev1.EnvVar
		envFrom []corev1.EnvFromSource
		omitted []string
	}{
		{env: literal},
		{envFrom: fromConfigMap},
	} {
		w.container().Env, w.container().EnvFrom = tt.env, tt.envFrom
		pod, omitted := w.deploy(w.settings("SQUID_BUMP_OPEN", "bump-ca.crt"), operand.CAEverywhere)
		w.expectOmitted(omitted, tt.omitted...)
		out, err := pod.Exec("java", "-XshowSettings:properties", "-cp", "/java", "Get", "https://outside.test/")
		if err != nil || !strings.Contains(out, "mine = ours-$(WHO)\n") {
			t.Errorf("%v\n%s", err, out)
		}
	}
}

func TestTheSmallFormNamesTheClientsThatFail(t *testing.T) {
	w := newWorkload(lab.Join(t))
	// Java and Node are given the route here, so that only their trust is tested.
	host, port, _ := strings.Cut(strings.TrimPrefix(w.Get("SQUID_BUMP_OPEN"), "http://"), ":")
	w.container().Env = []corev1.EnvVar{
		{Name: "NODE_USE_ENV_PROXY", Value: "1"},
		{Name: "JAVA_TOOL_OPTIONS", Value: "-Dhttps.proxyHost=" + host + " -Dhttps.proxyPort=" + port},
	}
	pod, omitted := w.deploy(w.settings("SQUID_BUMP_OPEN", "bump-ca.crt"), operand.CAAdd)
	w.expectOmitted(omitted, "trusted-ca-unsupported")
	w.expectOutside(pod, "cert", "curl", "wget", "git", "urllib", "requests", "httpx", "java")
}
