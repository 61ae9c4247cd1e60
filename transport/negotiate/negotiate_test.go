package negotiate_test

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/wayout/wayout/internal/proxylogin"
	"github.com/wayout/wayout/transport"
	"github.com/wayout/wayout/transport/negotiate"
)

func TestSchemeIsChosenAndRemembered(t *testing.T) {
	for name, tt := range map[string]struct {
		scheme       negotiate.Scheme
		user, offers string
		first, later string
	}{
		"NTLM":                   {"", alice, "NTLM", "none, NTLM 1, NTLM 3", "NTLM 1, NTLM 3"},
		"NTLM before Basic":      {"", alice, "Basic NTLM", "none, NTLM 1, NTLM 3", "NTLM 1, NTLM 3"},
		"user@domain":            {"", "zoë@corp.test", "Basic NTLM", "none, NTLM 1, NTLM 3", "NTLM 1, NTLM 3"},
		"NTLM named Negotiate":   {"", alice, "Basic Negotiate", "none, Negotiate 1, Negotiate 3", "Negotiate 1, Negotiate 3"},
		"nothing but Basic":      {"", alice, "Basic", "none, Basic", "Basic"},
		"ordinary user":          {"", "bob", "Basic NTLM", "none, Basic", "Basic"},
		"ordinary user, NTLM":    {"", "bob", "NTLM", "none, NTLM 1, NTLM 3", "NTLM 1, NTLM 3"},
		"Basic asked for":        {negotiate.Basic, alice, "Basic NTLM", "Basic", "Basic"},
		"NTLM asked for":         {negotiate.NTLM, "bob", "Basic NTLM", "NTLM 1, NTLM 3", "NTLM 1, NTLM 3"},
		"NTLM under either name": {negotiate.NTLM, alice, "Negotiate", "NTLM 1, Negotiate 1, Negotiate 3", "Negotiate 1, Negotiate 3"},
	} {
		eachTarget(t, name, func(t *testing.T, target string) {
			o := newOffice(t, tt.scheme, offering(strings.Fields(tt.offers)...))
			o.logInAs(tt.user, password)
			o.check(o.get(target))
			o.expectSteps(tt.first)
			o.check(o.getAfresh(target))
			o.expectSteps(tt.later)
		})
	}
}

func TestRefusalNamesItsCause(t *testing.T) {
	for name, tt := range map[string]struct {
		scheme negotiate.Scheme
		user   *url.Userinfo
		offer  string
		code   transport.HintCode
		text   string
	}{
		"NTLM not offered": {
			negotiate.NTLM,
			url.UserPassword(alice, password),
			"Basic",
			"proxy-auth-scheme",
			"set to ntlm, which the proxy does not offer; it asks for Basic",
		},
		"Basic not offered": {
			negotiate.Basic,
			url.UserPassword(alice, password),
			"NTLM",
			"proxy-auth-scheme",
			"set to basic, which the proxy does not offer; it asks for NTLM",
		},
		"Negotiate not offered": {negotiate.Negotiate, url.UserPassword(alice, password), "NTLM", "proxy-auth-scheme", "set to negotiate"},
		"Digest": {
			"",
			url.UserPassword(alice, password),
			`Digest realm="SECRET, Basic x"`,
			"proxy-auth-scheme",
			"asks for Digest, which is not supported",
		},
		"no user":             {"", nil, "NTLM", "proxy-credentials", `DOMAIN\user`},
		"no user, for Basic":  {"", nil, "Basic", "proxy-credentials", "wants a login"},
		"wrong password":      {"", url.UserPassword(alice, newPassword), "NTLM", "proxy-credentials", "407"},
		"no domain":           {negotiate.NTLM, url.UserPassword("alice", newPassword), "NTLM", "proxy-credentials", `DOMAIN\user`},
		"two backslashes":     {"", url.UserPassword(`CORP\\alice`, newPassword), "NTLM", "proxy-credentials", "one backslash"},
		"NTLM, but Negotiate": {negotiate.NTLM, nil, "Negotiate", "proxy-auth-scheme", "it asks for Negotiate"},
	} {
		eachTarget(t, name, func(t *testing.T, target string) {
			o := newOffice(t, tt.scheme, offering(tt.offer))
			o.user.Store(tt.user)
			for range 2 { // The second time, the offer is remembered.
				o.expectFailure(o.get(target), tt.code, "proxy-auth: ", tt.text)
			}
		})
	}
}

