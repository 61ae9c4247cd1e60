package domain_test

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/wayout/wayout/internal/proxylogin"
	"github.com/wayout/wayout/internal/test/lab"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
	"github.com/wayout/wayout/transport/negotiate"
)

// ntlmProxy starts the domain, and returns the NTLM port's URL and options that can log in to it.
// An empty password stands for the right one.
func ntlmProxy(l lab.Lab, password string) (string, transport.Options) {
	l.Helper()
	l.StartDomain()
	if password == "" {
		password = l.Get("NTLM_PASSWORD")
	}
	login, err := negotiate.New(negotiate.Options{})
	l.Check(err)
	user := url.UserPassword(l.Get("NTLM_USER"), password)
	return strings.Replace(l.Get("SQUID_NTLM"), "//", "//"+user.String()+"@", 1), transport.Options{Login: login}
}

func TestClientGoThroughNTLM(t *testing.T) {
	l := lab.Join(t)
	via, options := ntlmProxy(l, "")
	listWatchAndExec(l, via, options, "alice")
}

func TestKubectlPassesTheNTLMPort(t *testing.T) {
	l := lab.Join(t)
	via, _ := ntlmProxy(l, "")
	listWatchAndExecWithKubectl(l, []string{"https_proxy=" + via}, "alice")
}

func TestBodyPassesNTLMOnce(t *testing.T) {
	l := lab.Join(t)
	via, _ := ntlmProxy(l, "")
	postBodies(l, via, func() transport.Options { _, options := ntlmProxy(l, ""); return options }, "alice")
}

// A rejectionCounter counts the NTLM answers that a proxy rejects.
type rejectionCounter struct {
	transport.Login
	atomic.Int32
}

func (c *rejectionCounter) LogIn(ctx context.Context, session proxylogin.Session) error {
	send := session.Send
	session.Send = func(step proxylogin.Step) (proxylogin.Reply, error) {
		reply, err := send(step)
		if step.Kind == proxylogin.Answer && reply.Challenged() {
			c.Add(1)
		}
		return reply, err
	}
	return c.Login.LogIn(ctx, session)
}

func TestAWrongNTLMPasswordIsTriedSparingly(t *testing.T) {
	l := lab.Join(t)
	const wrong = "not-the-secret"
	via, options := ntlmProxy(l, wrong)
	rejections := &rejectionCounter{Login: options.Login}
	rt, err := transport.New(l.Router(proxy.Config{HTTPProxy: via, HTTPSProxy: via}), transport.Options{Login: rejections})
	l.Check(err)
	defer rt.CloseIdleConnections()
	var requests sync.WaitGroup
	for range 100 {
		for _, target := range []string{"http://outside.test/", "https://outside.test/"} {
			requests.Go(func() {
				resp, err := (&http.Client{Transport: rt}).Get(target)
				if err == nil {
					resp.Body.Close()
				}
				if hintCodeOf(err) != "proxy-credentials" || strings.Contains(err.Error(), wrong) {
					t.Errorf("%s: got %v", target, err)
				}
			})
		}
	}
	requests.Wait()
	if n := rejections.Load(); n < 1 || n > 3 {
		t.Errorf("Squid rejected %d logins, want 1 to 3", n)
	}
}
