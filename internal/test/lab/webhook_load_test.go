package lab

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// numbered returns n items of a list, each with its number in place of "#".
func numbered(n int, item string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(item, "#", strconv.Itoa(i))
	}
	return strings.Join(items, ",")
}

// peak returns the most resident memory that the process has had, in MiB.
func (p hookReplica) peak() int64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	p.rig.Check(err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var size int64
	_, err = fmt.Sscan(rest, &size)
	p.rig.Check(err)
	return size >> 10
}

// shippedMemoryLimit returns the limit in the manifests, in MiB.
func (r hookRig) shippedMemoryLimit() int64 {
	manifests, err := exec.Command(r.Plugin(), "manifests", "--image=unused").Output()
	r.Check(err)
	match := regexp.MustCompile(`limits: \{memory: (\w+)\}`).FindSubmatch(manifests)
	if match == nil {
		r.Fatal("the manifests have no memory limit")
	}
	limit := resource.MustParse(string(match[1]))
	return limit.Value() >> 20
}

func TestWebhookKeepsItsMemoryLimit(t *testing.T) {
	settings := hookSettings(t)
	settings["noProxy"] = numbered(100, "host-#.corp.test")
	r := installHook(t, settings)
	replica, namespace, limit := r.start(), r.namespace(true), r.shippedMemoryLimit()
	replica.register()
	// Should a bound fail, the replica ends before the machine suffers.
	r.Check(exec.Command("prlimit", "--pid", strconv.Itoa(replica.cmd.Process.Pid), fmt.Sprint("--data=", 2*limit<<20)).Run())
	client := r.client()
	stage := func(name string) {
		r.checkStartable(r.create(namespace, hookPod()))
		t.Logf("%3d MiB at most, after %s", replica.peak(), name)
		if replica.peak() > limit {
			t.Fatalf("that is over the limit of %d MiB", limit)
		}
	}

	app := func(fields string) string { return `"spec":{"containers":[{"name":"app",` + fields + `}]}` }
	beside := func(field, items string) string {
		return `"spec":{"containers":[{"name":"app"}],"` + field + `":[` + items + `]}`
	}
	shapes := []struct{ name, pod string }{
		{"600 KB of containers", `"spec":{"containers":[` + numbered(33_000, `{"name":"c#"}`) + `]}`},
		{"6 MB of empty containers", `"spec":{"containers":[` + numbered(2_000_000, `{}`) + `]}`},
		{"the most containers that fit", `"spec":{"containers":[` + numbered(250, `{"name":"c#"}`) + `]}`},
		{"empty ephemeral containers", beside("ephemeralContainers", numbered(99_000, `null`))},
		{"volumes", beside("volumes", numbered(99_000, `null`))},
		{"variables", app(`"env":[` + numbered(33_000, `{"name":"V#","value":"`+strings.Repeat("x", 150)+`"}`) + `]`)},
		{"sources", app(`"envFrom":[` + numbered(33_000, `{"secretRef":{"name":"s"}}`) + `]`)},
		{"an echoed value", app(`"env":[{"name":"JDK_JAVA_OPTIONS","value":"-Dwayout.begin a -Dwayout.end ` +
			strings.Repeat("\xff", 2<<20) + `"}]`)},
		{"the largest ordinary pods", beside("ephemeralContainers", numbered(1950, `null`))},
	}
	flood := func(pod string, callers int) {
		body := `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"uid":"1","operation":"CREATE",` +
			`"kind":{"version":"v1","kind":"Pod"},"namespace":"` + namespace + `","object":{` + pod + `}}}`
		var calls sync.WaitGroup
		answered := make(chan bool, callers)
		for range callers {
			calls.Go(func() {
				response, err := client.Post("https://"+replica.reviews+"/mutate", "application/json", strings.NewReader(body))
				if err != nil {
					return // it gave way before all was sent
				}
				defer response.Body.Close()
				if _, err := io.Copy(io.Discard, response.Body); err == nil && response.StatusCode == http.StatusOK {
					answered <- true
				}
			})
		}
		r.checkStartable(r.create(namespace, hookPod()))
		calls.Wait()
		if len(answered) == 0 {
			t.Error("no review was answered")
		}
	}
	for _, shape := range shapes {
		callers := 12
		if len(shape.pod) < 16<<10 && !strings.Contains(shape.name, "most") {
			callers = 200
		}
		flood(shape.pod, callers)
		stage(shape.name)
	}

	// These callers stall: in a head with as many fields as fit, or in a body.
	config := client.Transport.(*http.Transport).TLSClientConfig
	const start = "POST /mutate HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\nContent-Length: 7000000\r\n"
	fields := strings.ReplaceAll(numbered(950, "#:\n"), ",", "")
	stall := func(count int, text string) {
		for range count {
			conn, err := tls.Dial("tcp", replica.reviews, config)
			r.Check(err)
			t.Cleanup(func() { conn.Close() })
			_, _ = io.WriteString(conn, text) // it may have to give way
		}
	}
	stall(1200, start+fields)
	stage("1,200 callers stalled in a head")
	stall(1200, start+"X: "+strings.Repeat("x", 5000)+"\r\n\r\n"+strings.Repeat(" ", 59<<10))
	stall(20, start+"\r\n"+strings.Repeat(" ", 6<<20))
	stage("1,220 stalled in a body")
	flood(shapes[3].pod, 4)
	large := hookPod()
	large.Annotations = map[string]string{"note": strings.Repeat("x", 200<<10)}
	r.checkStartable(r.create(namespace, large))
	stage("large reviews beside them")
}

