package transport_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
	"github.com/wayout/wayout/transport/internal/guard"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A fixture has cloud.test on ports 80 and 443, and a proxy at proxy.test:3128.
type fixture struct {
	testing.TB
	*simnet.Network
	ca     *simnet.CA
	proxy  *simnet.Proxy
	router *proxy.Router
}

var echo = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	fmt.Fprint(w, r.Proto, string(body))
})

func newFixture(t testing.TB) *fixture {
	f := &fixture{TB: t, Network: new(simnet.Network), ca: simnet.NewCA("Test CA"), router: new(proxy.Router)}
	guard.Forget()
	t.Cleanup(f.Close)
	f.Serve("cloud.test:443", f.ca.Server("cloud.test"), echo)
	f.Serve("cloud.test:80", nil, echo)
	f.proxy = &simnet.Proxy{Network: f.Network}
	f.proxy.Start("proxy.test:3128")
	f.use("proxy.test:3128", "")
	return f
}

func (f *fixture) store(c proxy.Config) {
	f.Helper()
	rules, err := c.Compile()
	if err != nil {
		f.Fatal(err)
	}
	f.router.Store(rules)
}

func (f *fixture) use(via, list string) {
	f.store(proxy.Config{HTTPProxy: via, HTTPSProxy: via, NoProxy: list, TrustedCA: f.ca.PEM})
}

func (f *fixture) transport(options transport.Options) *transport.Transport {
	f.Helper()
	t, err := transport.Wrap(&http.Transport{DialContext: f.Dial, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 100}, f.router, options)
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(t.CloseIdleConnections)
	return t
}

func fetch(rt http.RoundTripper, url string) (string, error) {
	return read((&http.Client{Transport: rt}).Get(url))
}

func read(resp *http.Response, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

func (f *fixture) get(rt http.RoundTripper, url, want string) {
	f.Helper()
	if got, err := fetch(rt, url); got != want || err != nil {
		f.Errorf("%s: got %q, %v; want %q", url, got, err, want)
	}
}

// failure checks that err is an Error of this stage, whose text has every part.
func failure(t testing.TB, err error, stage transport.Stage, parts ...string) *transport.Error {
	t.Helper()
	var e *transport.Error
	if !errors.As(err, &e) || e.Stage != stage {
		t.Fatalf("got %v, want a failure at %s", err, stage)
	}
	for _, part := range parts {
		if !strings.Contains(e.Error(), part) {
			t.Errorf("%q is missing from: %v", part, e)
		}
	}
	if (e.Hint == "") != (e.HintCode == "") {
		t.Errorf("the hint %q has the code %q", e.Hint, e.HintCode)
	}
	if all := fmt.Sprintf("%v %#v", e, e); strings.Contains(all, "SECRET") {
		t.Errorf("a secret shows in %s", all)
	}
	return e
}
