package domain_test

import (
	"bufio"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/wayout/wayout/internal/proxylogin"
	"github.com/wayout/wayout/internal/test/lab"
	"github.com/wayout/wayout/transport/negotiate"
)

// The test stands in for Squid, which only carries the messages to its helper and back.
func TestSquidsFakeNTLMHelperTakesTheLogin(t *testing.T) {
	l := lab.Join(t)
	helper := exec.CommandContext(t.Context(), "/usr/lib/squid/ntlm_fake_auth")
	in, err := helper.StdinPipe()
	l.Check(err)
	out, err := helper.StdoutPipe()
	l.Check(err)
	l.Check(helper.Start())
	t.Cleanup(func() { _ = helper.Wait() }) // The context has ended it.

	lines := bufio.NewScanner(out)
	send := func(step proxylogin.Step) (proxylogin.Reply, error) {
		verb := map[proxylogin.Kind]string{proxylogin.Open: "YR", proxylogin.Answer: "KK"}[step.Kind]
		fmt.Fprintln(in, verb, strings.TrimPrefix(step.Authorization, "NTLM "))
		lines.Scan()
		if challenge, ok := strings.CutPrefix(lines.Text(), "TT "); ok {
			return proxylogin.Reply{Status: http.StatusProxyAuthRequired, Challenges: []string{"NTLM " + challenge}}, nil
		}
		return proxylogin.Reply{Status: http.StatusOK}, nil
	}
	login, err := negotiate.New(negotiate.Options{Scheme: negotiate.NTLM})
	l.Check(err)
	via := &url.URL{Host: "proxy.test:3128", User: url.UserPassword(`LAB\alice`, "any")}
	l.Check(login.LogIn(t.Context(), proxylogin.Session{Proxy: via, Send: send, Account: unguarded{}}))
	if got := strings.ToLower(lines.Text()); !strings.HasPrefix(got, "af ") || !strings.Contains(got, "alice") {
		t.Errorf("the helper answered %q, want it to accept alice", lines.Text())
	}
}