func TestWebhookRefusesAPodPastItsBounds(t *testing.T) {
	r := installHook(t, hookSettings(t))
	r.start().register()
	namespace := r.namespace(true)
	withContainers := func(count int) *corev1.Pod {
		pod := hookPod()
		pod.Spec.InitContainers, pod.Spec.Containers = nil, nil
		for i := range count {
			pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: fmt.Sprint("c", i), Image: "app"})
		}
		return pod
	}
	r.checkStartable(r.create(namespace, withContainers(200)))
	pod := withContainers(1001)
	_, err := r.admin.CoreV1().Pods(namespace).Create(t.Context(), pod, metav1.CreateOptions{})
	if err == nil || !strings.Contains(err.Error(), "1001 containers, and the limit is 1000; or label the pod wayout.dev/inject=disabled") {
		t.Errorf("got %v", err)
	}
	pod.Labels = map[string]string{"wayout.dev/inject": "disabled"}
	r.create(namespace, pod)
}

// The webhook answers 429 when it is busy, and counts on being asked again. Here a
// server in front of it gives that answer, since a real overload cannot be timed.
func TestWebhookIsAskedAgainAfterStatus429(t *testing.T) {
	r := installHook(t, hookSettings(t))
	replica, namespace := r.start(), r.namespace(true)
	secret, err := r.admin.CoreV1().Secrets(hookNamespace).Get(t.Context(), "wayout-webhook-tls", metav1.GetOptions{})
	r.Check(err)
	certificate, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	r.Check(err)
	listener, err := net.Listen("tcp", hookHost+":0")
	r.Check(err)

	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: replica.reviews})
	forward.Transport = r.client().Transport
	var busy atomic.Bool
	front := &httptest.Server{Listener: listener, TLS: &tls.Config{Certificates: []tls.Certificate{certificate}}}
	front.Config = &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if !busy.Swap(false) {
			forward.ServeHTTP(w, request)
			return
		}
		w.Header().Set("Retry-After", "1")
		w.Header().Set("Connection", "close")
		http.Error(w, "busy", http.StatusTooManyRequests)
	})}
	front.StartTLS()
	defer front.Close()
	replica.reviews = listener.Addr().String()
	replica.register()

	busy.Store(true)
	var pod corev1.Pod
	once := r.admin.CoreV1().RESTClient().Post().MaxRetries(0) // or this client might be the one to ask again
	r.Check(once.Namespace(namespace).Resource("pods").Body(hookPod()).Do(t.Context()).Into(&pod))
	r.checkStartable(&pod)
	if busy.Load() {
		t.Error("the API server never got the 429")
	}
}