func TestDomainPasswordDoesNotFallBackToBasic(t *testing.T) {
	for name, tt := range map[string]struct {
		better, password string
		midLogin         []string // the challenges that answer the first step, in place of NTLM's
		text             string
	}{
		"after a rejection":            {"NTLM", newPassword, nil, "check the proxy's user name"},
		"after a 407 with no scheme":   {"NTLM", password, []string{}, "sent no NTLM challenge"},
		"after a 407 with Basic alone": {"NTLM", password, []string{"Basic"}, "sent no NTLM challenge"},
		"with no Kerberos ticket":      {"Negotiate", password, []string{"Negotiate", "Basic"}, "only if the login is set to basic"},
	} {
		eachTarget(t, name, func(t *testing.T, target string) {
			p := offering(tt.better, "Basic")
			p.intercept = func(step string, _ *http.Request, conn net.Conn) bool {
				if step != tt.better+" 1" || tt.midLogin == nil {
					return false
				}
				refuse(conn, tt.midLogin...)
				return true
			}
			o := newOffice(t, "", p)
			o.logInAs(alice, tt.password)
			for range 5 {
				if err := o.get(target); err == nil || !strings.Contains(err.Error(), tt.text) {
					t.Errorf("got %v, want %q", err, tt.text)
				}
			}
			if steps := o.takeSteps(); strings.Contains(steps, "Basic") {
				t.Errorf("the proxy saw %s", steps)
			}
		})
	}
}

func TestEveryKindOfConnectionLogsIn(t *testing.T) {
	for name, secure := range map[string]*tls.Config{"http proxy": nil, "https proxy": {}} {
		t.Run(name, func(t *testing.T) {
			o := newOffice(t, negotiate.NTLM, &domainProxy{offers: []string{"NTLM"}, secure: secure})
			for _, target := range targets {
				o.check(o.get(target))
				o.check(o.get(target))
				if steps := o.takeSteps(); strings.Count(steps, "NTLM 3") != 1 {
					t.Errorf("%s: two requests took the steps %s", target, steps)
				}
				u, _ := url.Parse(target)
				if report := transport.Probe(t.Context(), o.transport, u, transport.ProbeOptions{}); report.Err != nil ||
					report.Status == 0 {
					t.Errorf("%s: the probe gave %+v", target, report)
				}
				o.expectSteps("NTLM 1, NTLM 3")
			}
			conn, err := o.transport.DialTCP(t.Context(), "cloud.test:443")
			o.check(err)
			defer conn.Close()
			fmt.Fprint(conn, "GET / HTTP/1.0\r\n\r\n")
			if got, _ := io.ReadAll(conn); !strings.Contains(string(got), "HTTPS server") {
				t.Errorf("the raw dial gave %q", got)
			}
		})
	}
}

func TestTunnelReadsPastThePageOfA407(t *testing.T) {
	for name, tt := range map[string]struct{ rest string }{
		"with a length": {"Content-Length: 9000\r\n\r\n" + strings.Repeat("x", 9000)},
		"chunked":       {"Transfer-Encoding: chunked\r\n\r\n4\r\npage\r\n0\r\nTrailer: x\r\n\r\n"},
		"unframed":      {"\r\npage"},
	} {
		t.Run(name, func(t *testing.T) {
			p := offering("NTLM")
			p.intercept = func(step string, _ *http.Request, conn net.Conn) bool {
				if step == "none" {
					fmt.Fprint(conn, "HTTP/1.1 407 Log in\r\nProxy-Authenticate: NTLM\r\n", tt.rest)
				}
				return step == "none"
			}
			o := newOffice(t, "", p)
			o.check(o.get(targets["tunnel"]))
			o.expectSteps("none, NTLM 1, NTLM 3")
		})
	}
}

func TestLoginsShareNoConnection(t *testing.T) {
	o := newOffice(t, "", offering("NTLM"))
	for _, user := range []string{alice, `CORP\bob`, alice, `CORP\bob`} {
		o.logInAs(user, password)
		var requests sync.WaitGroup
		for range 8 {
			requests.Go(func() {
				if got, err := o.send(t.Context(), http.MethodGet, targets["plain"], nil); got != user+" " {
					t.Errorf("the request of %s passed as %q, %v", user, got, err)
				}
			})
		}
		requests.Wait()
	}
	o.logInAs(alice, newPassword)
	o.expectFailure(o.get(targets["plain"]), "proxy-credentials")
	o.user.Store(nil)
	o.expectFailure(o.get(targets["plain"]), "proxy-credentials")
}

func TestRotatedPasswordIsPickedUp(t *testing.T) {
	eachTarget(t, "", func(t *testing.T, target string) {
		o := newOffice(t, "", offering("NTLM"))
		o.check(o.get(target))
		o.locked(func() { o.password = newPassword })
		for range 4 {
			o.expectFailure(o.getAfresh(target), "proxy-credentials")
		}
		o.logInAs(alice, newPassword)
		o.check(o.get(target))
	})
}

