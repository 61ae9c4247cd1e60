package relay

import (
	"bufio"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/proxy"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A fixture is a relay on a made-up network, where inside.test goes direct and
// each scheme has a proxy of its own. It takes every client for another user.
type fixture struct {
	*testing.T
	*Relay
	network       *simnet.Network
	plain, secure *simnet.Proxy
	failures      lines
	settings      proxy.Config // of the last restart
	options       Options      // for the next restart
}

type lines chan string

func (l lines) Write(p []byte) (int, error) { l <- string(p); return len(p), nil }

func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t, network: new(simnet.Network), failures: make(lines, 2000)}
	f.options.fromOwnUser = func(net.Conn) bool { return false }
	t.Cleanup(f.network.Close)
	f.plain = &simnet.Proxy{Network: f.network, Allow: func(login string) bool { return login == "me:hunter2" }}
	f.secure = &simnet.Proxy{Network: f.network, Allow: f.plain.Allow, Deny: []string{"denied.test:80"}}
	f.plain.Start("plain.test:3128")
	f.secure.Start("secure.test:3128")
	f.restart(proxy.Config{
		HTTPProxy:  "me:hunter2@plain.test:3128",
		HTTPSProxy: "me:hunter2@secure.test:3128",
		NoProxy:    "inside.test,slow.test",
	})
	return f
}

func (f *fixture) restart(settings proxy.Config) {
	f.settings = settings
	rules, err := settings.Compile()
	f.check(err)
	options := f.options
	options.Failures = f.failures
	options.dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
		if addr == "slow.test:80" {
			return nil, context.DeadlineExceeded
		}
		return f.network.Dial(ctx, network, addr)
	}
	f.Relay, err = Start(proxy.NewRouter(rules), options)
	f.check(err)
	r := f.Relay
	f.Cleanup(func() { r.Close() })
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func basic(login string) string {
	return "Proxy-Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(login)) + "\r\n"
}

// head writes a request's head, with the relay's password.
func (f *fixture) head(user, line string, headers ...string) string {
	return line + " HTTP/1.1\r\nHost: unused\r\n" + basic(user+":"+f.password) + strings.Join(append(headers, "\r\n"), "\r\n")
}

// A client speaks to the relay byte by byte, with nothing added on its behalf.
type client struct {
	f    *fixture
	conn *net.TCPConn
	*bufio.Reader
}

func (f *fixture) open(text string) client {
	f.Helper()
	conn, err := net.Dial("tcp", f.addr)
	f.check(err)
	f.Cleanup(func() { conn.Close() })
	f.check(conn.SetDeadline(time.Now().Add(2 * time.Minute)))
	c := client{f, conn.(*net.TCPConn), bufio.NewReader(conn)}
	c.send(text)
	return c
}

func (c client) send(text string) {
	c.f.Helper()
	_, err := io.WriteString(c.conn, text)
	c.f.check(err)
}

func (c client) response(status int) *http.Response {
	c.f.Helper()
	resp, err := http.ReadResponse(c.Reader, nil)
	if c.f.check(err); resp.StatusCode != status {
		c.f.Fatalf("got %s, want %d", resp.Status, status)
	}
	return resp
}

// fetch reads the answer to a request. If that was a CONNECT, it fetches a page through the tunnel.
func (c client) fetch(line string) {
	c.f.Helper()
	if c.response(200); strings.HasPrefix(line, "CONNECT") {
		c.send(bareHead("GET /"))
		c.response(200)
	}
}

func (f *fixture) expect(r io.Reader, want string) {
	f.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(r, got); err != nil || string(got) != want {
		f.Fatalf("got %.80q, %v; want %.80q", got, err, want)
	}
}

func (f *fixture) rest(r io.Reader) string {
	f.Helper()
	data, err := io.ReadAll(r)
	f.check(err)
	return string(data)
}

// echo hides the connection's type, or each copy would hold a pipe.
func echo(conn net.Conn) { _, _ = io.Copy(struct{ io.Writer }{conn}, struct{ io.Reader }{conn}) }

