package domain_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wayout/wayout/internal/proxylogin"
	"github.com/wayout/wayout/internal/test/lab"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
	"github.com/wayout/wayout/transport/negotiate"
)

// A realmUser is a new account of the lab's realm, with Kerberos files of its own.
type realmUser struct {
	lab.Lab
	name, password string
	dir            string
	env            map[string]string
	proxy          *url.URL
	service        string
}

// newRealmUser makes an account that has no ticket or keytab yet.
func newRealmUser(t *testing.T) *realmUser {
	t.Helper()
	l := lab.Join(t)
	l.StartDomain()
	u := &realmUser{Lab: l, name: "user-" + strings.ToLower(rand.Text()[:8]) + "@LAB.TEST", password: rand.Text(), dir: t.TempDir()}
	u.env = map[string]string{"KRB5_CONFIG": l.Get("KRB5_CONFIG"), "KRB5CCNAME": "FILE:" + filepath.Join(u.dir, "cache")}
	var err error
	u.proxy, err = url.Parse(l.Get("SQUID_KERBEROS"))
	l.Check(err)
	l.Kadmin("addprinc", "-pw", u.password, u.name)
	return u
}

// environ returns the user's variables.
func (u *realmUser) environ() []string {
	env := []string{"http_proxy=" + u.proxy.String(), "https_proxy=" + u.proxy.String()}
	for name, value := range u.env {
		env = append(env, name+"="+value)
	}
	return env
}

// command returns a command that has the user's variables and no others.
func (u *realmUser) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Env = u.environ()
	return cmd
}

func (u *realmUser) kinit(args ...string) {
	u.Helper()
	cmd := u.command("kinit", append(args, u.name)...)
	cmd.Stdin = strings.NewReader(u.password + "\n")
	if out, err := cmd.CombinedOutput(); err != nil {
		u.Fatalf("kinit: %v\n%s", err, out)
	}
}

// useKeytab gives the account new keys, and adds them to its keytab.
func (u *realmUser) useKeytab() { u.useKeytabOf("aes256-cts,aes128-cts") }

// useKeytabOf is useKeytab with keys of these ciphers alone.
func (u *realmUser) useKeytabOf(ciphers string) {
	u.env["KRB5_CLIENT_KTNAME"] = filepath.Join(u.dir, "keytab")
	u.Kadmin("ktadd", "-e", ciphers, "-k", u.env["KRB5_CLIENT_KTNAME"], u.name)
}

func (u *realmUser) usePassword() { u.proxy.User = url.UserPassword(u.name, u.password) }

func (u *realmUser) write(name, text string) string {
	path := filepath.Join(u.dir, name)
	u.Check(os.WriteFile(path, []byte(text), 0o600))
	return path
}

// configure puts settings ahead of the lab's.
func (u *realmUser) configure(text string) {
	u.env["KRB5_CONFIG"] = u.write("krb5.conf", text) + ":" + u.Get("KRB5_CONFIG")
}

func (u *realmUser) options() transport.Options {
	login, err := negotiate.New(negotiate.Options{KerberosEnv: func(name string) string { return u.env[name] }, KerberosService: u.service})
	u.Check(err)
	return transport.Options{Login: login}
}

// getter returns a function that makes one request, and closes its connection so that the next must log in.
func (u *realmUser) getter(options transport.Options) func() error {
	rt, err := transport.New(u.Router(proxy.Config{HTTPProxy: u.proxy.String()}), options)
	u.Check(err)
	client := &http.Client{Transport: rt, Timeout: time.Minute}
	return func() error {
		defer client.CloseIdleConnections()
		resp, err := client.Get("http://outside.test/kerberos")
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return errors.New(resp.Status)
		}
		return nil
	}
}

// kdcEvents returns a function that counts the KDC's new log lines about the user that have a text.
func (u *realmUser) kdcEvents() func(text string) int {
	log := u.Tail("logs/kdc.log")
	return func(text string) (n int) {
		for line := range strings.Lines(log()) {
			if strings.Contains(line, u.name) && strings.Contains(line, text) {
				n++
			}
		}
		return n
	}
}

func hintCodeOf(err error) transport.HintCode {
	var failure *transport.Error
	if !errors.As(err, &failure) {
		return ""
	}
	return failure.HintCode
}

