package wayouttest_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
	"github.com/wayout/wayout/wayouttest"
)

// newTransport returns one with zero options, after it has set router to a proxy for plain http.
func newTransport(t *testing.T, router *proxy.Router, proxyURL string) *transport.Transport {
	rules, err := proxy.Config{HTTPProxy: proxyURL}.Compile()
	if err != nil {
		t.Fatal(err)
	}
	router.Store(rules)
	rt, err := transport.New(router, transport.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(rt.CloseIdleConnections)
	return rt
}

// No request is answered until all have arrived, so the transport has to test its password.
func TestCheckPassesWhenASlowServerMakesATransportTestItsLogin(t *testing.T) {
	const requests = 8
	p := start(t, wayouttest.Options{RequirePassword: true})
	var arrived, clients sync.WaitGroup
	arrived.Add(requests)
	p.Serve("slow.test", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		arrived.Done()
		arrived.Wait()
	}))
	rt := newTransport(t, new(proxy.Router), p.URL())
	for range requests {
		clients.Go(func() { wantText(t, get(rt, "http://slow.test"), "200 OK") })
	}
	clients.Wait()
	if err := p.Check("slow.test"); err != nil {
		t.Error(err)
	}
}

func TestOneTestsRejectionHoldsBackNoOther(t *testing.T) {
	router := new(proxy.Router)
	for range 7 {
		p := start(t, wayouttest.Options{RequirePassword: true})
		p.Serve("cloud.test", fakeKeystone)
		wrong := strings.Replace(p.String(), "//", "//wayouttest:wrong@", 1)
		wantText(t, get(newTransport(t, router, wrong), "http://cloud.test"), "user name and password")
		wantText(t, p.Check("cloud.test"), "came without the proxy's password")
		get(newTransport(t, router, p.URL()), "http://cloud.test")
		if err := p.Check("cloud.test"); err != nil {
			t.Error(err)
		}
	}
}
