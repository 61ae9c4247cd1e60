package negotiate_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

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

func TestWrongPasswordIsTriedThreeTimes(t *testing.T) {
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
			if n := o.failedLogins(); n != 3 {
				t.Errorf("the proxy saw %d failed logins, want 3", n)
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
	if n := o.failedLogins(); n != 3 {
		t.Errorf("the proxy saw %d failed logins, want 3", n)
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
		if steps := o.takeSteps(); strings.Count(steps, "NTLM 3") != 3 {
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

// basicLogin returns a function that logs in, by one Login, to a proxy that gives
// the password this status after this long. It counts the tries.
func basicLogin(tries *atomic.Int32) func(ctx context.Context, status int, after time.Duration) error {
	login, _ := negotiate.New(negotiate.Options{Scheme: negotiate.Basic})
	via := &url.URL{Host: "proxy.test", User: url.UserPassword(alice, password)}
	return func(ctx context.Context, status int, after time.Duration) error {
		return login.LogIn(ctx, via, func(step transport.LoginStep) (transport.LoginReply, error) {
			if step.Authorization == "" {
				return transport.LoginReply{Status: 407, Challenges: []string{"Basic"}}, nil
			}
			tries.Add(1)
			time.Sleep(after)
			return transport.LoginReply{Status: status}, nil
		})
	}
}

func TestTriesComeBackEachMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tries atomic.Int32
		logIn := basicLogin(&tries)
		for second := range 300 {
			atOnce(5, func() { _ = logIn(t.Context(), 407, 0) })
			if got, want := int(tries.Load()), 3*(second/60+1); got != want {
				t.Fatalf("%d tries after %d s, want %d", got, second, want)
			}
			time.Sleep(time.Second)
		}
		if err := logIn(t.Context(), 200, 0); err != nil {
			t.Errorf("once the proxy takes the password: %v", err)
		}
	})
}

func TestWaitingForATurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tries atomic.Int32
		logIn := basicLogin(&tries)
		behindSlowOnes := func(ctx context.Context, slow int) (time.Duration, error) {
			var requests sync.WaitGroup
			defer requests.Wait()
			for range slow {
				requests.Go(func() { _ = logIn(t.Context(), 200, 5*time.Second) })
			}
			synctest.Wait()
			start := time.Now()
			err := logIn(ctx, 200, 0)
			return time.Since(start), err
		}
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		if waited, err := behindSlowOnes(ctx, 3); waited != 3*time.Second || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("an untried password waited %v: %v", waited, err)
		}
		if waited, err := behindSlowOnes(t.Context(), 200); waited != 0 || err != nil {
			t.Errorf("a password that has just worked waited %v: %v", waited, err)
		}
		time.Sleep(30 * time.Second)
		if waited, err := behindSlowOnes(t.Context(), 3); waited != 2*time.Second || err != nil {
			t.Errorf("after a pause, it waited %v: %v", waited, err)
		}
	})
}
