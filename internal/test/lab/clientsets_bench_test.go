package lab

import (
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/proxy"
)

// A clientsetCost is what some clientsets took to make and use, and what they then hold.
type clientsetCost struct {
	time            time.Duration
	allocated, held float64 // bytes
}

// useClientsets makes 200 clientsets from a config, and lists with each.
func useClientsets(l Lab, config *rest.Config, total *clientsetCost) {
	before, start := heapAfterGC(), time.Now()
	clients := make([]*kubernetes.Clientset, 200)
	for i := range clients {
		clients[i] = l.Clientset(config)
		_, err := clients[i].CoreV1().Namespaces().List(l.Context(), metav1.ListOptions{})
		l.Check(err)
	}
	total.time += time.Since(start)
	after := heapAfterGC()
	total.allocated += float64(after.TotalAlloc - before.TotalAlloc)
	total.held += float64(after.HeapAlloc) - float64(before.HeapAlloc)
	for _, client := range clients { // or Squid runs out of descriptors
		utilnet.CloseIdleConnectionsFor(client.CoreV1().RESTClient().(*rest.RESTClient).Client.Transport)
	}
}

func heapAfterGC() (stats runtime.MemStats) {
	runtime.GC()
	runtime.GC() // the second empties the sync.Pools
	runtime.ReadMemStats(&stats)
	return stats
}

// BenchmarkClientsets compares a configured rest.Config with two plain ones, by turns.
// client-go shares connections with the environment's proxy, but not with a Proxy function.
func BenchmarkClientsets(b *testing.B) {
	l := Join(b)
	b.Setenv("HTTPS_PROXY", l.Get("SQUID")) // net/http reads it once, so run this benchmark alone
	b.Setenv("NO_PROXY", "10.0.0.1")
	certificate := l.Kubeconfig("remote")
	token := rest.AnonymousClientConfig(certificate)
	token.BearerToken = l.adminToken()
	b.Run("token", func(b *testing.B) { compareClientsets(b, token) })
	b.Run("certificate", func(b *testing.B) { compareClientsets(b, certificate) })
}

func compareClientsets(b *testing.B, config *rest.Config) {
	l := Join(b)
	squid, err := url.Parse(l.Get("SQUID"))
	l.Check(err)
	configs := map[string]*rest.Config{"environment": config, "function": rest.CopyConfig(config)}
	configs["function"].Proxy = http.ProxyURL(squid)
	configs["wayout"], err = kube.Configure(config, l.Router(proxy.Config{HTTPSProxy: l.Get("SQUID")}), kube.Options{})
	l.Check(err)

	costs := map[string]*clientsetCost{"environment": {}, "function": {}, "wayout": {}}
	for b.Loop() {
		for name, config := range configs {
			useClientsets(l, config, costs[name])
		}
	}
	for name, cost := range costs {
		b.ReportMetric(cost.time.Seconds()*1e3/float64(b.N), name+"-ms")
		b.ReportMetric(cost.allocated/1e6/float64(b.N), name+"-MB-allocated")
		b.ReportMetric(cost.held/1e6/float64(b.N), name+"-MB-held")
	}
}

// BenchmarkBinarySize builds one small client-go program with and without an Egress.
func BenchmarkBinarySize(b *testing.B) {
	l := Join(b)
	for b.Loop() {
		for _, name := range []string{"plain", "egress"} {
			binary := filepath.Join(b.TempDir(), name)
			build := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", binary, "./testdata/size/"+name)
			build.Env = append(os.Environ(), "CGO_ENABLED=0")
			if out, err := build.CombinedOutput(); err != nil {
				b.Fatalf("%v\n%s", err, out)
			}
			info, err := os.Stat(binary)
			l.Check(err)
			b.ReportMetric(float64(info.Size())/1e6, name+"-MB")
		}
	}
}
