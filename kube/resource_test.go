package kube_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"weak"

	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

type secretData = map[string][]byte

func secret(pairs ...string) secretData {
	data := secretData{}
	for i := 0; i < len(pairs); i += 2 {
		data[pairs[i]] = []byte(pairs[i+1])
	}
	return data
}

func newEgress(t testing.TB, settings proxy.Config, options transport.Options) *kube.Egress {
	t.Helper()
	egress, err := kube.NewEgress(t.Context(), new(liveAPI).config(), kube.EgressOptions{
		Rules: routerFor(settings).Load(), Client: kube.Options{Transport: options},
	})
	if err != nil {
		t.Fatal(err)
	}
	return egress
}

// A tenants fixture has the cluster's proxy, another one, and an origin behind both.
type tenants struct {
	*fixture
	egress         *kube.Egress
	cluster, other *simnet.Proxy
	clusterAt      string
	otherAt        string
}

// A visit is what the origin saw.
type visit struct{ Connection, User string }

func newTenants(t *testing.T, options transport.Options) *tenants {
	f := &tenants{fixture: newFixture(t)}
	f.cluster, f.other = &simnet.Proxy{Network: f.Network}, &simnet.Proxy{Network: f.Network}
	f.clusterAt, f.otherAt = f.cluster.Start("cluster.test:3128"), f.other.Start("other.test:3128")
	f.serveOrigin("origin.test", f.ca)
	f.egress = newEgress(t, proxy.Config{HTTPSProxy: "operator:own@" + f.clusterAt, TrustedCA: f.ca.PEM}, options)
	f.router = f.egress.Router()
	return f
}

func (f *tenants) serveOrigin(host string, ca *simnet.CA, protocols ...string) {
	secure := ca.Server(host)
	secure.NextProtos = protocols
	secure.ClientAuth = tls.RequestClientCert
	f.Serve(host+":443", secure, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := visit{Connection: r.RemoteAddr}
		for _, cert := range r.TLS.PeerCertificates {
			v.User = cert.Subject.CommonName
		}
		_ = json.NewEncoder(w).Encode(v)
	}))
}

func (f *tenants) client(secrets ...secretData) *http.Client {
	f.Helper()
	client, err := f.egress.HTTPClientFor(secrets...)
	f.check(err)
	return client
}

func visitHost(client *http.Client, host string) (v visit, err error) {
	resp, err := client.Get("https://" + host)
	if err != nil {
		return v, err
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return v, json.Unmarshal(body, &v)
}

func (f *tenants) visit(client *http.Client) visit {
	f.Helper()
	v, err := visitHost(client, "origin.test")
	f.check(err)
	return v
}

// logins lists the login of each request that a proxy has read.
func logins(p *simnet.Proxy) string {
	var all []string
	for _, r := range p.Requests() {
		login, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(r.Header.Get("Proxy-Authorization"), "Basic "))
		all = append(all, "<"+string(login)+">")
	}
	return strings.Join(all, "")
}

func (f *tenants) expectLogins(cluster, other string) {
	f.Helper()
	if a, b := logins(f.cluster), logins(f.other); a != cluster || b != other {
		f.Errorf("the cluster's proxy saw %q and the other %q, want %q and %q", a, b, cluster, other)
	}
}

