package domain_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/wayout/wayout/internal/test/lab"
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
