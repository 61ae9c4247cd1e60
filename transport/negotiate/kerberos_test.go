package negotiate

import (
	"errors"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/internal/proxylogin"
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
		send := func(proxylogin.Step) (proxylogin.Reply, error) {
			return proxylogin.Reply{Status: http.StatusProxyAuthRequired, Challenges: []string{"Negotiate"}}, nil
		}
		err := login.LogIn(t.Context(), proxylogin.Session{Proxy: &url.URL{Host: "proxy.test:3128"}, Send: send, Account: new(OpenAccount)})
		var refusal *proxylogin.Error
		if !errors.As(err, &refusal) || !strings.HasPrefix(refusal.Code+": "+refusal.Hint, want) {
			t.Errorf("got %#v, want %q", err, want)
		}
	}
}
func TestTriesAtTheKDCGoThroughTheGuard(t *testing.T) {
	password, keytab := new(OpenAccount), new(OpenAccount)
	e := &exchange{Session: proxylogin.Session{Account: password, AccountOf: func(*url.Userinfo) proxylogin.Account { return keytab }}}
	for _, err := range []error{&kerberos.Error{Cause: kerberos.WrongPassword}, &kerberos.Error{Cause: kerberos.Unreachable}, nil} {
		_ = e.guardKDC(t.Context(), "", func() error { return err })
	}
	_ = e.guardKDC(t.Context(), "key", func() error { return &kerberos.Error{Cause: kerberos.WrongKey} })
	want := [][]proxylogin.Verdict{{proxylogin.Rejected, proxylogin.Unused, proxylogin.Accepted}, {proxylogin.Rejected}}
	if diff := cmp.Diff(want, [][]proxylogin.Verdict{password.verdicts, keytab.verdicts}); diff != "" {
		t.Errorf("verdicts on the password and the keytab (-want +got):\n%s", diff)
	}
}