func TestSecretsChooseTheProxyAndLogin(t *testing.T) {
	for name, c := range map[string]struct {
		secrets        [][]string
		cluster, other string
	}{
		"no Secret":         {cluster: "<operator:own>"},
		"another proxy":     {secrets: [][]string{{"address", "OTHER"}}, other: "<>"},
		"the same proxy":    {secrets: [][]string{{"address", "http://CLUSTER/"}}, cluster: "<operator:own>"},
		"another scheme's":  {secrets: [][]string{{"httpProxy", "OTHER", "httpsProxy", ""}}, cluster: "<operator:own>"},
		"a variable's name": {secrets: [][]string{{"HTTPS_PROXY", "a:b@OTHER"}}, other: "<a:b>"},
		"a user in the URL": {secrets: [][]string{{"address", "a@OTHER", "password", "b"}}, other: "<a:b>"},
		"a login of its own": {
			secrets: [][]string{{"address", "CLUSTER", "username", `a@b`, "password", "p@:/?#%41 +"}}, cluster: "<a@b:p@:/?#%41 +>",
		},
		"saved from files": {
			secrets: [][]string{{"address", "\ufeffOTHER\r\n", "username", "\xff\xfea\x00\r\x00\n\x00", "password", "\ufeffb\n"}},
			other:   "<a:b>",
		},
		"a later proxy": {
			secrets: [][]string{{"address", "CLUSTER", "username", "a", "password", "b"}, {"address", "OTHER"}}, other: "<>",
		},
		"a later Secret for the same proxy": {
			secrets: [][]string{{"address", "OTHER", "username", "a", "password", "b"}, {"address", "OTHER"}}, other: "<a:b>",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newTenants(t, transport.Options{})
			var secrets []secretData
			for _, pairs := range c.secrets {
				for i := range pairs {
					pairs[i] = strings.NewReplacer("CLUSTER", f.clusterAt, "OTHER", f.otherAt).Replace(pairs[i])
				}
				secrets = append(secrets, secret(pairs...))
			}
			client := f.client(secrets...)
			for _, data := range secrets {
				for _, value := range data {
					clear(value)
				}
			}
			f.visit(client)
			f.expectLogins(c.cluster, c.other)
		})
	}
}

func TestABadSecretIsNamedByItsKeys(t *testing.T) {
	ca := simnet.NewCA("CA")
	cert, key := simnet.Encode(ca.Issue("a"))
	_, otherKey := simnet.Encode(ca.Issue("b"))
	egress := newEgress(t, proxy.Config{}, transport.Options{})
	for _, c := range []struct {
		data secretData
		want string
	}{
		{nil, "has no data"},
		{secret(), "has no data"},
		{secret("token", "hunter2"), `keys ["token"]`},
		{secret("ca.crt", "\n"), `keys ["ca.crt"]`},
		{secret("address", "\n", "ca.crt", string(ca.PEM)), "address of the Secret is empty"},
		{secret("address", "http://a:hunter2@p:99999"), "address of the Secret is not a proxy URL"},
		{secret("address", "p:1", "username", "hunter2"), "no key password"},
		{secret("address", "p:1", "password", "hunter2"), "no key username"},
		{secret("address", "p:1", "username", "a", "password", "hunter2\n\n"), "password of the Secret has a second line"},
		{secret("username", "git", "password", "hunter2", "ca.crt", string(ca.PEM)), "and no address"},
		{secret("proxy", "http://hunter2", "ca.crt", string(ca.PEM)), "has the key proxy"},
		{secret("address", "p:1", "krb5.keytab", "hunter2"), "has krb5.keytab"},
		{secret("caFile", "hunter2"), "caFile of the Secret: no PEM"},
		{secret("tls.crt", string(cert)), "no tls.key"},
		{secret("keyFile", string(key)), "has keyFile, and no tls.crt"},
		{secret("tls.crt", string(cert), "tls.key", "hunter2"), "the key is not PEM"},
		{secret("tls.crt", string(cert), "tls.key", string(otherKey)), "is not the private key"},
		{secret("tls.crt", string(cert)+string(cert[:200]), "tls.key", string(key)), "cut short"},
	} {
		_, err := egress.HTTPClientFor(c.data)
		if text := fmt.Sprint(err); !strings.Contains(text, c.want) || strings.Contains(text, "hunter2") {
			t.Errorf("got %v, want %q and no value", err, c.want)
		}
	}
	if _, err := egress.HTTPClientFor(secret("address", "p:1"), secret("username", "git", "password", "hunter2")); err == nil {
		t.Error("a repository's login was taken for another Secret's proxy")
	}
}

