package transport_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/internal/proxylogin"
	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/transport"
)

// listing returns an Options.PAC that gives these proxies, with "" for direct.
func listing(proxies ...string) func(context.Context, *url.URL) ([]*url.URL, error) {
	var list []*url.URL
	for _, text := range proxies {
		via, _ := url.Parse(text)
		if text == "" {
			via = nil
		}
		list = append(list, via)
	}
	return func(context.Context, *url.URL) ([]*url.URL, error) { return list, nil }
}

// An askingLogin waits to be asked, and then sends Basic. It stands in for package
// negotiate, whose modules a test here would put in the go.sum of every importer.
type askingLogin struct{}

func (l *askingLogin) LogIn(ctx context.Context, s proxylogin.Session) error {
	reply, err := s.Send(proxylogin.Step{Kind: proxylogin.Guess})
	if reply.Challenged() {
		_, err = s.SendBasic(ctx, proxylogin.Known, true)
	}
	return err
}

// A countedBody can be read only once, and counts the calls of Close.
type countedBody struct {
	io.Reader
	closed atomic.Int32
}

func (b *countedBody) Close() error {
	b.closed.Add(1)
	return nil
}

func TestPACFailsOverAndRemembers(t *testing.T) {
	post := func(target string) func(*fixture, *transport.Transport) {
		return func(f *fixture, rt *transport.Transport) {
			body := &countedBody{Reader: strings.NewReader("body")}
			if got, err := read((&http.Client{Transport: rt}).Post(target, "", body)); !strings.HasSuffix(got, "body") {
				f.Errorf("got %q, %v", got, err)
			}
			if !simnet.Eventually(func() bool { return body.closed.Load() > 0 }) {
				f.Error("the body was never closed")
			}
		}
	}
	uses := map[string]func(*fixture, *transport.Transport){
		"http":  post("http://cloud.test"),
		"https": post("https://cloud.test"),
		"dial": func(f *fixture, rt *transport.Transport) {
			conn, err := rt.DialTCP(f.Context(), "cloud.test:443")
			if err != nil {
				f.Fatal(err)
			}
			conn.Close()
		},
		"probe": func(f *fixture, rt *transport.Transport) {
			report := transport.Probe(f.Context(), rt, &url.URL{Scheme: "https", Host: "cloud.test"}, transport.ProbeOptions{})
			if report.Err != nil || report.Reason != transport.ReasonPAC || !strings.HasSuffix(report.Proxy, "proxy.test:3128") {
				f.Errorf("got %+v", report)
			}
		},
	}
	for name, use := range uses {
		for _, withLogin := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				f := newFixture(t)
				f.proxy.Allow = func(login string) bool { return login == "me:SECRET" }
				f.use("me:SECRET@proxy.test:1", "")
				options := transport.Options{PAC: listing("http://dead.test:3128", "http://proxy.test:3128", "")}
				if withLogin {
					options.Login = new(askingLogin)
				}
				rt := f.transport(options)
				use(f, rt)
				use(f, rt)
				if diff := cmp.Diff([]string{"dead.test:3128", "proxy.test:3128"}, slices.Compact(f.Dialled())); diff != "" {
					t.Errorf("with Login %v, dials (-want +got):\n%s", withLogin, diff)
				}
			})
		}
	}
}

func TestPACGoesDirectOnlyWhereItSays(t *testing.T) {
	for name, tt := range map[string]struct {
		proxies []string
		stage   transport.Stage // empty for success
		text    string
		dials   []string
	}{
		"direct is listed": {[]string{"http://a.test:1", ""}, "", "", []string{"a.test:1", "cloud.test:443"}},
		"all are dead": {
			[]string{"http://a.test:1", "socks5://b.test:1"},
			transport.StageDial,
			"tried http://a.test:1 before",
			[]string{"a.test:1", "b.test:1"},
		},
		"a refusal":          {[]string{"http://proxy.test:3128", ""}, transport.StageConnect, "403", []string{"proxy.test:3128"}},
		"a bad certificate":  {[]string{"https://forged.test:443", ""}, transport.StageProxyTLS, "Other CA", []string{"forged.test:443"}},
		"another host's 407": {[]string{"http://other.test:3128", ""}, transport.StageProxyAuth, "407", []string{"other.test:3128"}},
		"no route":           {nil, transport.StageRoute, "no route", nil},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.use("me:SECRET@proxy.test:3128", "")
			f.proxy.Deny = []string{"cloud.test:443"}
			f.Serve("forged.test:443", simnet.NewCA("Other CA").Server("forged.test"), echo)
			// This proxy would take the password, which is not meant for it.
			(&simnet.Proxy{Network: f.Network, Allow: func(login string) bool { return login != "" }}).Start("other.test:3128")
			_, err := fetch(f.transport(transport.Options{PAC: listing(tt.proxies...)}), "https://cloud.test")
			if tt.stage != "" {
				_ = failure(t, err, tt.stage, tt.text)
			} else if err != nil {
				t.Error(err)
			}
			if diff := cmp.Diff(tt.dials, f.Dialled()); diff != "" {
				t.Errorf("dials (-want +got):\n%s", diff)
			}
		})
	}
}

func TestPACTriesADeadProxyThatIsAllItHas(t *testing.T) {
	f := newFixture(t)
	rt := f.transport(transport.Options{PAC: listing("http://late.test:1")})
	body := &countedBody{Reader: strings.NewReader("body")}
	_, err := read((&http.Client{Transport: rt}).Post("https://cloud.test", "", body))
	_ = failure(t, err, transport.StageDial, "check the PAC script")
	if !simnet.Eventually(func() bool { return body.closed.Load() == 1 }) {
		t.Errorf("the body was closed %d times", body.closed.Load())
	}
	f.proxy.Start("late.test:1")
	f.get(rt, "https://cloud.test", "HTTP/2.0")
}

func TestPACIsNotAskedAboutAListedHost(t *testing.T) {
	f := newFixture(t)
	broken := errors.New("the script is broken")
	rt := f.transport(transport.Options{PAC: func(context.Context, *url.URL) ([]*url.URL, error) { return nil, broken }})
	f.use("", "")
	if _, err := fetch(rt, "https://cloud.test"); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
	f.use("", "cloud.test")
	f.get(rt, "https://cloud.test", "HTTP/2.0")
}
