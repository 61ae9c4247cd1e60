//go:build soak

package lab

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/credentials"
	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
	"github.com/wayout/wayout/wayouttest"
)

// A closed HTTP/2 connection stays in the heap for up to 30 seconds, so in a run of under four minutes the heap seems to grow.
var soakTime = flag.Duration("soak", 10*time.Minute, "how long the soak lasts")

// soakProxies take turns. The rules have no credentials; a file supplies those.
var soakProxies = []string{"http://proxy.test:3128", "https://proxy.test:3129", "http://proxy.test:8888", "socks5://proxy.test:1080"}

// A soak judges each request's route by the socket that it used, not by what wayout says.
type soak struct {
	Lab
	stored, storing   atomic.Int64 // versions of the rules
	restarts          atomic.Int64 // odd during one
	requests, excused atomic.Int64
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func (s *soak) audit(next http.RoundTripper) http.RoundTripper {
	return roundTripFunc(func(req *http.Request) (*http.Response, error) {
		first, restarts := s.stored.Load(), s.restarts.Load()
		trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
			host, port, _ := net.SplitHostPort(info.Conn.RemoteAddr().String())
			right := req.URL.Hostname() == "10.0.0.1" && host == "10.0.0.1"
			for v := first; v <= s.storing.Load() && req.URL.Hostname() != "10.0.0.1"; v++ {
				right = right || host == "192.0.2.1" && strings.HasSuffix(soakProxies[int(v)%len(soakProxies)], ":"+port)
			}
			if !right {
				s.Errorf("%s went to %s:%s under version %d", req.URL.Host, host, port, first)
			}
		}}
		resp, err := next.RoundTrip(req.WithContext(httptrace.WithClientTrace(req.Context(), trace)))
		switch s.requests.Add(1); {
		case err == nil, req.Context().Err() != nil:
		case restarts%2 == 1 || restarts != s.restarts.Load():
			s.excused.Add(1)
		default:
			s.Errorf("with every server up: %v", err)
		}
		return resp, err
	})
}

type usage struct{ heapKiB, goroutines, descriptors int }

func measureUsage() usage {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	open, _ := os.ReadDir("/proc/self/fd")
	return usage{int(stats.HeapAlloc >> 10), runtime.NumGoroutine(), len(open)}
}

func median(samples []usage, of func(usage) int) int {
	return of(slices.SortedFunc(slices.Values(samples), func(a, b usage) int { return of(a) - of(b) })[len(samples)/2])
}

