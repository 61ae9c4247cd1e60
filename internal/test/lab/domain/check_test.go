package domain_test

import (
	"strings"
	"testing"

	"github.com/wayout/wayout/internal/test/lab"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

// The guard tells a slow target from a slow rejection by a login for an address that fails at once.
func TestSquidJudgesALoginForTheAddressOfACheck(t *testing.T) {
	l := lab.Join(t)
	ntlm, options := ntlmProxy(l, "")
	wrongNTLM, _ := ntlmProxy(l, "not-for-the-check")
	for _, tt := range []struct {
		via, accepted string
		code          transport.HintCode
	}{
		{l.Get("SQUID"), "Basic", "proxy-gateway"},
		{strings.Replace(l.Get("SQUID"), l.Get("PROXY_PASSWORD"), "not-for-the-check", 1), "", "proxy-credentials"},
		{ntlm, "NTLM", "proxy-gateway"},
		{wrongNTLM, "", "proxy-credentials"},
	} {
		var login transport.LoginEvent
		options.ObserveLogin = func(e transport.LoginEvent) { login = e }
		rt, err := transport.New(l.Router(proxy.Config{HTTPSProxy: tt.via}), options)
		l.Check(err)
		_, err = rt.DialTCP(t.Context(), "233.252.0.2:443")
		if hintCodeOf(err) != tt.code || login.Accepted != tt.accepted {
			t.Errorf("got %+v and %v, want %q and %s", login, err, tt.accepted, tt.code)
		}
	}
}