// distributionConfig is a krb5.conf as a distribution ships it, with the lab's realm
// added. Its default realm is not the user's, and that realm's KDC is a closed port.
const distributionConfig = `[libdefaults]
	default_realm = ELSEWHERE.TEST
	dns_lookup_kdc = false
	dns_canonicalize_hostname = fallback
	rdns = false
	forwardable = true
	ccache_type = 4

[realms]
	ELSEWHERE.TEST = {
		kdc = 192.0.2.1:9
		admin_server = 192.0.2.1:9
	}
	LAB.TEST = {
		kdc = 192.0.2.1
	}

[domain_realm]
	.elsewhere.test = ELSEWHERE.TEST
`

func TestKerberosLogsInOnceForManyRequests(t *testing.T) {
	for name, arrange := range map[string]func(*realmUser){
		"cache":      func(u *realmUser) { u.kinit() },
		"collection": func(u *realmUser) { u.env["KRB5CCNAME"] = "DIR:" + u.dir; u.kinit() },
		"default_ccache_name": func(u *realmUser) {
			delete(u.env, "KRB5CCNAME")
			u.configure("[libdefaults]\ndefault_ccache_name = FILE:" + u.dir + "/cache-%{uid}\ndns_canonicalize_hostname = fallback\n")
			u.kinit()
		},
		"another default realm": func(u *realmUser) {
			u.env["KRB5_CONFIG"] = u.write("krb5.conf", distributionConfig)
			u.kinit()
		},
		"keytab":             (*realmUser).useKeytab,
		"keytab, SHA-2":      func(u *realmUser) { u.useKeytabOf("aes256-sha2") },
		"keytab, RC4":        func(u *realmUser) { u.useKeytabOf("rc4-hmac") },
		"keytab, keyring":    func(u *realmUser) { u.useKeytab(); u.env["KRB5CCNAME"] = "KEYRING:persistent:0" },
		"password":           (*realmUser).usePassword,
		"password, no proof": func(u *realmUser) { u.Kadmin("modprinc", "-requires_preauth", u.name); u.usePassword() },
		"password, AES-128": func(u *realmUser) {
			u.Kadmin("cpw", "-e", "aes128-cts:special", "-pw", u.password, u.name)
			u.usePassword()
		},
		`DOMAIN\user`: func(u *realmUser) {
			u.proxy.User = url.UserPassword(`LAB\`+strings.TrimSuffix(u.name, "@LAB.TEST"), u.password)
		},
		"bare name": func(u *realmUser) {
			u.proxy.User = url.UserPassword(strings.TrimSuffix(u.name, "@LAB.TEST"), u.password)
		},
		"sign-in name, cache": func(u *realmUser) {
			u.kinit()
			u.proxy.User = url.UserPassword(strings.Replace(u.name, "@LAB.TEST", "@mail.test", 1), u.password)
		},
		"UDP alone": func(u *realmUser) {
			u.usePassword()
			u.env["KRB5_CONFIG"] = u.write("krb5.conf", "[realms]\nLAB.TEST = {\nkdc = 192.0.2.1:750\n}\n")
		},
		"service name":        func(u *realmUser) { u.kinit(); u.proxy.Host, u.service = "192.0.2.1:3131", "HTTP/proxy.test" },
		"first KDC is closed": func(u *realmUser) { u.usePassword(); u.configure("[realms]\nLAB.TEST = {\nkdc = 192.0.2.1:9\n}\n") },
	} {
		t.Run(name, func(t *testing.T) {
			u := newRealmUser(t)
			arrange(u)
			log, events, get := u.Tail("domain-access.log"), u.kdcEvents(), u.getter(u.options())
			var requests sync.WaitGroup
			for range 4 {
				requests.Go(func() {
					if err := get(); err != nil {
						t.Error(err)
					}
				})
			}
			requests.Wait()
			expectLogged(u.Lab, log, "/200 GET http://outside.test/kerberos", u.name)
			if got := events("TGS_REQ"); got != 1 {
				t.Errorf("the KDC was asked for %d service tickets, want 1", got)
			}
		})
	}
}

func TestClientGoPassesTheKerberosPort(t *testing.T) {
	u := newRealmUser(t)
	u.kinit()
	listWatchAndExec(u.Lab, u.proxy.String(), u.options(), u.name)
}

func TestKubectlPassesTheKerberosPort(t *testing.T) {
	u := newRealmUser(t)
	u.kinit()
	listWatchAndExecWithKubectl(u.Lab, u.environ(), u.name)
}

func TestBodyPassesKerberosOnce(t *testing.T) {
	u := newRealmUser(t)
	u.kinit()
	postBodies(u.Lab, u.proxy.String(), u.options, u.name)
}

// Squid takes a ticket for five minutes after its end, so the KDC's log has to show the replacement.
func TestATicketIsReplacedInMidRun(t *testing.T) {
	const life = 5 * time.Second
	shorten := func(u *realmUser) { u.Kadmin("modprinc", "-maxlife", life.String(), u.name) }
	for name, tt := range map[string]struct{ before, during func(*realmUser) }{
		"by kinit":        {func(u *realmUser) { u.kinit("-l", life.String()) }, func(u *realmUser) { u.kinit() }},
		"from a keytab":   {func(u *realmUser) { shorten(u); u.useKeytab() }, func(*realmUser) {}},
		"from a password": {func(u *realmUser) { shorten(u); u.usePassword() }, func(*realmUser) {}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newRealmUser(t)
			tt.before(u)
			events, get := u.kdcEvents(), u.getter(u.options())
			u.Check(get())
			var run sync.WaitGroup
			defer run.Wait()
			run.Go(func() {
				for end := time.Now().Add(life + time.Second); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
					if err := get(); err != nil {
						t.Error(err)
						return
					}
				}
			})
			tt.during(u)
			run.Wait()
			if got := events("TGS_REQ"); got < 2 {
				t.Errorf("the KDC issued %d service tickets, want a replacement", got)
			}
		})
	}
}

func TestARotatedKeytabIsTakenUp(t *testing.T) {
	u := newRealmUser(t)
	u.useKeytab()
	events, get := u.kdcEvents(), u.getter(u.options())
	u.Check(get())
	u.Kadmin("ktadd", "-k", u.env["KRB5_CLIENT_KTNAME"], u.name)
	u.Check(get())
	if logins, failed := events("for krbtgt/")-events("NEEDED_PREAUTH"), events("PREAUTH_FAILED"); logins != 2 || failed != 0 {
		t.Errorf("got %d logins, of which %d failed; want 2 and 0", logins, failed)
	}
}

func TestAWrongKerberosPasswordIsTriedSparinglyUntilItIsMended(t *testing.T) {
	u := newRealmUser(t)
	options := u.options()
	options.ProxyAuthFile = u.write("login", u.name+":not-"+u.password)
	events, get := u.kdcEvents(), u.getter(options)
	var requests sync.WaitGroup
	for range 200 {
		requests.Go(func() {
			if err := get(); hintCodeOf(err) != "proxy-credentials" || strings.Contains(fmt.Sprintf("%+v", err), u.password) {
				t.Errorf("got %v, want a rejected password that is not shown", err)
			}
		})
	}
	requests.Wait()
	if got := events("PREAUTH_FAILED"); got < 1 || got > 3 {
		t.Errorf("the KDC saw %d failed logins, want 1 to 3", got)
	}

	u.write("login", u.name+":"+u.password)
	u.Check(get())
}

// encodedSecret matches a ticket or a key in base64, in hex, or as fmt prints bytes.
var encodedSecret = regexp.MustCompile(`[[:alnum:]+/]{100}|[[:xdigit:]]{32}|(\d+ ){15}`)

func TestErrorsAndDoctorNameTheKerberosCause(t *testing.T) {
	for name, tt := range map[string]struct {
		arrange func(*realmUser)
		code    transport.HintCode
		text    string
	}{
		"no ticket":   {func(*realmUser) {}, "kerberos-no-ticket", "run kinit"},
		"KCM":         {func(u *realmUser) { u.env["KRB5CCNAME"] = "KCM:" }, "kerberos-no-ticket", "KRB5CCNAME=FILE:"},
		"empty cache": {func(u *realmUser) { u.write("cache", "") }, "kerberos-config", "is empty"},
		"expired":     {func(u *realmUser) { u.kinit("-l", "2s"); time.Sleep(2 * time.Second) }, "kerberos-expired", "expired at"},
		"unknown service": {
			func(u *realmUser) { u.kinit(); u.proxy.Host = "192.0.2.1:3131" }, "kerberos-service", "HTTP/192.0.2.1@LAB.TEST",
		},
		"another service": {
			func(u *realmUser) {
				u.kinit()
				u.service = "HTTP/" + u.name
				u.Kadmin("addprinc", "-randkey", u.service)
			}, "kerberos-rejected", "did not accept",
		},
		"unreachable KDC": {
			func(u *realmUser) {
				u.kinit()
				u.env["KRB5_CONFIG"] = u.write("krb5.conf", "[realms]\nLAB.TEST = {\nkdc = 192.0.2.1:9\n}\n")
			}, "kerberos-kdc", "192.0.2.1:9",
		},
		// The KDC gives its time in whole seconds, so no clock is within this limit.
		"clock skew": {
			func(u *realmUser) { u.usePassword(); u.configure("[libdefaults]\nclockskew = 1ns\nkdc_timesync = 0\n") },
			"kerberos-clock-skew",
			"set the clock",
		},
		"wrong password": {func(u *realmUser) { u.password += "x"; u.usePassword() }, "proxy-credentials", "rejected the password"},
		"unknown user":   {func(u *realmUser) { u.name = "x" + u.name; u.usePassword() }, "proxy-credentials", "does not know the user"},
		"locked": {
			func(u *realmUser) { u.Kadmin("modprinc", "-allow_tix", u.name); u.usePassword() },
			"proxy-credentials",
			"locked",
		},
		"Camellia keytab": {func(u *realmUser) { u.useKeytabOf("camellia256-cts") }, "kerberos-config", "no AES or RC4 key"},
		"outdated keytab": {
			func(u *realmUser) { u.useKeytab(); u.Kadmin("cpw", "-randkey", u.name) }, "kerberos-config", "rejected the key",
		},
	} {
		t.Run(name, func(t *testing.T) {
			u := newRealmUser(t)
			tt.arrange(u)
			err := u.getter(u.options())()
			if got := hintCodeOf(err); got != tt.code {
				t.Fatalf("got the code %q, want %q: %v", got, tt.code, err)
			}
			out, _ := u.command(u.Wayout(), "doctor", "--json", "--other-route=false", "--proxy-service-name="+u.service,
				"http://outside.test/").Output()
			var report struct {
				OK       bool
				Warnings []struct{ Code transport.HintCode }
			}
			u.Check(json.Unmarshal(out, &report))
			if report.OK || len(report.Warnings) != 1 || report.Warnings[0].Code != tt.code {
				t.Errorf("want doctor to fail with %s:\n%s", tt.code, out)
			}
			for _, text := range []string{err.Error(), string(out)} {
				if !strings.Contains(text, tt.text) || strings.Contains(text, u.password) || encodedSecret.MatchString(text) {
					t.Errorf("want %q and no password, ticket or key in:\n%s", tt.text, text)
				}
			}
		})
	}
}

// An unguarded account allows every try.
type unguarded struct{}

func (unguarded) HeldBack() error    { return nil }
func (unguarded) FailedAs() []string { return nil }
func (unguarded) Forgive()           {}

func (unguarded) Try(_ context.Context, _ string, use func() (proxylogin.Verdict, error)) error {
	_, err := use()
	return err
}

// The clock of a synctest bubble stands in the year 2000, and the KDC's does not.
func TestAWrongClockIsNamedIfItMayNotBeCorrected(t *testing.T) {
	for name, arrange := range map[string]func(*realmUser){
		"cache":    func(u *realmUser) { u.kinit() },
		"password": (*realmUser).usePassword,
	} {
		u := newRealmUser(t)
		arrange(u)
		u.configure("[libdefaults]\nkdc_timesync = 0\n")
		synctest.Test(t, func(t *testing.T) {
			send := func(proxylogin.Step) (proxylogin.Reply, error) {
				return proxylogin.Reply{Status: http.StatusProxyAuthRequired, Challenges: []string{"Negotiate"}}, nil
			}
			err := u.options().Login.LogIn(t.Context(), proxylogin.Session{Proxy: u.proxy, Send: send, Account: unguarded{}})
			var refusal *proxylogin.Error
			if !errors.As(err, &refusal) || refusal.Code != "kerberos-clock-skew" {
				t.Errorf("%s: got %v, want clock skew", name, err)
			}
		})
	}
}

func TestAWrongClockIsCorrected(t *testing.T) {
	for name, arrange := range map[string]func(*realmUser){
		"cache":    func(u *realmUser) { u.kinit() },
		"keytab":   (*realmUser).useKeytab,
		"password": (*realmUser).usePassword,
	} {
		u := newRealmUser(t)
		arrange(u)
		events := u.kdcEvents()
		var token string
		synctest.Test(t, func(t *testing.T) {
			send := func(step proxylogin.Step) (proxylogin.Reply, error) {
				if token = step.Authorization; token != "" {
					return proxylogin.Reply{Status: http.StatusOK}, nil
				}
				return proxylogin.Reply{Status: http.StatusProxyAuthRequired, Challenges: []string{"Negotiate"}}, nil
			}
			if err := u.options().Login.LogIn(t.Context(), proxylogin.Session{
				Proxy: u.proxy, Send: send, Account: unguarded{}, AccountOf: func(*url.Userinfo) proxylogin.Account { return unguarded{} },
			}); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		})
		out, err := u.command("curl", "-qfsS", "-x", u.Get("SQUID_KERBEROS"), "--proxy-header", "Proxy-Authorization: "+token,
			"http://outside.test/").CombinedOutput()
		if err != nil || events("PREAUTH_FAILED") > 0 {
			t.Errorf("%s: Squid refuses the token, or a login failed: %v\n%s", name, err, out)
		}
	}
}

// MIT's KDC keeps an enterprise name as one part, with the @ in it.
func TestASignInNameLogsInByItsPassword(t *testing.T) {
	u := newRealmUser(t)
	name := strings.TrimSuffix(u.name, "@LAB.TEST") + ".smith"
	u.Kadmin("addprinc", "-pw", u.password, name+`\@mail.test@LAB.TEST`)
	u.proxy.User = url.UserPassword(name+"@mail.test", u.password)
	u.Check(u.getter(u.options())())
}

// The lab's KDC plays the stranger: it is the default realm's, and nothing ties it to the proxy.
func TestAStrangersKDCHearsNothingAndNTLMIsTried(t *testing.T) {
	u := newRealmUser(t)
	u.env["KRB5_CONFIG"] = u.write("krb5.conf", "[libdefaults]\ndefault_realm = LAB.TEST\n[realms]\nLAB.TEST = {\nkdc = 192.0.2.1\n}\n")
	u.proxy.User = url.UserPassword(strings.TrimSuffix(u.name, "@LAB.TEST"), "the company's")
	events := u.kdcEvents()
	var last string
	send := func(step proxylogin.Step) (proxylogin.Reply, error) {
		last = step.Authorization
		return proxylogin.Reply{Status: http.StatusProxyAuthRequired, Challenges: []string{"Negotiate", "NTLM"}}, nil
	}
	err := u.options().Login.LogIn(t.Context(), proxylogin.Session{Proxy: u.proxy, Send: send, Account: unguarded{}})
	if heard := events(""); heard > 0 || !strings.HasPrefix(last, "NTLM ") {
		t.Errorf("the KDC heard of the user %d times, and the last step was %q: %v", heard, last, err)
	}
}

func TestCommandsTakeTheServiceName(t *testing.T) {
	u := newRealmUser(t)
	u.kinit()
	u.proxy.Host = "192.0.2.1:3131"
	// The plugin exits with 1 even after a login, because plain kubectl cannot make one.
	for loggedIn, args := range map[string][]string{
		"200 OK":              {u.Wayout(), "doctor", "http://outside.test/"},
		"accepts us as admin": {u.Plugin(), "doctor", "--kubeconfig", u.Path("kubeconfig-remote")},
	} {
		if out, err := u.command(args[0], args[1:]...).CombinedOutput(); err == nil || !strings.Contains(string(out), "service name") {
			t.Errorf("%v: got %v, want advice on the service name:\n%s", args, err, out)
		}
		out, err := u.command(args[0], append(args[1:], "--proxy-service-name=HTTP@proxy.test")...).CombinedOutput()
		if !strings.Contains(string(out), loggedIn) {
			t.Errorf("%v: %v\n%s", args, err, out)
		}
	}
}
