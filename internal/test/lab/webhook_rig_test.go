package lab

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

const (
	hookName      = "wayout-webhook"
	hookNamespace = "wayout-system"
	hookCompanion = "wayout-injected"
	hookHost      = "10.0.0.2" // the client namespace, as the API server reaches it
	hookPassword  = "first-password"
	hookProxy     = "http://lab:" + hookPassword + "@proxy.test:3130"
)

// A hookRig is the shipped installation, but for its pods: there is no node,
// so each replica is a process with the rights of the shipped account.
type hookRig struct {
	Lab
	admin      *kubernetes.Clientset
	kubeconfig string
}

// A hookReplica is one process.
type hookReplica struct {
	rig             hookRig
	cmd             *exec.Cmd
	log             string // a file
	reviews, health string // addresses
}

// installHook installs the webhook with these settings, until the test ends.
func installHook(t testing.TB, settings map[string]string) hookRig {
	l := Join(t)
	quiet := l.Kubeconfig("direct")
	quiet.WarningHandler = rest.NoWarnings{}
	r := hookRig{l, l.Clientset(quiet), filepath.Join(t.TempDir(), "kubeconfig")}
	manifests, err := exec.Command(l.Plugin(), "manifests", "--image=unused").Output()
	l.Check(err)
	// With no controllers, a deleted namespace would never go.
	objects := strings.Join(slices.DeleteFunc(strings.Split(string(manifests), "\n---\n"), func(object string) bool {
		return strings.Contains(object, "\nkind: Namespace\n") || strings.Contains(object, "\nkind: Deployment\n")
	}), "\n---\n")
	l.EnsureNamespace(hookNamespace)
	l.Cleanup(func() {
		l.Kubectl(objects, "delete", "--ignore-not-found", "-f-")
		l.Kubectl("", "-n", hookNamespace, "delete", "--ignore-not-found", "secret", "wayout-proxy", "wayout-webhook-tls")
	})
	l.Kubectl(objects, "apply", "-f-")
	r.setSettings(settings)

	account := l.AsServiceAccount(hookNamespace, hookName)
	l.Check(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"lab": {Server: account.Host, CertificateAuthority: l.Path("cluster-ca.crt")}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"lab": {Token: account.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{"lab": {Cluster: "lab", AuthInfo: "lab"}},
		CurrentContext: "lab",
	}, r.kubeconfig))
	return r
}

// hookSettings are a proxy with a password, and its CA.
func hookSettings(t testing.TB) map[string]string {
	return map[string]string{"httpProxy": hookProxy, "httpsProxy": hookProxy, "ca-bundle.crt": Join(t).Read("bump-ca.crt")}
}

// setSettings replaces the cluster's settings.
func (r hookRig) setSettings(settings map[string]string) {
	r.Helper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "wayout-proxy"}, StringData: settings}
	secrets := r.admin.CoreV1().Secrets(hookNamespace)
	if _, err := secrets.Update(r.Context(), secret, metav1.UpdateOptions{}); err != nil {
		_, err = secrets.Create(r.Context(), secret, metav1.CreateOptions{})
		r.Check(err)
	}
}

func (r hookRig) await(what string, done func() bool) {
	r.Helper()
	condition := func(context.Context) (bool, error) { return done(), nil }
	err := wait.PollUntilContextTimeout(r.Context(), 50*time.Millisecond, time.Minute, true, condition)
	if err != nil {
		r.Fatalf("waiting for %s: %v", what, err)
	}
}

// launch starts a replica, and returns once it listens.
func (r hookRig) launch() hookReplica {
	r.Helper()
	log, err := os.Create(filepath.Join(r.TempDir(), "log"))
	r.Check(err)
	defer log.Close()
	cmd := exec.Command(r.Plugin(), "webhook", "--kubeconfig", r.kubeconfig,
		"--listen", hookHost+":0", "--health-listen", "127.0.0.1:0", "--shutdown-delay=2s", "--relay-image=unused")
	cmd.Stderr, cmd.Env = log, []string{"HOME=" + r.TempDir()}
	r.Check(cmd.Start())
	p := hookReplica{rig: r, cmd: cmd, log: log.Name()}
	r.Cleanup(func() {
		_ = cmd.Process.Kill() // the test may have ended it
		_ = cmd.Wait()
		if strings.Contains(p.readLog(), "-password") {
			r.Error("a password is in the log")
		}
		if r.Failed() {
			r.Log(p.readLog())
		}
	})
	r.await("the replica to listen", func() bool {
		_, line, _ := strings.Cut(p.readLog(), "msg=listening ")
		_, err := fmt.Sscanf(line, "reviews=%s health=%s\n", &p.reviews, &p.health)
		return err == nil
	})
	return p
}

// start starts a replica, and returns once it is ready.
func (r hookRig) start() hookReplica {
	r.Helper()
	p := r.launch()
	r.await("the replica to be ready", p.ready)
	return p
}

