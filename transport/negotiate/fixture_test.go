package negotiate_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
	"github.com/wayout/wayout/transport/internal/guard"
	"github.com/wayout/wayout/transport/negotiate"
)

func TestMain(m *testing.M) {
	// The developer's own Kerberos settings and tickets stay out of the tests.
	for _, name := range []string{"KRB5_CONFIG", "KRB5CCNAME", "KRB5_CLIENT_KTNAME"} {
		os.Setenv(name, "testdata/missing")
	}
	goleak.VerifyTestMain(m)
}

const alice = `CORP\alice`

// targets has a URL for each way through a proxy: forwarded, and by CONNECT.
var targets = map[string]string{"plain": "http://cloud.test/", "tunnel": "https://cloud.test/"}

// An office has a domainProxy, and a transport that logs in to it as alice.
type office struct {
	*testing.T
	*domainProxy
	transport *transport.Transport
	user      atomic.Pointer[url.Userinfo]
	lastLogin atomic.Pointer[transport.LoginEvent]
}

// newOffice starts the proxy. At its end, the test fails if a connection is left open.
func newOffice(t *testing.T, scheme negotiate.Scheme, p *domainProxy) *office {
	o := &office{T: t, domainProxy: p}
	network, ca, via := new(simnet.Network), simnet.NewCA("Office CA"), "http://proxy.test:3128"
	guard.Forget()
	t.Cleanup(network.Close)
	if p.secure != nil {
		p.secure, via = ca.Server("proxy.test"), "https://proxy.test:3128"
	}
	p.password = password
	p.tunnel = network.Serve("cloud.test:443", ca.Server("cloud.test"), http.NotFoundHandler()).Listener.Addr().String()
	network.Listen("proxy.test:3128", p.serve)
	o.logInAs(alice, password)

	rules, err := proxy.Config{HTTPProxy: via, HTTPSProxy: via, TrustedCA: ca.PEM}.Compile()
	o.check(err)
	login, err := negotiate.New(negotiate.Options{Scheme: scheme})
	o.check(err)
	o.transport, err = transport.Wrap(&http.Transport{DialContext: network.Dial}, proxy.NewRouter(rules), transport.Options{
		Login:        login,
		ObserveLogin: func(e transport.LoginEvent) { o.lastLogin.Store(&e) },
		ProxyAuth:    func(context.Context, *url.URL) (*url.Userinfo, error) { return o.user.Load(), nil },
	})
	o.check(err)
	t.Cleanup(func() {
		if !simnet.Eventually(func() bool { o.transport.CloseIdleConnections(); return network.Open() == 0 }) {
			t.Errorf("%d connections are left open", network.Open())
		}
		if printed := fmt.Sprintf("%v %+v %#v", login, login, login); strings.Contains(printed, "SECRET") {
			t.Errorf("a secret shows in %s", printed)
		}
	})
	return o
}

func offering(schemes ...string) *domainProxy { return &domainProxy{offers: schemes} }

// eachTarget runs a test for plain http and for a tunnel.
func eachTarget(t *testing.T, name string, test func(t *testing.T, target string)) {
	for way, target := range targets {
		t.Run(strings.TrimPrefix(name+"/"+way, "/"), func(t *testing.T) { test(t, target) })
	}
}

func (o *office) check(err error) {
	o.Helper()
	if err != nil {
		o.Fatal(err)
	}
}

func (o *office) logInAs(name, password string) { o.user.Store(url.UserPassword(name, password)) }

func (o *office) send(ctx context.Context, method, target string, body io.Reader) (string, error) {
	req, err := http.NewRequestWithContext(ctx, method, target, body)
	if err != nil {
		return "", err
	}
	return o.do(req)
}

func (o *office) do(req *http.Request) (string, error) {
	resp, err := o.transport.RoundTrip(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	return string(answer), err
}

func (o *office) get(target string) error {
	_, err := o.send(o.Context(), http.MethodGet, target, nil)
	return err
}

// getAfresh is get on a new connection.
func (o *office) getAfresh(target string) error {
	o.transport.CloseIdleConnections()
	return o.get(target)
}

func (o *office) expectSteps(want string) {
	o.Helper()
	if got := o.takeSteps(); got != want {
		o.Errorf("the proxy saw %q, want %q", got, want)
	}
}

// expectFailure checks that err has this hint code and every part, and no secret.
func (o *office) expectFailure(err error, code transport.HintCode, parts ...string) {
	o.Helper()
	var e *transport.Error
	if !errors.As(err, &e) || e.HintCode != code {
		o.Errorf("got %v, want the code %q", err, code)
		return
	}
	printed := fmt.Sprintf("%v %#v %#v", e, e, e.Err)
	for _, part := range parts {
		if !strings.Contains(e.Error(), part) {
			o.Errorf("%q is missing from: %v", part, e)
		}
	}
	for _, secret := range []string{
		"SECRET", base64.StdEncoding.EncodeToString([]byte("NTLMSS")), base64.StdEncoding.EncodeToString([]byte(alice[:9])),
	} {
		if strings.Contains(printed, secret) {
			o.Errorf("a secret shows in %s", printed)
		}
	}
}