func TestTheProgramsCredentialsStayWithItsProxy(t *testing.T) {
	file := filepath.Join(t.TempDir(), "login")
	if err := os.WriteFile(file, []byte("from:option"), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, options := range map[string]transport.Options{
		"ProxyAuthFile": {ProxyAuthFile: file},
		"ProxyAuth": {ProxyAuth: func(context.Context, *url.URL) (*url.Userinfo, error) {
			return url.UserPassword("from", "option"), nil
		}},
	} {
		t.Run(name, func(t *testing.T) {
			options.ConnectHeader = http.Header{"X-Token": {"own"}}
			f := newTenants(t, options)
			f.visit(f.client(secret("address", f.clusterAt)))
			f.visit(f.client(secret("address", "a:b@"+f.clusterAt)))
			f.visit(f.client(secret("address", f.otherAt)))
			f.config.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: "other.test:3128"})
			config, err := f.egress.ConfigFor(f.config)
			f.check(err)
			f.check(get(t.Context(), config))

			f.expectLogins("<from:option><a:b>", "<><>")
			for p, want := range map[*simnet.Proxy]string{f.cluster: "own", f.other: ""} {
				for _, r := range p.Requests() {
					if got := r.Header.Get("X-Token"); got != want {
						t.Errorf("the token is %q, want %q", got, want)
					}
				}
			}
		})
	}
}

func TestASecretsProxyOutranksOverrideAndPAC(t *testing.T) {
	refusal := fmt.Errorf("not this way")
	for _, options := range []transport.Options{
		{Override: func(*http.Request) (*url.URL, error) { return nil, refusal }},
		{PAC: func(context.Context, *url.URL) ([]*url.URL, error) { return nil, refusal }},
	} {
		f := newTenants(t, options)
		f.visit(f.client(secret("address", f.otherAt)))
		_, err := visitHost(f.client(secret("ca.crt", string(f.ca.PEM))), "origin.test")
		if !strings.Contains(fmt.Sprint(err), "not this way") {
			t.Errorf("with no proxy in the Secret: %v", err)
		}
	}
}

