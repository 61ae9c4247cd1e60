package proxy_test

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/net/http/httpproxy"

	"github.com/wayout/wayout/proxy"
)

const (
	testProxy = "http://proxy.test:3128"
	benchURLs = 2048
)

// workload returns a list of n entries and distinct, shuffled URLs for it.
// Half of the URLs hit. Half are names, 7 in 16 IPv4 and 1 in 16 IPv6, and
// half have a port. Misses share the hits' top-level domains and /8 blocks.
func workload(n int) (list string, urls []*url.URL) {
	rnd := rand.New(rand.NewPCG(1, uint64(n)))
	label := func() string {
		b := make([]byte, 4+rnd.IntN(6))
		for i := range b {
			b[i] = byte('a' + rnd.IntN(26))
		}
		return string(b)
	}
	domain := func() string {
		return label() + []string{".com", ".net", ".io", ".internal", ".example.com"}[rnd.IntN(5)]
	}
	net24 := func() string {
		return fmt.Sprintf("%d.%d.%d", []int{10, 172, 192}[rnd.IntN(3)], rnd.IntN(256), rnd.IntN(256))
	}

	entries := []string{".svc", ".cluster.local", "fd00:10:96::/112", "10.96.0.0/12"}
	names, nets := []string{"svc", "svc.cluster.local"}, []string{"10.96.0", "10.100.17"}
	for len(entries) < n {
		switch name, block := domain(), net24(); len(entries) % 4 {
		case 0:
			entries, names = append(entries, name), append(names, name)
		case 1:
			entries, names = append(entries, "."+name), append(names, name)
		case 2:
			entries, nets = append(entries, block+".0/24"), append(nets, block)
		case 3:
			entries = append(entries, fmt.Sprintf("%s.%d", block, rnd.IntN(256)))
		}
	}
	rnd.Shuffle(n, func(i, j int) { entries[i], entries[j] = entries[j], entries[i] })

	for seen := map[string]bool{}; len(urls) < benchURLs; {
		name, block, prefix := domain(), net24(), "2001:db8"
		if len(urls)%2 == 0 {
			name, block, prefix = names[rnd.IntN(len(names))], nets[rnd.IntN(len(nets))], "fd00:10:96"
		}
		host := label() + "." + name
		if kind := len(urls) / 2 % 16; kind == 0 {
			host = fmt.Sprintf("[%s::%x]", prefix, rnd.IntN(1<<16))
		} else if kind < 8 {
			host = fmt.Sprintf("%s.%d", block, rnd.IntN(256))
		}
		if host += []string{"", "", ":443", ":6443"}[rnd.IntN(4)]; !seen[host] {
			seen[host] = true
			urls = append(urls, &url.URL{Scheme: "https", Host: host})
		}
	}
	rnd.Shuffle(len(urls), func(i, j int) { urls[i], urls[j] = urls[j], urls[i] })
	for i, u := range urls { // parsed in order of use, as a request's URL is fresh in the cache
		urls[i], _ = url.Parse(u.String())
	}
	return strings.Join(entries, ","), urls
}

var benchSizes = []int{12, 200, 10000}

func TestBenchmarkPeersDoTheSameWork(t *testing.T) {
	for _, n := range benchSizes {
		list, urls := workload(n)
		rules := compile(t, proxy.Config{HTTPSProxy: testProxy, NoProxy: list})
		peer := (&httpproxy.Config{HTTPSProxy: testProxy, NoProxy: list}).ProxyFunc()
		hits := 0
		for _, u := range urls {
			via, _ := peer(u)
			if rules.Route(u).Direct() != (via == nil) {
				t.Fatalf("%d entries: %s is decided differently", n, u)
			}
			if via == nil {
				hits++
			}
		}
		if hits < benchURLs/2 || hits > benchURLs*55/100 {
			t.Errorf("%d entries: %d of %d URLs hit, want about half", n, hits, benchURLs)
		}
	}
}

var directs int

func BenchmarkRoute(b *testing.B) {
	for _, n := range benchSizes {
		list, urls := workload(n)
		b.Run(fmt.Sprintf("%d/wayout", n), func(b *testing.B) {
			rules := compile(b, proxy.Config{HTTPSProxy: testProxy, NoProxy: list})
			b.ResetTimer()
			for i := range b.N {
				if rules.Route(urls[i%benchURLs]).Direct() {
					directs++
				}
			}
		})
		b.Run(fmt.Sprintf("%d/httpproxy", n), func(b *testing.B) {
			peer := (&httpproxy.Config{HTTPSProxy: testProxy, NoProxy: list}).ProxyFunc()
			b.ResetTimer()
			for i := range b.N {
				if via, _ := peer(urls[i%benchURLs]); via == nil {
					directs++
				}
			}
		})
	}
}

func BenchmarkCompile(b *testing.B) {
	for _, n := range []int{1000, 10000, 50000} {
		list, _ := workload(n)
		b.Run(fmt.Sprintf("%d/wayout", n), func(b *testing.B) {
			for b.Loop() {
				compile(b, proxy.Config{HTTPSProxy: testProxy, NoProxy: list})
			}
		})
		b.Run(fmt.Sprintf("%d/httpproxy", n), func(b *testing.B) {
			for b.Loop() {
				(&httpproxy.Config{HTTPSProxy: testProxy, NoProxy: list}).ProxyFunc()
			}
		})
	}
}
