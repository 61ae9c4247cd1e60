package negotiate_test

import (
	"errors"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/transport"
	"github.com/wayout/wayout/transport/negotiate"
)

func atOnce(n int, f func()) {
	var all sync.WaitGroup
	for range n {
		all.Go(f)
	}
	all.Wait()
}

func TestWrongPasswordIsTriedOnce(t *testing.T) {
	for name, tt := range map[string]struct{ user, offers string }{
		"NTLM":            {alice, "NTLM"},
		"Basic":           {alice, "Basic"},
		"ordinary, Basic": {"bob", "Basic"},
		"ordinary, both":  {"bob", "Basic NTLM"},
	} {
		eachTarget(t, name, func(t *testing.T, target string) {
			o := newOffice(t, "", offering(strings.Fields(tt.offers)...))
			o.logInAs(tt.user, newPassword)
			atOnce(200, func() { o.expectFailure(o.get(target), "proxy-credentials") })
			o.check(o.get("http://free.test/")) // It needs no login, so it works, and proves nothing.
			o.expectFailure(o.get(target), "proxy-credentials", "so as not to lock the account")
			if n := o.failedLogins(); n != 1 {
				t.Errorf("the proxy saw %d failed logins, want 1", n)
			}
		})
	}
}

func TestOpenTargetDoesNotVouchForAPassword(t *testing.T) {
	o := newOffice(t, negotiate.Basic, offering("Basic"))
	o.logInAs(alice, newPassword)
	for range 10 {
		o.check(o.get("http://free.test/"))
		o.expectFailure(o.get(targets["plain"]), "proxy-credentials")
	}
	if n := o.failedLogins(); n != 2 {
		t.Errorf("the proxy saw %d failed logins, want 2", n)
	}
}

func TestHangUpInPlaceOfAVerdictCounts(t *testing.T) {
	eachTarget(t, "", func(t *testing.T, target string) {
		p := offering("NTLM")
		p.intercept = func(step string, _ *http.Request, conn net.Conn) bool { return step == "NTLM 3" && conn.Close() == nil }
		o := newOffice(t, "", p)
		for range 5 {
			if o.get(target) == nil {
				t.Error("the request succeeded")
			}
		}
		if steps := o.takeSteps(); strings.Count(steps, "NTLM 3") != 1 {
			t.Errorf("the proxy saw %s", steps)
		}
	})
}

func TestRightPasswordIsNotHeldBack(t *testing.T) {
	for _, scheme := range []string{"NTLM", "Basic"} {
		t.Run(scheme, func(t *testing.T) {
			p := offering(scheme)
			p.intercept = func(step string, req *http.Request, conn net.Conn) bool {
				denied := req.Host == "denied.test" && step != "NTLM 1" // as Squid does, under a rule that names users
				if denied {
					refuse(conn, scheme)
				}
				return denied
			}
			o := newOffice(t, "", p)
			atOnce(200, func() {
				if err := o.get(targets["plain"]); err != nil {
					t.Error(err)
				}
			})
			for range 5 {
				o.expectFailure(o.get("http://denied.test/"), "proxy-credentials")
				o.check(o.getAfresh(targets["plain"]))
			}
		})
	}
}

func TestLoginsAreReported(t *testing.T) {
	for name, tt := range map[string]struct{ password, accepted string }{"right": {password, "NTLM"}, "wrong": {newPassword, ""}} {
		eachTarget(t, name, func(t *testing.T, target string) {
			o := newOffice(t, "", offering("Basic", "NTLM"))
			o.logInAs(alice, tt.password)
			want := &transport.LoginEvent{Proxy: "proxy.test:3128", User: alice, Offered: []string{"NTLM", "Basic"}, Accepted: tt.accepted}
			errors.As(o.get(target), &want.Err)
			sameError := cmp.Comparer(func(a, b *transport.Error) bool { return a == b })
			if diff := cmp.Diff(want, o.lastLogin.Load(), sameError); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
