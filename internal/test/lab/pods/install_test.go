package pods

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/internal/test/lab"
)

const (
	systemNamespace = "wayout-system"
	webhookObject   = "wayout-webhook"
	webhookConfig   = "mutatingwebhookconfiguration/" + webhookObject
)

// An installation is the webhook as an administrator installs it. The shell's
// namespace opts in, and other does not.
type installation struct {
	injectShell
	other     string
	manifests string // the command that prints them
	client    *kubernetes.Clientset
}

// newInstallation installs nothing yet. The test starts and ends with no webhook in the cluster.
func newInstallation(l lab.Lab) installation {
	config := l.Kubeconfig("direct")
	config.WarningHandler = rest.NoWarnings{} // each pod is told that Java cannot log in
	in := installation{*newInjectShell(l), l.Namespace().Name, "kubectl wayout manifests --image " + l.WayoutImage(), l.Clientset(config)}
	in.remove()
	l.Cleanup(func() {
		if l.Failed() {
			l.Log(in.try("kubectl -n wayout-system get pods,events; " +
				"kubectl -n wayout-system logs -l app.kubernetes.io/name --prefix --tail=40"))
		}
		in.remove()
	})
	return in
}

// TestInstalledWebhook installs once, so each step builds on those before it.
func TestInstalledWebhook(t *testing.T) {
	l := lab.Join(t)
	in := newInstallation(l)
	oldNamespace := startOldPod(l)
	for i, step := range []struct {
		name string
		run  func(installation)
	}{
		{"a few commands mend an unchanged Deployment", installation.install},
		{"every call works", func(in installation) { in.everyCall(oldNamespace) }},
		{"other pods are untouched", installation.leaveOthers},
		{"applying again changes nothing", installation.applyAgain},
		{"neither pruning nor a saved file deletes the Secret", installation.refuseDeletion},
		{"settings are followed live", installation.followSettings},
		{"renewing the certificate fails no creation", installation.renew},
		{"deleting either replica fails no creation", installation.deleteReplicas},
		{"killing either replica loses no pod", installation.killReplicas},
		{"with no replica only opted-in pods wait", installation.loseBothReplicas},
		{"uninstalling keeps the Secret and breaks no running pod", installation.uninstall},
	} {
		passed := t.Run(step.name, func(t *testing.T) {
			in := in
			in.Lab = lab.Join(t)
			in.ns = in.NamespaceNamed(in.ns.Name)
			step.run(in)
		})
		if !passed && i == 0 {
			return
		}
	}
}

// remove leaves no trace of an installation, or of its settings.
func (in installation) remove() {
	in.Helper()
	in.run(in.manifests + " | kubectl delete --ignore-not-found -f -\nkubectl delete namespace wayout-system --ignore-not-found")
}

// relayList returns the list that the namespace's relays follow.
func (in installation) relayList() []string {
	in.Helper()
	secret, err := in.client.CoreV1().Secrets(in.ns.Name).Get(in.Context(), "wayout-injected", metav1.GetOptions{})
	in.Check(err)
	var settings struct{ NoProxy string }
	in.Check(json.Unmarshal(secret.Data["relay.json"], &settings))
	return strings.Split(settings.NoProxy, ",")
}

func (in installation) install() {
	out := in.run(in.manifests + ` | kubectl apply -f -
kubectl -n wayout-system create secret generic wayout-proxy \
  --from-literal=httpProxy=$HTTPS_PROXY --from-literal=httpsProxy=$HTTPS_PROXY --from-file=ca-bundle.crt=$CA
kubectl -n wayout-system rollout status deployment/wayout-webhook --timeout=3m
kubectl label namespace $NS wayout.dev/inject=enabled`)
	if strings.Contains(out, "Warning") {
		in.Errorf("kubectl warned:\n%s", out)
	}
	in.ns.Kubectl(in.deployment("curl", 1), "apply", "-f-")
	in.expectRoutes(in.ns.AwaitDeployment("curl")[0])
	// The Secret has no list, and no object of the lab's names the pod range.
	for _, entry := range []string{"10.96.0.0/16", "10.244.0.0/24"} {
		if list := in.relayList(); !slices.Contains(list, entry) {
			in.Errorf("the relay's list lacks %s: %v", entry, list)
		}
	}
	logs := in.Kubectl("", "-n", systemNamespace, "logs", "-l", "app.kubernetes.io/name", "--tail=-1")
	if strings.Contains(logs, "forbidden") {
		in.Errorf("the roles lack something:\n%s", logs)
	}
}

