package lab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

const (
	auditReplicas   = 10
	auditNamespaces = 10
)

// plantWorkloads makes Deployments with this many pods in all, until the test
// ends. Each has a ReplicaSet, a ConfigMap and a Secret of its own, and uses the
// cluster's proxy without its CA, so that every check runs and every owner is needed.
func plantWorkloads(l Lab, pods int) {
	admin := l.Admin()
	l.EnsureNamespace("wayout-system")
	l.Kubectl("", "-n=wayout-system", "create", "secret", "generic", "wayout-proxy",
		"--from-literal=httpsProxy="+l.Get("SQUID_BUMP"), "--from-file=ca-bundle.crt="+l.Path("bump-ca.crt"))
	l.Cleanup(func() { l.Kubectl("", "-n=wayout-system", "delete", "secret/wayout-proxy") })
	for i := range auditNamespaces {
		namespace := fmt.Sprint("audit-", i)
		l.EnsureNamespace(namespace)
		l.Kubectl(`{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}`, "-n", namespace, "apply", "-f-")
		// With no controllers, a deleted namespace would never go.
		l.Cleanup(func() {
			for _, list := range []string{
				"api/v1/%s/pods", "api/v1/%s/configmaps", "api/v1/%s/secrets", "apis/apps/v1/%s/replicasets", "apis/apps/v1/%s/deployments",
			} {
				l.Check(admin.RESTClient().Delete().AbsPath(fmt.Sprintf(list, "namespaces/"+namespace)).Do(context.Background()).Error())
			}
		})
	}
	var group errgroup.Group
	group.SetLimit(8)
	via := l.Get("SQUID_BUMP")
	for i := range pods / auditReplicas {
		group.Go(func() error {
			return plantWorkload(l, metav1.ObjectMeta{Namespace: fmt.Sprint("audit-", i%auditNamespaces), Name: fmt.Sprint("app-", i)}, via)
		})
	}
	l.Check(group.Wait())
}

func plantWorkload(l Lab, meta metav1.ObjectMeta, via string) error {
	ctx, admin, create := l.Context(), l.Admin(), metav1.CreateOptions{}
	core, apps := admin.CoreV1(), admin.AppsV1()
	list := map[string]string{"NO_PROXY": ".svc,.cluster.local,10.96.0.0/16,10.96.0.1," + meta.Name + ".corp.test"}
	if _, err := core.ConfigMaps(meta.Namespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: meta, Data: list}, create); err != nil {
		return err
	}
	secret := &corev1.Secret{ObjectMeta: meta, StringData: map[string]string{"HTTPS_PROXY": via}}
	if _, err := core.Secrets(meta.Namespace).Create(ctx, secret, create); err != nil {
		return err
	}
	template, own := Template(Busybox), corev1.LocalObjectReference{Name: meta.Name}
	template.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{
		{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: own}},
		{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: own}},
	}
	selector, replicas := &metav1.LabelSelector{MatchLabels: template.Labels}, ptr.To[int32](auditReplicas)
	deployment, err := apps.Deployments(meta.Namespace).Create(ctx,
		&appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
			Replicas: replicas, Selector: selector, Template: template,
		}}, create)
	if err != nil {
		return err
	}
	meta.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(deployment, appsv1.SchemeGroupVersion.WithKind("Deployment"))}
	set, err := apps.ReplicaSets(meta.Namespace).Create(ctx,
		&appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{
			Replicas: replicas, Selector: selector, Template: template,
		}}, create)
	if err != nil {
		return err
	}
	meta.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
	meta.Labels = template.Labels
	for i := range auditReplicas {
		meta.Name = fmt.Sprint(set.Name, "-", i)
		if _, err := core.Pods(meta.Namespace).Create(ctx, &corev1.Pod{ObjectMeta: meta, Spec: template.Spec}, create); err != nil {
			return err
		}
	}
	return nil
}

// checkAuditRequests audits the planted pods, and checks that they came by pages
// and that no object of theirs was asked for twice.
func checkAuditRequests(l Lab, pods int) {
	audit := l.Audit("-A", "-l", "app=main")
	found := 0
	for _, f := range audit.Findings {
		if strings.HasPrefix(f.Namespace, "audit-") && f.Kind == "Deployment" && f.Code == "ca-missing" {
			found++
		}
	}
	pages, objects := 0, map[string]int{}
	for _, r := range audit.Requests {
		switch {
		case strings.HasPrefix(r.RequestURI, "/api/v1/pods"):
			pages++
			if !strings.Contains(r.RequestURI, "limit=500") {
				l.Errorf("%s asks for all pods at once", r.RequestURI)
			}
		case strings.Contains(r.RequestURI, "/namespaces/audit-"), strings.HasPrefix(r.RequestURI, "/apis/apps/"):
			objects[r.RequestURI]++
		}
	}
	for uri, count := range objects {
		if count > 1 {
			l.Errorf("%s was asked for %d times", uri, count)
		}
	}
	// Each workload has two objects, and each namespace is asked for a Service named kubernetes.
	workloads := pods / auditReplicas
	const ownerRequests = 3 // discovery, ReplicaSets and Deployments
	if found != workloads || pages < (pods+499)/500 || len(objects) != 2*workloads+ownerRequests+auditNamespaces {
		l.Errorf("%d pods of %d workloads gave %d findings, from %d pages and %d other requests",
			pods, workloads, found, pages, len(objects))
	}
	l.Logf("%d requests, of which %d for pods", len(audit.Requests), pages)
}

