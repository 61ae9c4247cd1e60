package pods

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wayout/wayout/internal/sidecar"
	"github.com/wayout/wayout/internal/test/lab"
	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
)

// ntlmProxy returns the URL of the Squid that wants NTLM, with its login.
func ntlmProxy(l lab.Lab) string {
	l.Helper()
	l.StartDomain()
	via, err := url.Parse(l.Get("SQUID_NTLM"))
	l.Check(err)
	via.User = url.UserPassword(l.Get("NTLM_USER"), l.Get("NTLM_PASSWORD"))
	return via.String()
}

// withRelay returns a template as an operator injects it behind NTLM, and makes its Secret.
func withRelay(l lab.Lab, ns lab.Namespace, template corev1.PodTemplateSpec) corev1.PodTemplateSpec {
	l.Helper()
	via := ntlmProxy(l)
	settings := proxy.Config{
		HTTPProxy: via, HTTPSProxy: via, NoProxy: "10.96.0.0/16,10.244.0.0/24", TrustedCA: []byte(l.Read("lab-ca.crt")),
	}
	companion := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: ns.Name, Name: "operand-proxy"}}
	options := operand.InjectOptions{Relay: &operand.RelayOptions{Image: l.WayoutImage()}}
	injection, err := operand.Inject(&template, companion, l.Router(settings).Load(), options)
	l.Check(err)
	if len(injection.Omissions) > 0 {
		l.Errorf("omissions: %v", injection.Omissions)
	}
	_, err = l.Admin().CoreV1().Secrets(ns.Name).Create(l.Context(), injection.Secret, metav1.CreateOptions{})
	l.Check(err)
	return template
}

// TestOperatorsPodWithTheRelay starts one pod, so each step builds on those before it.
func TestOperatorsPodWithTheRelay(t *testing.T) {
	t.Parallel()
	l := lab.Join(t)
	s := newShop(l, l.Namespace())
	pod := s.deploy("operand", withRelay(l, s.ns, s.clients()))
	t.Run("every call works behind NTLM", func(t *testing.T) { s.in(t).expectCalls(pod, s.targets, nil) })
	t.Run("the relay is small at rest", func(t *testing.T) { s.in(t).expectSmallRelay(pod) })
	t.Run("audit is clean", func(t *testing.T) { s.in(t).expectCleanAudit("app=operand") })
	t.Run("killing the relay costs the calls in flight", func(t *testing.T) { s.in(t).killRelay(pod) })
}

// expectSmallRelay checks the relay's anonymous memory. The lab's node has no cgroups
// to ask, but its processes show in the host's /proc.
func (s shop) expectSmallRelay(pod lab.Pod) {
	s.Helper()
	read := func(process, name string) string {
		data, _ := os.ReadFile(filepath.Join(process, name)) // it may have ended
		return string(data)
	}
	processes, err := filepath.Glob("/proc/[0-9]*")
	s.Check(err)
	for _, process := range processes {
		isRelay := read(process, "cmdline") == sidecar.Program+"\x00"+sidecar.Command+"\x00"
		if !isRelay || read(process, "root/etc/hostname") != pod.Name+"\n" {
			continue
		}
		_, value, _ := strings.Cut(read(process, "status"), "RssAnon:")
		var kibibytes int
		_, err := fmt.Sscan(value, &kibibytes)
		s.Check(err)
		megabytes := float64(kibibytes) * 1024 / 1e6
		s.Logf("the relay holds %.1f MB of anonymous memory", megabytes)
		if megabytes >= 10 {
			s.Error("want less than 10 MB")
		}
		return
	}
	s.Error("the relay's process was not found")
}

func (s shop) killRelay(pod lab.Pod) {
	_, before := pod.Containers()
	inFlight := make(chan error, 1)
	go func() {
		_, err := pod.Exec("curl", "-fsS", "-m", "100", "--noproxy", "", "http://web:8080/hold")
		inFlight <- err
	}()
	s.await("a call in flight", func() bool { return strings.Contains(s.web.Logs("main"), "holding") })

	start := time.Now()
	awaitRestart := pod.KillContainer(sidecar.Name)
	if err := <-inFlight; err == nil {
		s.Error("the call outlived the relay, so it did not go through it")
	}
	// What is on the pod's own list never needs the relay.
	s.expect(pod, "main", "curl -fsS "+s.targets[".svc"])
	s.expect(pod, "main", "for i in $(seq 600); do curl -fs "+outsideHTTPS+" && exit; sleep 0.1; done; false")
	s.Logf("calls work again after %.1f s", time.Since(start).Seconds())
	awaitRestart()
	s.expectCalls(pod, map[string]string{"https": outsideHTTPS, "web": s.targets["web"]}, nil)

	_, after := pod.Containers()
	before[sidecar.Name] = after[sidecar.Name]
	if diff := cmp.Diff(before, after); diff != "" {
		s.Errorf("another container was restarted: %s", diff)
	}
}

// BenchmarkPodStart starts a plain pod and one with the relay in turn. It reports the
// seconds from a pod's creation to its application's first line, and until it is ready.
func BenchmarkPodStart(b *testing.B) {
	l := lab.Join(b)
	ns, plain := l.Namespace(), lab.Template(lab.Busybox, "sh", "-c", "echo started; exec sleep 1000")
	templates := map[string]corev1.PodTemplateSpec{"plain": plain, "relay": withRelay(l, ns, *plain.DeepCopy())}
	total := map[string]time.Duration{}
	for b.Loop() {
		for name, template := range templates {
			start := time.Now()
			pod := ns.Start(template)
			total[name+"-ready"] += time.Since(start)
			stamp, _, _ := strings.Cut(ns.Kubectl("", "logs", pod.Name, "-c", "main", "--timestamps"), " ")
			started, err := time.Parse(time.RFC3339Nano, stamp)
			l.Check(err)
			total[name+"-start"] += started.Sub(start)
			ns.Kubectl("", "delete", "pod", pod.Name)
		}
	}
	for _, moment := range []string{"-start", "-ready"} {
		total["added"+moment] = total["relay"+moment] - total["plain"+moment]
	}
	for name, sum := range total {
		b.ReportMetric(sum.Seconds()/float64(b.N), name+"-s")
	}
	b.ReportMetric(0, "ns/op")
}
