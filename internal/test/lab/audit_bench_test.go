package lab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// BenchmarkAuditOwnLists audits 5,000 pods that share nothing, since each has its own list
// of 100 entries. Its ratio is the CPU time over that of the release 619eda9.
func BenchmarkAuditOwnLists(b *testing.B) {
	const namespace, pods = "audit-lists", 5000
	l := Join(b)
	plugin, released := l.Plugin(), releasedPlugin(l)
	plantOwnLists(l, namespace, pods)
	audit := func(plugin string) time.Duration {
		cmd := exec.Command(plugin, "audit", "-n", namespace, "-o=json")
		cmd.Env = []string{"KUBECONFIG=" + l.Path("kubeconfig-direct"), "KUBECACHEDIR=" + l.Path("kubectl-cache")}
		out, err := cmd.Output()
		if found := strings.Count(string(out), `"api-server-proxied"`); found != pods/2 {
			b.Fatalf("%s found %d pods that miss the API server, and not %d: %v", plugin, found, pods/2, err)
		}
		return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	var now, before time.Duration
	for b.Loop() {
		now += audit(plugin)
		before += audit(released)
	}
	b.ReportMetric(now.Seconds()/float64(b.N), "cpu-s/op")
	b.ReportMetric(before.Seconds()/float64(b.N), "released-cpu-s/op")
	b.ReportMetric(now.Seconds()/before.Seconds(), "cpu-ratio")
}

// releasedPlugin builds kubectl-wayout as it was at 619eda9.
func releasedPlugin(l Lab) string {
	dir := l.TempDir()
	const script = `git -C "$1" archive 619eda9 | tar -x && CGO_ENABLED=0 go build -trimpath ./cmd/kubectl-wayout`
	build := exec.Command("sh", "-c", script, "sh", Root())
	build.Dir, build.Stderr = dir, os.Stderr
	l.Check(build.Run())
	return filepath.Join(dir, "kubectl-wayout")
}

// plantOwnLists makes pods that are never scheduled, until the test ends. Every other one's list covers the cluster.
func plantOwnLists(l Lab, namespace string, pods int) {
	l.EnsureNamespace(namespace)
	l.Kubectl(`{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}`, "-n", namespace, "apply", "-f-")
	api := l.Admin().CoreV1().Pods(namespace)
	l.Cleanup(func() {
		l.Check(api.DeleteCollection(context.Background(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	})
	forms := []string{"host%d.team%d.test", ".zone%d.team%d.test", "172.16.%d.%d", "10.1%02d.%d.0/24", "app%d-%d.corp.test:8443"}
	var group errgroup.Group
	group.SetLimit(4)
	for i := range pods {
		list := []string{fmt.Sprint("pod", i, ".corp.test")}
		if i%2 == 0 {
			list = append(list, ".svc", ".cluster.local", "10.96.0.0/16", "10.96.0.1")
		}
		for j := len(list); j < 100; j++ {
			list = append(list, fmt.Sprintf(forms[j%len(forms)], j, i%250))
		}
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("app-", i)}, Spec: Template(Busybox).Spec}
		pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "wayout.dev/never"}}
		via, c := l.Get("TINYPROXY"), &pod.Spec.Containers[0]
		for name, value := range map[string]string{"http_proxy": via, "https_proxy": via, "no_proxy": strings.Join(list, ",")} {
			c.Env = append(c.Env, corev1.EnvVar{Name: name, Value: value}, corev1.EnvVar{Name: strings.ToUpper(name), Value: value})
		}
		group.Go(func() error {
			_, err := api.Create(l.Context(), pod, metav1.CreateOptions{})
			return err
		})
	}
	l.Check(group.Wait())
}