func TestAuditListsByPagesAndAsksForEachObjectOnce(t *testing.T) {
	l := Join(t)
	plantWorkloads(l, 520)
	checkAuditRequests(l, 520)
}

// podWithoutRelay gets variables alone, so a new password leaves it stale.
func podWithoutRelay() *corev1.Pod {
	pod := hookPod()
	metav1.SetMetaDataLabel(&pod.ObjectMeta, "wayout.dev/relay", "disabled")
	return pod
}

func TestAuditListsTheWebhooksStalePods(t *testing.T) {
	settings := hookSettings(t)
	r := installHook(t, settings)
	r.start().register()
	namespace := r.namespace(true)
	old := r.create(namespace, podWithoutRelay())
	if found := r.Audit("-n", namespace).Findings; len(found) > 0 {
		t.Errorf("a pod that was just injected has %+v", found)
	}

	settings["httpsProxy"] = strings.Replace(hookProxy, hookPassword, "second-password", 1)
	r.setSettings(settings)
	r.await("the companion to follow", func() bool { return string(r.companion(namespace).Data["https_proxy"]) == settings["httpsProxy"] })
	r.create(namespace, podWithoutRelay())
	found := r.Audit("-n", namespace).Findings
	if len(found) != 1 || found[0].Code != "proxy-stale" || found[0].Name != old.Name {
		t.Errorf("only %s is stale, but the findings are %+v", old.Name, found)
	}
}

func TestAuditFollowsARunningContainersPassword(t *testing.T) {
	settings := hookSettings(t)
	r := installHook(t, settings)
	r.start().register()
	namespace := r.namespace(true)
	pod, pods := r.create(namespace, podWithoutRelay()), r.Admin().CoreV1().Pods(namespace)
	// This lab has no kubelet, so the test reports each start.
	start := func(at time.Time, restarts int32) {
		running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(at)}}
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: pod.Spec.Containers[0].Name, State: running, RestartCount: restarts}}
		var err error
		pod, err = pods.UpdateStatus(r.Context(), pod, metav1.UpdateOptions{})
		r.Check(err)
	}
	expect := func(when, want string, args ...string) {
		t.Helper()
		var got []string
		found := r.Audit(append(args, "-n", namespace)...).Findings
		for _, f := range found {
			if f.Kind != "Cluster" {
				got = append(got, f.Severity+" "+f.Code)
			}
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s: want %q, got %+v", when, want, found)
		}
	}
	start(time.Now().Add(-time.Hour), 0)
	settings["httpsProxy"] = strings.Replace(hookProxy, hookPassword, "second-password", 1)
	r.setSettings(settings)
	r.await("the companion to follow", func() bool { return string(r.companion(namespace).Data["https_proxy"]) == settings["httpsProxy"] })
	expect("after the change", "error proxy-stale")
	expect("in a preview", "info would-change", "--preview")
	start(time.Now(), 1)
	expect("after a restart", "")
	r.Kubectl("", "label", "namespace", namespace, "wayout.dev/inject-")
	expect("after opting out", "warning password-left")
}

// BenchmarkAudit runs audit and kubectl get by turns, over 5,000 pods. Its
// ratios are audit's time and peak memory over kubectl's.
func BenchmarkAudit(b *testing.B) {
	l := Join(b)
	plantWorkloads(l, 5000)
	checkAuditRequests(l, 5000)
	var audit, get cost
	for b.Loop() {
		audit.add(l, l.Plugin(), "audit", "-A", "-o=json")
		get.add(l, l.Get("KUBECTL"), "get", "pods", "-A", "-o=json")
	}
	b.ReportMetric(audit.seconds/float64(b.N), "audit-s/op")
	b.ReportMetric(get.seconds/float64(b.N), "kubectl-s/op")
	b.ReportMetric(audit.seconds/get.seconds, "time-ratio")
	b.ReportMetric(audit.peakMiB, "audit-MiB")
	b.ReportMetric(get.peakMiB, "kubectl-MiB")
	b.ReportMetric(audit.peakMiB/get.peakMiB, "memory-ratio")
}

// A cost is what some runs of a command took.
type cost struct {
	seconds float64
	peakMiB float64
}

// measure runs a command, and prints the seconds and the peak KiB that it took.
// Linux counts a parent's memory in its child's peak, so the parent has to be
// smaller than this process.
const measure = `import resource, subprocess, sys, time
start = time.monotonic()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.monotonic() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)`

// add runs a command once.
func (c *cost) add(l Lab, command ...string) {
	cmd := exec.Command("/usr/bin/python3", append([]string{"-c", measure}, command...)...)
	cmd.Env = []string{"KUBECONFIG=" + l.Path("kubeconfig-direct"), "KUBECACHEDIR=" + l.Path("kubectl-cache")}
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	l.Check(err)
	var seconds, kib float64
	_, err = fmt.Sscan(string(out), &seconds, &kib)
	l.Check(err)
	c.seconds += seconds
	c.peakMiB = max(c.peakMiB, kib/1024)
}