// expectRoutes checks that curl, told nothing, reaches the outside through its relay and the
// intercepting Squid. Squid refuses the API server, so reaching that is direct.
func (in installation) expectRoutes(pod lab.Pod) {
	in.Helper()
	out, err := pod.Exec("sh", "-c", outsideClients["curl"]+" -w 'proxy port %{remote_port}'")
	if err != nil || !strings.Contains(out, "outside.test") || !strings.Contains(out, "proxy port 28128") {
		in.Errorf("the outside: %v\n%s", err, out)
	}
	for _, url := range []string{apiByIP, apiByName} {
		out, err := pod.Exec("sh", "-c", "curl -fsS --cacert "+clusterCA+" "+url)
		if err != nil || !strings.Contains(out, "gitVersion") {
			in.Errorf("%s: %v\n%s", url, err, out)
		}
	}
}

// gatedPod returns a pod that is never scheduled, and so costs nothing to make.
func gatedPod(namespace string, labels map[string]string) *corev1.Pod {
	spec := lab.Template(lab.Busybox).Spec
	spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "wayout.dev/test"}}
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "gated-", Labels: labels}, Spec: spec}
}

// admit returns a pod as the API server would store it.
func (in installation) admit(pod *corev1.Pod) (*corev1.Pod, error) {
	return in.client.CoreV1().Pods(pod.Namespace).Create(in.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
}

func hasProxyAndCA(pod *corev1.Pod) bool {
	has := func(name string) bool {
		return slices.ContainsFunc(pod.Spec.Containers[0].Env, func(v corev1.EnvVar) bool { return v.Name == name })
	}
	return has("HTTPS_PROXY") && has("NO_PROXY") && has("SSL_CERT_DIR")
}

func (in installation) await(what string, done func() bool) {
	in.Helper()
	condition := func(context.Context) (bool, error) { return done(), nil }
	err := wait.PollUntilContextTimeout(in.Context(), 200*time.Millisecond, time.Minute, true, condition)
	if err != nil {
		in.Fatalf("waiting for %s: %v", what, err)
	}
}

func (in installation) awaitInjection() {
	in.Helper()
	in.await("a pod to be injected", func() bool {
		pod, err := in.admit(gatedPod(in.ns.Name, nil))
		return err == nil && hasProxyAndCA(pod)
	})
}

func (in installation) leaveOthers() {
	in.Kubectl("", "label", "namespace", systemNamespace, "wayout.dev/inject=enabled") // by mistake
	for name, pod := range map[string]*corev1.Pod{
		"that opted out":       gatedPod(in.ns.Name, map[string]string{"wayout.dev/inject": "disabled"}),
		"in another namespace": gatedPod(in.other, nil),
		"in wayout-system":     gatedPod(systemNamespace, nil),
	} {
		got, err := in.client.CoreV1().Pods(pod.Namespace).Create(in.Context(), pod, metav1.CreateOptions{})
		in.Check(err)
		// The one volume is the service account's.
		if len(got.Annotations) > 0 || len(got.Spec.Containers[0].Env) > 0 || len(got.Spec.Volumes) != 1 {
			in.Errorf("a pod %s was changed: %v", name, got)
		}
	}
	if secrets := in.Kubectl("", "-n", in.other, "get", "secrets", "-o=name"); secrets != "" {
		in.Errorf("another namespace has %s", secrets)
	}
}

func (in installation) replicas() []lab.Pod {
	in.Helper()
	return in.NamespaceNamed(systemNamespace).AwaitDeployment(webhookObject)
}

// containers returns text that changes if any pod is replaced or restarted.
func (in installation) containers() string {
	in.Helper()
	return in.run(`for ns in wayout-system $NS; do ` +
		`kubectl -n $ns get pods -o 'jsonpath={.items[*].status.containerStatuses[*].containerID}'; done`)
}

func (in installation) applyAgain() {
	state := func() string {
		return in.containers() + in.run("kubectl get "+webhookConfig+" deployment/wayout-webhook -n wayout-system "+
			"-o 'jsonpath={.items[*].webhooks}{.items[*].spec}'")
	}
	before := state()
	for _, apply := range []string{"apply", "apply --server-side"} {
		in.run(in.manifests + " | kubectl " + apply + " -f -")
		if after := state(); after != before {
			in.Errorf("%s changed the containers or their objects from\n%s\nto\n%s", apply, before, after)
		}
	}
	in.Kubectl("", "delete", webhookConfig)
	in.run(in.manifests + " | kubectl apply --server-side -f -")
	in.awaitInjection()
}

// The webhook refuses what reaches the namespace.
func (in installation) refuseDeletion() {
	for _, script := range []string{
		in.manifests + " | kubectl apply --prune -l app.kubernetes.io/name=wayout-webhook --prune-allowlist=core/v1/Namespace -f -",
		in.manifests + " > saved.yaml; kubectl delete --dry-run=server -f saved.yaml",
	} {
		if out, err := in.try(script); err == nil || !strings.Contains(out, "is kept, for your Secret wayout-proxy") {
			in.Errorf("%s: %v\n%s", script, err, out)
		}
	}
	in.run("kubectl -n wayout-system get secret wayout-proxy")
}

func (in installation) followSettings() {
	before := in.containers()
	in.Kubectl("", "-n", systemNamespace, "patch", "secret/wayout-proxy", "-p", `{"stringData": {"noProxy": ".added.example"}}`)
	in.await("the relays to get the new list", func() bool { return slices.Contains(in.relayList(), ".added.example") })
	in.await("a new pod without a relay to get it", func() bool {
		pod, err := in.admit(gatedPod(in.ns.Name, map[string]string{"wayout.dev/relay": "disabled"}))
		in.Check(err)
		return slices.ContainsFunc(pod.Spec.Containers[0].Env, func(v corev1.EnvVar) bool {
			return v.Name == "NO_PROXY" && strings.Contains(v.Value, ".added.example")
		})
	})
	if in.containers() != before {
		in.Error("a container was restarted")
	}
}

// createDuring creates pods for as long as disrupt runs, and at least 200. As a
// controller does, it tries again when the API server could not call the webhook.
// It checks that each pod is stored with the proxy, and returns those failures.
func (in installation) createDuring(disrupt func()) (failures []error) {
	in.Helper()
	pods := in.client.CoreV1().Pods(in.ns.Name)
	var created atomic.Int64
	var disrupted atomic.Bool
	var creator sync.WaitGroup
	creator.Go(func() {
		pace := time.Tick(50 * time.Millisecond)
		for (created.Load() < 200 || !disrupted.Load()) && len(failures) < 500 {
			<-pace
			_, err := pods.Create(in.Context(), gatedPod(in.ns.Name, map[string]string{"batch": "yes"}), metav1.CreateOptions{})
			switch {
			case err == nil:
				created.Add(1)
			case apierrors.IsInternalError(err):
				failures = append(failures, err)
			default:
				in.Errorf("creating a pod: %v", err)
				return
			}
		}
	})
	func() {
		defer creator.Wait()
		defer disrupted.Store(true)
		in.await("the first pods", func() bool { return created.Load() >= 10 })
		disrupt()
	}()

	batch := metav1.ListOptions{LabelSelector: "batch"}
	stored, err := pods.List(in.Context(), batch)
	in.Check(err)
	injected := 0
	for _, pod := range stored.Items {
		if hasProxyAndCA(&pod) {
			injected++
		}
	}
	in.Logf("%d pods created, %d stored, %d with the proxy; %d tries failed", created.Load(), len(stored.Items), injected, len(failures))
	if injected < 200 || injected != len(stored.Items) || injected != int(created.Load()) {
		in.Error("a pod was lost, or lacks the proxy")
	}
	in.Check(pods.DeleteCollection(in.Context(), metav1.DeleteOptions{}, batch))
	return failures
}

func (in installation) expectNoFailure(failures []error) {
	in.Helper()
	if len(failures) > 0 {
		in.Errorf("%d creations failed, the first with: %v", len(failures), failures[0])
	}
}

// servesFromCA reports whether a replica's certificate is from that CA.
func servesFromCA(replica lab.Pod, ca []byte) bool {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	config := &tls.Config{RootCAs: roots, ServerName: "wayout-webhook.wayout-system.svc"}
	conn, err := tls.Dial("tcp", net.JoinHostPort(replica.Status.PodIP, "9443"), config)
	if err != nil {
		return false
	}
	conn.Close()
	return true
}

func (in installation) renew() {
	replicas := in.replicas()
	in.expectNoFailure(in.createDuring(func() {
		in.run("kubectl -n wayout-system delete secret wayout-webhook-tls")
		var ca []byte
		in.await("both replicas to serve the new certificate", func() bool {
			secret, err := in.client.CoreV1().Secrets(systemNamespace).Get(in.Context(), "wayout-webhook-tls", metav1.GetOptions{})
			if err != nil {
				return false
			}
			ca = secret.Data["ca.crt"]
			return servesFromCA(replicas[0], ca) && servesFromCA(replicas[1], ca)
		})
		// A replica would drop the old CA in five minutes. Doing so now makes the
		// API server connect again, and so meet the new certificate.
		patch := fmt.Sprintf(`[{"op": "replace", "path": "/webhooks/0/clientConfig/caBundle", "value": %q}]`,
			base64.StdEncoding.EncodeToString(ca))
		in.Kubectl("", "patch", webhookConfig, "--type=json", "-p", patch)
		for range 20 {
			_, err := in.admit(gatedPod(in.ns.Name, nil))
			in.Check(err)
		}
	}))
}

// The API server keeps its connection to one replica. Ending each in turn
// therefore ends the one in use at least once.
func (in installation) deleteReplicas() {
	in.expectNoFailure(in.createDuring(func() {
		for _, replica := range in.replicas() {
			in.Kubectl("", "-n", systemNamespace, "delete", "pod", replica.Name)
			in.replicas()
		}
	}))
}

// An API server does not retry a webhook. So SIGKILL fails the review in flight,
// and those that are sent to the dead replica before its Service drops it.
func (in installation) killReplicas() {
	failures := in.createDuring(func() {
		for _, replica := range in.replicas() {
			replica.Kill()
		}
	})
	for _, err := range failures {
		if !strings.Contains(err.Error(), `failed calling webhook "inject.wayout.dev"`) {
			in.Errorf("an unexpected failure: %v", err)
		}
	}
}

// A cordon holds both replicas down. Their replacements must be created with no
// webhook to ask, although wayout-system has the label by now. So must those of the network and DNS.
func (in installation) loseBothReplicas() {
	in.Kubectl("", "label", "namespace", "kube-system", "wayout.dev/inject=enabled")
	in.Cleanup(func() {
		in.run("kubectl label namespace kube-system wayout.dev/inject-\n" +
			"kubectl -n kube-system delete secret wayout-injected --ignore-not-found")
	})
	critical := gatedPod(in.ns.Name, nil)
	critical.Spec.PriorityClassName = "system-node-critical"
	system := []*corev1.Pod{gatedPod("kube-system", nil), critical}
	for _, pod := range system {
		in.await("a system pod to be injected", func() bool {
			admitted, err := in.admit(pod)
			return err == nil && hasProxyAndCA(admitted)
		})
	}

	node := in.replicas()[0].Spec.NodeName
	in.Kubectl("", "cordon", node)
	in.Cleanup(func() { in.Kubectl("", "uncordon", node) })
	in.Kubectl("", "-n", systemNamespace, "delete", "pods", "--all", "--now")
	if _, err := in.admit(gatedPod(in.ns.Name, nil)); !apierrors.IsInternalError(err) {
		in.Errorf("an opted-in pod got %v, want a failure to call the webhook", err)
	}
	for _, pod := range append(system, gatedPod(in.other, nil), gatedPod(in.ns.Name, map[string]string{"wayout.dev/inject": "disabled"})) {
		_, err := in.admit(pod)
		in.Check(err)
	}
	in.ns.Kubectl("", "annotate", "pods", "--all", "updates=are-not-reviewed")

	in.Kubectl("", "uncordon", node)
	in.replicas()
	in.awaitInjection()
}

func (in installation) uninstall() {
	pod := in.ns.AwaitDeployment("curl")[0]
	in.run(in.manifests + " | kubectl delete -f -")
	if phase := in.run("kubectl get namespace wayout-system -o 'jsonpath={.status.phase}'"); phase != "Active" {
		in.Errorf("the namespace is %s", phase)
	}
	in.run("kubectl -n wayout-system get secret wayout-proxy")
	in.expectRoutes(pod)
	pod.Kill()
	in.expectRoutes(pod)
	later, err := in.admit(gatedPod(in.ns.Name, nil))
	in.Check(err)
	if hasProxyAndCA(later) {
		in.Error("pods are still injected")
	}
}