// challengeWith returns a proxy that answers the first steps of NTLM with this message and headers.
func challengeWith(times int, message []byte, headers string) *domainProxy {
	p := offering("NTLM")
	p.intercept = func(step string, _ *http.Request, conn net.Conn) (answered bool) {
		p.locked(func() {
			if answered = step == "NTLM 1" && times > 0; answered {
				times--
			}
		})
		if answered {
			refuse(conn, "NTLM "+base64.StdEncoding.EncodeToString(message)+headers)
		}
		return answered
	}
	return p
}

func TestBrokenHandshake(t *testing.T) {
	const closing = "\r\nConnection: close"
	good := challengeMessage([]byte("12345678"), unicodeFlag)
	eachTarget(t, "closed once", func(t *testing.T, target string) {
		o := newOffice(t, negotiate.NTLM, challengeWith(1, good, closing))
		o.check(o.get(target))
		o.expectSteps("NTLM 1, NTLM 1, NTLM 3")
	})
	eachTarget(t, "closed each time", func(t *testing.T, target string) {
		o := newOffice(t, negotiate.NTLM, challengeWith(3, good, closing))
		o.expectFailure(o.get(target), "proxy-login-broken", "in the middle of the login")
		o.expectSteps("NTLM 1, NTLM 1, NTLM 1")
	})
	for name, message := range map[string][]byte{
		"NTLMv1":    challengeMessage(nil, unicodeFlag|lmKeyFlag),
		"cut short": good[:30],
		"garbage":   []byte(strings.Repeat("SECRET", 20)),
	} {
		eachTarget(t, name, func(t *testing.T, target string) {
			o := newOffice(t, negotiate.NTLM, challengeWith(1, message, ""))
			o.expectFailure(o.get(target), "proxy-login-broken", "challenge")
			o.expectSteps("NTLM 1")
		})
	}
}

func TestCancellationEndsEachStep(t *testing.T) {
	for _, stalled := range []string{"none", "NTLM 1", "NTLM 3"} {
		eachTarget(t, stalled, func(t *testing.T, target string) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			p := offering("NTLM")
			p.intercept = func(step string, _ *http.Request, _ net.Conn) bool {
				if step == stalled {
					cancel()
				}
				return step == stalled
			}
			if _, err := newOffice(t, "", p).send(ctx, http.MethodGet, target, nil); !errors.Is(err, context.Canceled) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestStepPrintsNoHeader(t *testing.T) {
	step := proxylogin.Step{Authorization: "Basic SECRET"}
	if printed := fmt.Sprintf("%v %+v %#v %s", step, &step, step, step); strings.Contains(printed, "SECRET") {
		t.Errorf("a secret shows in %s", printed)
	}
}

// Whatever the challenge, the answer is NTLMv2 or there is none.
func FuzzChallenge(f *testing.F) {
	good := challengeMessage([]byte("12345678"), unicodeFlag)
	f.Add("NTLM ", good)
	f.Add(`Basic realm="a, b", NTLM `, good)
	f.Add("NTLM ", append(good[:40:40], "\x08\x00\x08\x00\x30\x00\x00\x00\x07\x00\xff\xff\x00\x00\x00\x00"...))
	f.Add("NTLM ", append(good[:40:40], "\xff\xff\xff\xff\xff\xff\xff\xff"...))
	f.Add(`"`, []byte{})
	f.Fuzz(func(t *testing.T, prefix string, challenge []byte) {
		login, _ := negotiate.New(negotiate.Options{Scheme: negotiate.NTLM})
		via := &url.URL{Host: "proxy.test", User: url.UserPassword(alice, password)}
		send := func(step proxylogin.Step) (proxylogin.Reply, error) {
			if step.Kind == proxylogin.Answer {
				_, encoded, _ := strings.Cut(step.Authorization, " ")
				answer, _ := base64.StdEncoding.DecodeString(encoded)
				if response := ntlmField(answer, 20); len(response) <= 24 && len(challenge) < 1<<15 {
					t.Errorf("the response has %d bytes, as in NTLMv1", len(response))
				}
			}
			return proxylogin.Reply{Status: 407, Challenges: []string{prefix + base64.StdEncoding.EncodeToString(challenge)}}, nil
		}
		err := login.LogIn(t.Context(), proxylogin.Session{Proxy: via, Send: send, Account: new(negotiate.OpenAccount)})
		if !errors.As(err, new(*proxylogin.Error)) {
			t.Errorf("got %v, want a proxylogin.Error", err)
		}
	})
}