func TestASecretsCAsAreAddedForItAlone(t *testing.T) {
	f := newTenants(t, transport.Options{})
	a, b, late := simnet.NewCA("A"), simnet.NewCA("B"), simnet.NewCA("Late")
	for host, ca := range map[string]*simnet.CA{"a.test": a, "b.test": b, "late.test": late} {
		f.serveOrigin(host, ca)
	}
	one := f.client(secret("ca.crt", string(a.PEM)))
	both := f.client(secret("caFile", string(a.PEM)), secret("ca-bundle.crt", string(b.PEM)))
	expect := func(client *http.Client, want string) {
		t.Helper()
		var got []string
		for _, name := range []string{"origin", "a", "b", "late"} {
			if _, err := visitHost(client, name+".test"); err == nil {
				got = append(got, name)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("it trusts %v, want %s", got, want)
		}
	}
	expect(both, "origin a b")
	expect(one, "origin a")
	expect(f.client(), "origin")
	f.store(proxy.Config{HTTPSProxy: f.clusterAt, TrustedCA: late.PEM})
	expect(one, "a late")
}

func TestAProxySeesNoCertificateThatIsNotMeantForIt(t *testing.T) {
	ca := simnet.NewCA("Team CA")
	f := newTenants(t, transport.Options{ProxyTLS: &tls.Config{Certificates: []tls.Certificate{ca.Issue("operator")}}})
	var shown atomic.Int64
	secure := ca.Server("127.0.0.1")
	secure.ClientAuth = tls.RequestClientCert
	secure.VerifyConnection = func(s tls.ConnectionState) error { shown.Add(int64(len(s.PeerCertificates))); return nil }
	address := "https://" + (&simnet.Proxy{Network: f.Network, TLS: secure}).Start("tls.test:3129")

	for _, user := range []string{"alice", "bob"} {
		cert, key := simnet.Encode(ca.Issue(user))
		saved := func(pem []byte) string { return "\ufeff" + strings.ReplaceAll(string(pem), "\n", "\r\n") }
		client := f.client(secret("address", address, "ca.crt", saved(ca.PEM), "tls.crt", saved(cert), "tls.key", saved(key)))
		if got := f.visit(client).User; got != user || shown.Load() != 0 {
			t.Errorf("the origin saw %q, want %q; the proxy saw %d certificates", got, user, shown.Load())
		}
	}
}

func TestALaterCertificateWinsUnderEitherName(t *testing.T) {
	var logins atomic.Int64
	f := newTenants(t, transport.Options{ObserveLogin: func(transport.LoginEvent) { logins.Add(1) }})
	issue := func(user, certKey, keyKey string) secretData {
		cert, key := simnet.Encode(f.ca.Issue(user))
		return secretData{certKey: cert, keyKey: key}
	}
	alice, bob := issue("alice", "tls.crt", "tls.key"), issue("bob", "certFile", "keyFile")
	for want, secrets := range map[string][]secretData{"alice": {bob, alice}, "bob": {alice, bob}, "": nil} {
		if got := f.visit(f.client(secrets...)).User; got != want {
			t.Errorf("the origin saw %q, want %q", got, want)
		}
	}
	if logins.Load() != 3 {
		t.Errorf("%d of 3 logins were observed", logins.Load())
	}
}

func TestASecretsCADoesNotWidenTheProxysOwnRoots(t *testing.T) {
	team := simnet.NewCA("Team CA")
	f := newTenants(t, transport.Options{ProxyTLS: &tls.Config{RootCAs: x509.NewCertPool()}})
	address := "https://" + (&simnet.Proxy{Network: f.Network, TLS: team.Server("127.0.0.1")}).Start("tls.test:3129")
	client := f.client(secret("address", address, "ca.crt", string(team.PEM)))
	f.visit(client)
	f.store(proxy.Config{HTTPSProxy: address, TrustedCA: f.ca.PEM})
	if _, err := visitHost(client, "origin.test"); !errors.As(err, new(x509.UnknownAuthorityError)) {
		t.Errorf("at the program's own proxy: %v", err)
	}
}

func TestAChangeInTheClusterMovesOnlyThoseThatInherit(t *testing.T) {
	var events atomic.Int64
	f := newTenants(t, transport.Options{Observe: func(transport.Event) { events.Add(1) }})
	own := f.client(secret("address", "a:b@"+f.clusterAt))
	inherits, sameProxy := f.client(secret("noProxy", "corp.test")), f.client(secret("address", f.clusterAt))
	third := &simnet.Proxy{Network: f.Network}
	elsewhere := f.client(secret("address", third.Start("third.test:3128")))
	before := f.visit(own)
	f.visit(elsewhere)
	f.visit(inherits)
	f.visit(sameProxy)

	f.store(proxy.Config{HTTPSProxy: "operator:rotated@" + f.clusterAt, TrustedCA: f.ca.PEM})
	f.visit(sameProxy)
	if after := f.visit(own); after != before {
		t.Error("a resource with its own login lost its connection")
	}
	f.store(proxy.Config{HTTPSProxy: "operator:moved@" + f.otherAt, TrustedCA: f.ca.PEM})
	f.visit(inherits)
	f.visit(sameProxy)
	f.visit(own) // It connects anew, since its proxy is no longer due the program's ConnectHeader and ProxyTLS.
	f.visit(elsewhere)
	if n := len(third.Requests()); n != 1 {
		t.Errorf("a resource with its own proxy took %d connections", n)
	}
	f.expectLogins("<a:b><operator:own><operator:own><operator:rotated><><a:b>", "<operator:moved>")
	if events.Load() != 10 {
		t.Errorf("%d of 10 requests were observed", events.Load())
	}
}

func TestTheListIsTheClustersUnlessASecretHasOne(t *testing.T) {
	f := newTenants(t, transport.Options{})
	inherits, err := f.egress.ConfigFor(f.config, secret("address", "other.test:3128"))
	f.check(err)
	own, err := f.egress.ConfigFor(f.config, secret("address", "a:b@other.test:3128", "noProxy", "corp.test\n"))
	f.check(err)
	f.store(proxy.Config{NoProxy: "10.96.0.0/12"})
	f.check(get(t.Context(), inherits))
	f.check(get(t.Context(), own))
	f.expectLogins("", "<a:b>")
}

func TestEqualSettingsShareAConnectionUntilItCloses(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // for one list of timers
	f := newTenants(t, transport.Options{})
	f.serveOrigin("origin.test", f.ca, "http/1.1") // net/http's timer for HTTP/2 pings outlasts a connection by 30 seconds.
	data := secret("address", f.otherAt, "username", "a", "password", "b")
	held := f.client(secret("address", f.otherAt))
	client := f.client(data)
	first, entry := f.visit(client), weak.Make(client.Transport.(*transport.Transport))
	client.Timeout, client.Transport = time.Nanosecond, nil
	runtime.GC()
	respelled := secret("httpProxy", "a:b@"+f.otherAt, "httpsProxy", "http://a:b@"+f.otherAt+"\n", "note", "x")
	for _, equal := range []secretData{data, respelled} {
		if f.visit(f.client(equal)) != first {
			t.Error("equal settings took a new connection")
		}
	}
	if f.visit(f.client(data, secret("ca.crt", string(simnet.NewCA("More").PEM)))) == first {
		t.Error("different CAs share a connection")
	}

	f.client(data).CloseIdleConnections()
	collected := func() bool {
		// The runtime drops stopped timers, and what they hold, once they are a quarter of its list.
		// One that is stopped before the next is made never counts.
		timers := make([]*time.Timer, 10000)
		for i := range timers {
			timers[i] = time.AfterFunc(time.Hour, func() {})
		}
		for _, timer := range timers {
			timer.Stop()
		}
		runtime.GC()
		return entry.Value() == nil
	}
	if !simnet.Eventually(collected) {
		t.Error("settings that nothing uses were kept")
	}
	f.visit(held)
	f.visit(f.client(data))
}

func TestAWrongPasswordHoldsBackNoOther(t *testing.T) {
	f := newTenants(t, transport.Options{})
	guarded := &simnet.Proxy{Network: f.Network, Allow: func(login string) bool { return login == "a:right" }}
	address := guarded.Start("guarded.test:3128")
	for range 10 {
		right := f.client(secret("address", address, "username", "a", "password", "right"))
		f.visit(right)
		if _, err := visitHost(f.client(secret("address", address, "username", "a", "password", "wrong")), "origin.test"); err == nil {
			t.Fatal("the wrong password got through")
		}
		right.CloseIdleConnections()
		runtime.GC() // The count of failures outlives the client.
	}
	if n := strings.Count(logins(guarded), "wrong"); n == 0 || n > 5 {
		t.Errorf("the wrong password was sent %d times", n)
	}
}

func TestAFailureSaysWhichObjectToEdit(t *testing.T) {
	f := newFixture(t)
	rejects := "u:wrong@" + (&simnet.Proxy{Network: f.Network, Allow: func(string) bool { return false }}).Start("rejects.test:1")
	denies := (&simnet.Proxy{Network: f.Network, Deny: []string{"origin.test:443"}}).Start("denies.test:1")
	plain := httptest.NewServer(http.NotFoundHandler())
	defer plain.Close()
	notTLS := "https://" + plain.Listener.Addr().String()
	for _, tt := range []struct {
		cluster string
		secrets []secretData
		want    string
	}{
		{rejects, nil, "matches), as set in secrets ns/proxy: proxy-auth: "},
		{denies, []secretData{secret("address", rejects)}, "matches): proxy-auth: "},
		{notTLS, nil, "in HTTPS_PROXY in secrets ns/proxy, even"},
		{denies, []secretData{secret("address", notTLS)}, "in the Secret's address, even"},
		{notTLS, []secretData{secret("address", denies)}, "to NO_PROXY in secrets ns/proxy; otherwise"},
		{denies, []secretData{secret("noProxy", "other.test")}, "to Secret noProxy; otherwise"},
	} {
		egress := newEgress(t, proxy.Config{HTTPSProxy: tt.cluster, Source: "secrets ns/proxy"}, transport.Options{})
		client, err := egress.HTTPClientFor(tt.secrets...)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := visitHost(client, "origin.test"); !strings.Contains(fmt.Sprint(err), tt.want) {
			t.Errorf("got %v, want %q", err, tt.want)
		}
	}
}

func TestConfigForCarriesEveryKindOfTraffic(t *testing.T) {
	for name, send := range traffic {
		t.Run(name, func(t *testing.T) {
			f := newTenants(t, transport.Options{})
			cert, key := simnet.Encode(f.ca.Issue("tenant"))
			data := secret("address", "a:b@other.test:3128", "tls.crt", string(cert), "tls.key", string(key))
			anonymous := rest.AnonymousClientConfig(f.config)
			f.config.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: "cluster.test:3128"})
			for user, base := range map[string]*rest.Config{"admin": f.config, "tenant": anonymous} {
				config, err := f.egress.ConfigFor(base, data)
				f.check(err)
				f.check(send(t.Context(), config))
				if f.user() != user {
					t.Errorf("the server saw %s, want %s", f.user(), user)
				}
			}
			f.expectLogins("", "<a:b><a:b>")
		})
	}
}

