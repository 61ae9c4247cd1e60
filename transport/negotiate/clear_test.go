package negotiate_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
	"github.com/wayout/wayout/transport/negotiate"
)

func TestAutoSendsNoBasicUnasked(t *testing.T) {
	for _, offer := range []string{"NTLM", "Negotiate", "Digest", "Homemade"} {
		eachTarget(t, offer, func(t *testing.T, target string) {
			o := newOffice(t, "", offering(offer))
			o.logInAs("bob", password)
			o.check(o.get("http://free.test/"))
			_ = o.get(target)
			_ = o.getAfresh(target)
			if steps := o.takeSteps(); strings.Contains(steps, "Basic") {
				t.Errorf("the proxy saw %s", steps)
			}
		})
	}
}

func TestAProxyThatNeverAsksGetsAHint(t *testing.T) {
	p := offering("Basic")
	p.intercept = func(_ string, _ *http.Request, conn net.Conn) bool {
		fmt.Fprint(conn, "HTTP/1.1 403 No\r\n\r\n")
		return true
	}
	o := newOffice(t, "", p)
	o.expectFailure(o.get(targets["tunnel"]), "proxy-denied", "set the login to basic")
}

func TestSOCKSGetsThePasswordOnlyIfTheSchemeAllows(t *testing.T) {
	for scheme, allowed := range map[negotiate.Scheme]bool{"auto": true, "basic": true, "ntlm": false, "negotiate": false} {
		network := new(simnet.Network)
		t.Cleanup(network.Close)
		network.Listen("cloud.test:443", func(net.Conn) {})
		var seen atomic.Bool
		(&simnet.Proxy{Network: network}).Start("open.test:1080")
		(&simnet.Proxy{Network: network, Allow: func(login string) bool {
			seen.Store(strings.Contains(login, password))
			return seen.Load()
		}}).Start("closed.test:1080")
		login, _ := negotiate.New(negotiate.Options{Scheme: scheme})
		for host, works := range map[string]bool{"open.test:1080": true, "closed.test:1080": allowed} {
			via := &url.URL{Scheme: "socks5", Host: host, User: url.UserPassword(alice, password)}
			rules, _ := proxy.Config{HTTPSProxy: via.String()}.Compile()
			rt, _ := transport.Wrap(&http.Transport{DialContext: network.Dial}, proxy.NewRouter(rules), transport.Options{Login: login})
			conn, err := rt.DialTCP(t.Context(), "cloud.test:443")
			if err == nil {
				conn.Close()
			}
			if e, _ := errors.AsType[*transport.Error](err); works != (err == nil) || e != nil && e.HintCode != "proxy-auth-scheme" {
				t.Errorf("%s at %s: got %v", scheme, host, err)
			}
		}
		if seen.Load() != allowed {
			t.Errorf("%s: the password was seen: %v", scheme, seen.Load())
		}
	}
}

func TestNTLMAtOldProxies(t *testing.T) {
	nonce := []byte("12345678")
	challenge := "Proxy-Authenticate: NTLM " + base64.StdEncoding.EncodeToString(challengeMessage(nonce, unicodeFlag)) + "\r\n"
	for name, reply := range map[string]func(*http.Request) string{
		"HTTP/1.0": func(req *http.Request) string {
			persistence := "Proxy-Connection: " + req.Header.Get("Proxy-Connection") + "\r\n"
			return "HTTP/1.0 407 Log in\r\n" + challenge + persistence + "Content-Length: 0\r\n\r\n"
		},
		"no length": func(*http.Request) string { return "HTTP/1.1 407 Log in\r\n" + challenge + "\r\n" },
		"no length, and a page": func(*http.Request) string {
			return "HTTP/1.1 407 Log in\r\n" + challenge + "\r\n" + strings.Repeat("x", 9000)
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := offering("NTLM")
			p.intercept = func(step string, req *http.Request, conn net.Conn) bool {
				if step == "NTLM 1" {
					conn.(*proxyConn).nonce = nonce
					fmt.Fprint(conn, reply(req))
				}
				return step == "NTLM 1"
			}
			o := newOffice(t, negotiate.NTLM, p)
			o.check(o.get(targets["tunnel"]))
			o.expectSteps("NTLM 1, NTLM 3")
		})
	}
}