// register sends the API server's reviews to a replica. The Service's name
// stays, since the certificate is for that.
func (p hookReplica) register() {
	r := p.rig
	r.Helper()
	_, port, err := net.SplitHostPort(p.reviews)
	r.Check(err)
	external := `{"spec": {"type": "ExternalName", "externalName": "` + hookHost + `"}}`
	r.Kubectl("", "-n", hookNamespace, "patch", "service", hookName, "-p", external)
	r.Kubectl("", "patch", "mutatingwebhookconfiguration", hookName, "--type=json", "-p",
		`[{"op": "replace", "path": "/webhooks/0/clientConfig/service/port", "value": `+port+`}]`)
	namespace := r.namespace(true)
	r.await("the API server to call the replica", func() bool {
		_, err := r.admin.CoreV1().Pods(namespace).Create(r.Context(), hookPod(), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err == nil && !strings.Contains(p.get("/metrics"), "duration_seconds_count 0\n")
	})
}

func (p hookReplica) readLog() string {
	text, err := os.ReadFile(p.log)
	p.rig.Check(err)
	return string(text)
}

func (p hookReplica) get(path string) string {
	response, err := http.Get("http://" + p.health + path)
	p.rig.Check(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	p.rig.Check(err)
	return string(text)
}

func (p hookReplica) ready() bool { return p.get("/readyz") == "ok\n" }

func (p hookReplica) signal(s syscall.Signal) { p.rig.Check(p.cmd.Process.Signal(s)) }

// heap returns the process's resident memory, apart from its files, in KiB.
func (p hookReplica) heap() int {
	status, err := os.ReadFile("/proc/" + strconv.Itoa(p.cmd.Process.Pid) + "/status")
	p.rig.Check(err)
	_, rest, _ := strings.Cut(string(status), "RssAnon:")
	var size int
	_, err = fmt.Sscan(rest, &size)
	p.rig.Check(err)
	return size
}

// client trusts what the API server trusts.
func (r hookRig) client() *http.Client {
	config, err := r.admin.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(r.Context(), hookName, metav1.GetOptions{})
	r.Check(err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(config.Webhooks[0].ClientConfig.CABundle)
	client := &http.Client{Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: hookName + "." + hookNamespace + ".svc"},
	}}
	r.Cleanup(client.CloseIdleConnections)
	return client
}

// review asks this very replica about a new pod.
func (p hookReplica) review(client *http.Client, namespace string) (*admissionv1.AdmissionResponse, error) {
	return p.reviewObject(client, namespace, runtime.RawExtension{Object: hookPod()})
}

func (p hookReplica) reviewObject(client *http.Client, namespace string, pod runtime.RawExtension) (*admissionv1.AdmissionResponse, error) {
	body, err := json.Marshal(admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: "admission.k8s.io/v1", Kind: "AdmissionReview"},
		Request: &admissionv1.AdmissionRequest{
			UID: "1", Operation: admissionv1.Create, Kind: metav1.GroupVersionKind{Version: "v1", Kind: "Pod"},
			Namespace: namespace, Object: pod,
		},
	})
	if err != nil {
		return nil, err
	}
	response, err := client.Post("https://"+p.reviews+"/mutate", "application/json", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(response.Body).Decode(&review); err != nil {
		return nil, err
	}
	if !review.Response.Allowed {
		return nil, fmt.Errorf("refused: %s", review.Response.Result.Message)
	}
	return review.Response, nil
}

// namespace makes a namespace for the rest of the test.
func (r hookRig) namespace(optedIn bool) string {
	r.Helper()
	name := r.createNamespace(metav1.ObjectMeta{GenerateName: "hook-"}, optedIn)
	r.Cleanup(func() { r.deleteNamespace(name) })
	return name
}

func (r hookRig) createNamespace(meta metav1.ObjectMeta, optedIn bool) string {
	r.Helper()
	if optedIn {
		meta.Labels = map[string]string{"wayout.dev/inject": "enabled"}
	}
	made, err := r.admin.CoreV1().Namespaces().Create(r.Context(), &corev1.Namespace{ObjectMeta: meta}, metav1.CreateOptions{})
	r.Check(err)
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	_, err = r.admin.CoreV1().ServiceAccounts(made.Name).Create(r.Context(), account, metav1.CreateOptions{})
	r.Check(err)
	return made.Name
}

// deleteNamespace does the work of the namespace controller.
func (r hookRig) deleteNamespace(name string) {
	r.Helper()
	ctx, core := context.Background(), r.admin.CoreV1()
	r.Check(core.Pods(name).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	r.Check(core.Namespaces().Delete(ctx, name, metav1.DeleteOptions{}))
	r.Check(core.Secrets(name).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	r.Check(core.ServiceAccounts(name).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	_, err := core.Namespaces().Finalize(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.UpdateOptions{})
	r.Check(err)
}

func (r hookRig) create(namespace string, pod *corev1.Pod) *corev1.Pod {
	r.Helper()
	made, err := r.admin.CoreV1().Pods(namespace).Create(r.Context(), pod, metav1.CreateOptions{})
	r.Check(err)
	return made
}

func (r hookRig) companion(namespace string) *corev1.Secret {
	r.Helper()
	secret, err := r.admin.CoreV1().Secrets(namespace).Get(r.Context(), hookCompanion, metav1.GetOptions{})
	r.Check(err)
	return secret
}

func hookPod() *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "app-"},
		Spec: corev1.PodSpec{
			InitContainers: []corev1.Container{{Name: "init", Image: "app"}},
			Containers:     []corev1.Container{{Name: "app", Image: "app"}},
		},
	}
}

// hookPlainPod takes variables alone.
func hookPlainPod() *corev1.Pod {
	pod := hookPod()
	pod.Labels = map[string]string{"wayout.dev/relay": "disabled"}
	return pod
}
