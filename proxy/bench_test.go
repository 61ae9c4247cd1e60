package proxy_test

import (
	"fmt"
	"testing"

	"golang.org/x/net/http/httpproxy"

	"github.com/wayout/wayout/proxy"
)

const testProxy = "http://proxy.test:3128"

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
		if hits != benchURLs/2 {
			t.Errorf("%d entries: %d of %d URLs hit, want half", n, hits, benchURLs)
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