func TestConfigForSharesConnectionsByIdentity(t *testing.T) {
	f := newTenants(t, transport.Options{})
	f.config.Dial = nil
	call := func(login string) error {
		config, err := f.egress.ConfigFor(f.config, secret("address", login+"@"+f.otherAt, "ca.crt", string(f.ca.PEM)))
		f.check(err)
		defer runtime.GC()
		return get(t.Context(), config)
	}
	for _, login := range []string{"a:b", "c:d", "a:b"} {
		f.check(call(login))
	}
	f.config.CertData, f.config.KeyData = simnet.Encode(f.ca.Issue("viewer"))
	f.check(call("a:b"))
	if f.user() != "viewer" {
		t.Errorf("the server saw %s", f.user())
	}
	f.expectLogins("", "<a:b><c:d><a:b>")

	f.config.CAData = simnet.NewCA("Another cluster").PEM
	if err := call("a:b"); !strings.Contains(fmt.Sprint(err), "TrustExtraCAs") {
		t.Errorf("with a CA of its own: %v", err)
	}
}

// BenchmarkHTTPClientFor compares a reconcile's call with building a plain client from the same Secret.
func BenchmarkHTTPClientFor(b *testing.B) {
	ca := simnet.NewCA("CA")
	cert, key := simnet.Encode(ca.Issue("a"))
	data := secret("address", "http://proxy.test:3128", "username", "a", "password", "b",
		"ca.crt", string(ca.PEM), "tls.crt", string(cert), "tls.key", string(key))
	b.Run("wayout", func(b *testing.B) {
		egress := newEgress(b, proxy.Config{}, transport.Options{})
		held, _ := egress.HTTPClientFor(data) // as an open connection would
		b.ReportAllocs()
		for b.Loop() {
			if _, err := egress.HTTPClientFor(data); err != nil {
				b.Fatal(err)
			}
		}
		runtime.KeepAlive(held)
	})
	b.Run("net/http", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			via, _ := url.Parse(string(data["address"]))
			roots, _ := x509.SystemCertPool()
			roots.AppendCertsFromPEM(data["ca.crt"])
			pair, err := tls.X509KeyPair(data["tls.crt"], data["tls.key"])
			if err != nil {
				b.Fatal(err)
			}
			secure := &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}}
			runtime.KeepAlive(&http.Transport{Proxy: http.ProxyURL(via), TLSClientConfig: secure})
		}
	})
}
