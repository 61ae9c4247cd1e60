package negotiate

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wayout/wayout/transport"
	"github.com/wayout/wayout/transport/negotiate/internal/kerberos"
)

func TestKerberosOptionsAreChecked(t *testing.T) {
	for service, ok := range map[string]bool{
		"": true, "HTTP": true, "HTTP@proxy": true, "HTTP/proxy": true, "HTTP/proxy@CORP": true,
		"HTTP/": false, "@CORP": false, "HTTP proxy": false, "http://proxy": false,
	} {
		if _, err := New(Options{KerberosEnv: os.Getenv, KerberosService: service}); (err == nil) != ok {
			t.Errorf("%q: got the error %v", service, err)
		}
	}
	if _, err := New(Options{KerberosService: "HTTP"}); err == nil {
		t.Error("a service name was accepted with Kerberos off")
	}
}

func TestKerberosReadsTheEnvironmentOnlyIfAsked(t *testing.T) {
	config := filepath.Join(t.TempDir(), "krb5.conf")
	if err := os.WriteFile(config, []byte("[libdefaults]\nnonsense\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KRB5_CONFIG", config)
	for want, getenv := range map[string]func(string) string{
		"kerberos-no-ticket: set KerberosEnv": nil,
		"kerberos-config: correct the file":   os.Getenv,
	} {
		login, _ := New(Options{KerberosEnv: getenv})
		err := login.LogIn(t.Context(), &url.URL{Host: "proxy.test:3128"}, func(transport.LoginStep) (transport.LoginReply, error) {
			return transport.LoginReply{Status: http.StatusProxyAuthRequired, Challenges: []string{"Negotiate"}}, nil
		})
		var refusal *transport.LoginError
		if !errors.As(err, &refusal) || !strings.HasPrefix(string(refusal.Code)+": "+refusal.Hint, want) {
			t.Errorf("got %#v, want %q", err, want)
		}
	}
}

func TestTriesAtTheKDCCountWithThoseAtTheProxy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		login, _ := New(Options{Scheme: Basic})
		proxy := &url.URL{Host: "proxy.test:3128", User: url.UserPassword("alice@CORP.TEST", "wrong")}
		var tries atomic.Int64
		atProxy := func(ctx context.Context) error {
			return login.LogIn(ctx, proxy, func(step transport.LoginStep) (transport.LoginReply, error) {
				if step.Authorization != "" {
					tries.Add(1)
				}
				return transport.LoginReply{Status: http.StatusProxyAuthRequired, Challenges: []string{"Basic"}}, nil
			})
		}
		atKDC := func(ctx context.Context) error {
			return (&exchange{login: login, proxy: proxy}).guardPassword(ctx, func() error {
				tries.Add(1)
				time.Sleep(time.Second)
				return &kerberos.Error{Cause: kerberos.WrongPassword}
			})
		}
		for minute, order := range [][2]func(context.Context) error{{atProxy, atKDC}, {atKDC, atProxy}} {
			tries.Store(0)
			_ = order[0](t.Context())
			var requests sync.WaitGroup
			for range 200 {
				requests.Go(func() { _ = order[1](t.Context()) })
			}
			requests.Wait()
			if got := tries.Load(); got != 3 {
				t.Errorf("minute %d: got %d tries, want 3", minute, got)
			}
			time.Sleep(time.Minute)
		}
	})
}