func TestSoak(t *testing.T) {
	s := &soak{Lab: Join(t)}
	ctx, cancel := context.WithTimeout(t.Context(), *soakTime)
	defer cancel()
	var wg sync.WaitGroup
	every := func(period time.Duration, do func()) {
		wg.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case <-time.After(period):
					do()
				}
			}
		})
	}

	// A second account at Squid, so that the proxy's credentials really change.
	hash, err := exec.Command("openssl", "passwd", "-apr1", "second").Output()
	s.Check(err)
	s.Check(os.WriteFile(s.Path("conf/passwords"), fmt.Appendf(nil, "%ssoak:%s", s.Read("conf/passwords"), hash), 0o600))
	logins := []string{"lab:" + s.Get("PROXY_PASSWORD"), "soak:second"}

	volume, router := t.TempDir(), new(proxy.Router)
	rotate := func(version int64) {
		s.storing.Store(version)
		s.Check(simnet.Mount(volume, map[string][]byte{
			"ca.crt": append(wayouttest.NewCA("Passing CA").PEM, s.Read("lab-ca.crt")...), "auth": []byte(logins[version/4%2]),
			"azure_client_id": fmt.Append(nil, "id-", version), "azure_client_secret": fmt.Append(nil, "secret-", version),
		}))
		router.Store(s.Router(proxy.Config{HTTPSProxy: soakProxies[int(version)%len(soakProxies)], NoProxy: "10.0.0.0/8"}).Load())
		s.stored.Store(version)
	}
	rotate(0)
	options := transport.Options{CAFiles: []string{filepath.Join(volume, "ca.crt")}, ProxyAuthFile: filepath.Join(volume, "auth")}
	every(time.Second, func() { rotate(s.stored.Load() + 1) })

	var merges atomic.Int64
	config := s.tempFile("cloud.conf", "{}")
	wg.Go(func() {
		file := credentials.File{
			Cloud:   credentials.Azure(credentials.AzureOptions{}),
			Sources: []credentials.Source{credentials.Dir(volume)},
			Config:  config, Output: config,
		}
		s.Check(file.Watch(ctx, credentials.WatchOptions{OnUpdate: func(r credentials.Result, err error) {
			var id, secret int
			compact := strings.Join(strings.Fields(string(r.Bytes())), "")
			_, scanErr := fmt.Sscanf(compact, `{"aadClientId":"id-%d","aadClientSecret":"secret-%d"}`, &id, &secret)
			if err != nil || scanErr != nil || id != secret {
				t.Errorf("merged %s, %v", r.Bytes(), err)
			}
			merges.Add(1)
		}}))
	})

	cloud, err := transport.New(router, options)
	s.Check(err)
	for range 4 {
		every(50*time.Millisecond, func() {
			req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "https://outside.test/", nil)
			if resp, err := s.audit(cloud).RoundTrip(req); err == nil {
				_, _ = io.Copy(io.Discard, resp.Body)
				resp.Body.Close()
			}
		})
	}

	beat := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "soak"}}
	_, err = s.Admin().CoreV1().ConfigMaps("default").Create(ctx, beat, metav1.CreateOptions{})
	s.Check(err)
	var caches []func() string
	for _, view := range []string{"direct", "remote"} {
		base := s.Kubeconfig(view)
		s.Check(rest.LoadTLSFiles(base)) // for certificates in files, client-go itself leaks goroutines with each clientset
		base.Wrap(s.audit)
		config := s.configure(base, router, kube.Options{Transport: options})
		factory := informers.NewSharedInformerFactoryWithOptions(s.Clientset(config), 0, informers.WithNamespace("default"))
		lister := factory.Core().V1().ConfigMaps().Lister()
		factory.Start(t.Context().Done())
		caches = append(caches, func() string {
			if got, err := lister.ConfigMaps("default").Get("soak"); err == nil {
				return got.Data["at"]
			}
			return ""
		})
		every(200*time.Millisecond, func() { // a new clientset each time, as careless reconcilers make
			next := beat.DeepCopy()
			next.Data = map[string]string{"at": time.Now().String()}
			_, _ = s.Clientset(config).CoreV1().ConfigMaps("default").Update(ctx, next, metav1.UpdateOptions{}) // audit sees the error
		})
	}

	every(*soakTime/7, func() {
		s.Restart([]string{"squid", "apiserver"}[s.restarts.Add(1)/2%2])
		s.restarts.Add(1)
	})
	var samples []usage
	every(*soakTime/100, func() { samples = append(samples, measureUsage()) })
	wg.Wait()

	beat.Data = map[string]string{"at": "the end"}
	_, err = s.Admin().CoreV1().ConfigMaps("default").Update(t.Context(), beat, metav1.UpdateOptions{})
	s.Check(err)
	caughtUp := func() bool { return caches[0]() == "the end" && caches[1]() == "the end" }
	for try := 0; !simnet.Eventually(caughtUp); try++ {
		if try == 6 { // an informer backs off for up to a minute
			t.Fatal("an informer never caught up")
		}
	}
	t.Logf("%d requests, %d failed during %d restarts; %d rotations, %d merges",
		s.requests.Load(), s.excused.Load(), s.restarts.Load()/2, s.stored.Load(), merges.Load())
	if s.restarts.Load() < 4 || merges.Load() < s.stored.Load()/3 {
		t.Error("too little happened")
	}
	n := len(samples)
	for name, of := range map[string]func(usage) int{
		"heap KiB":    func(u usage) int { return u.heapKiB },
		"goroutines":  func(u usage) int { return u.goroutines },
		"descriptors": func(u usage) int { return u.descriptors },
	} {
		early, late := median(samples[n/5:2*n/5], of), median(samples[4*n/5:], of)
		if t.Logf("%s: %d in the second fifth, %d in the last", name, early, late); late > early*5/4+5 {
			t.Errorf("%s grew", name)
		}
	}
}