func TestOnlyThisRunsCredentialIsTaken(t *testing.T) {
	f, other := newFixture(t), newFixture(t)
	for _, credential := range []string{
		"", basic("https:"), basic("me:hunter2"), basic("me:" + f.password), basic("https:" + other.password),
		basic("https:" + f.password[1:]), "Proxy-Authorization: Basic !\r\n", strings.TrimPrefix(basic("https:"+f.password), "Proxy-"),
	} {
		for _, line := range []string{"CONNECT inside.test:80", "GET http://inside.test/", "OPTIONS *"} {
			resp := f.open(line + " HTTP/1.1\r\nHost: unused\r\n" + credential + "\r\n").response(407)
			if got := resp.Header.Get("Proxy-Authenticate"); !strings.HasPrefix(got, "Basic ") {
				t.Errorf("the challenge is %q", got)
			}
		}
	}
	if dialled := f.network.Dialled(); len(dialled) > 0 {
		t.Errorf("dialled %v", dialled)
	}
}

func TestRequestNeedsAWholeURL(t *testing.T) {
	f := newFixture(t)
	f.open(f.head("http", "GET /")).response(400)
}

func TestRoutes(t *testing.T) {
	for _, tt := range []struct{ user, line, want string }{
		{"https", "CONNECT inside.test:80", "inside.test:80"},
		{"http", "CONNECT inside.test:80", "inside.test:80"},
		{"http", "GET http://inside.test/", "inside.test:80"},
		{"https", "CONNECT outside.test:80", "secure.test:3128"},
		{"http", "CONNECT outside.test:80", "plain.test:3128"},
		{"https", "GET http://outside.test/", "plain.test:3128"},
	} {
		f := newFixture(t)
		f.network.Alias("inside.test:80", f.network.Serve("outside.test:80", nil,
			http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})).Listener.Addr().String())
		f.open(f.head(tt.user, tt.line)).fetch(tt.line)
		if diff := cmp.Diff([]string{tt.want}, f.network.Dialled()); diff != "" {
			t.Errorf("%s as %s: %s", tt.line, tt.user, diff)
		}
	}
}

func TestFailuresAreExplained(t *testing.T) {
	for _, tt := range []struct {
		line, password string
		status         int
		want           string
	}{
		{"CONNECT denied.test:80", "hunter2", 403, `add "denied.test" to NO_PROXY`},
		{"CONNECT outside.test:80", "hunter3", 502, "the proxy answered 407"},
		{"GET http://outside.test/?private", "hunter3", 502, "the proxy answered 407"},
		{"CONNECT outside.test:80", "hunter2", 502, "could not reach the target"},
		{"CONNECT slow.test:80", "hunter2", 504, "slow.test:80 direct"},
		{"GET http://slow.test/?private", "hunter2", 504, "slow.test:80 direct"},
		{"GET gopher://outside.test/", "hunter2", 502, `unsupported protocol scheme "gopher"`},
		{"CONNECT outside.test", "hunter2", 502, "missing port"},
		{"GET ftp://me:private@slow.test/", "hunter2", 502, "speaks no FTP"},
	} {
		t.Run(tt.line, func(t *testing.T) {
			f := newFixture(t)
			f.restart(proxy.Config{AllProxy: fmt.Sprintf("me:%s@secure.test:3128", tt.password), NoProxy: "slow.test"})
			resp := f.open(f.head("https", tt.line)).response(tt.status)
			body := f.rest(resp.Body)
			if stage := resp.Header.Get("Wayout-Stage"); stage == "" || stage != "relay" && !strings.Contains(body, ": "+stage+": ") {
				t.Errorf("the stage is %q, for %q", stage, body)
			}
			got := <-f.failures
			if got != body || !strings.Contains(got, tt.want) || strings.LastIndex(got, "wayout:") != 0 {
				t.Errorf("logged %q and answered %q; want %q", got, body, tt.want)
			}
			for _, secret := range []string{tt.password, f.password, "private"} {
				if strings.Contains(got, secret) {
					t.Errorf("%q shows %q", got, secret)
				}
			}
		})
	}
}
