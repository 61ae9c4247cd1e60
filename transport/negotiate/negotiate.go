package negotiate

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/proxylogin"
	"github.com/wayout/wayout/transport/negotiate/internal/kerberos"
)

// A Scheme is a kind of login.
type Scheme string

// The schemes. Any but Auto is sent without waiting to be asked, and no other is tried.
const (
	Auto      Scheme = "auto"      // what the proxy offers and the credentials allow
	Basic     Scheme = "basic"     // even for a domain account
	NTLM      Scheme = "ntlm"      // NTLMv2, under the name Negotiate if the proxy knows it by no other
	Negotiate Scheme = "negotiate" // Kerberos or, with no ticket, NTLMv2 under this name
)

// Options adjust a [Login]. The zero value works.
type Options struct {
	// Scheme forces one kind of login. Empty means Auto.
	Scheme Scheme

	// KerberosEnv turns Kerberos on, and gives the variables by which MIT's tools
	// find their files: KRB5_CONFIG, KRB5CCNAME and KRB5_CLIENT_KTNAME. Pass
	// [os.Getenv], or a function that names files of your own. It is called for
	// each login, from any goroutine. If it is nil, no file is read and no KDC is asked.
	KerberosEnv func(name string) string

	// KerberosService is the name under which the KDC knows the proxy: HTTP@host,
	// HTTP/host, HTTP/host@REALM, or a word that replaces HTTP. Empty means
	// HTTP/ and the host of the proxy's URL.
	KerberosService string
}

// A Login is a [transport.Login]. It remembers what each proxy asks for.
// It is safe for concurrent use.
type Login struct {
	scheme   Scheme
	kerberos *kerberos.Client // nil if Kerberos is off

	mu      sync.Mutex
	proxies map[string]memory // by proxyKey
}

// New returns a Login. It reads no file and opens no connection.
func New(options Options) (*Login, error) {
	l := &Login{scheme: cmp.Or(options.Scheme, Auto), proxies: map[string]memory{}}
	if !slices.Contains([]Scheme{Auto, Basic, NTLM, Negotiate}, l.scheme) {
		return nil, fault.Errorf("the login scheme %q is not auto, basic, ntlm or negotiate", l.scheme)
	}
	var err error
	l.kerberos, err = newKerberos(options)
	if err != nil {
		return nil, err
	}
	return l, nil
}

// LogIn implements [transport.Login].
func (l *Login) LogIn(ctx context.Context, session proxylogin.Session) error {
	if session.SOCKS != nil {
		return l.socks(session)
	}
	e := &exchange{login: l, Session: session, who: sha256.Sum256([]byte(session.Proxy.User.String())), memory: l.recall(session.Proxy)}
	for m := e.next(); m != noMethod; m = e.next() {
		e.tried = append(e.tried, m)
		err := e.try(ctx, m)
		if !errors.Is(err, errTryAnother) {
			return err
		}
	}
	return e.failure()
}

// Format prints the scheme alone, whatever the verb.
func (l *Login) Format(f fmt.State, _ rune) { fmt.Fprintf(f, "negotiate.Login(%s)", l.scheme) }

// An identity tells one user name and password from another.
type identity [sha256.Size]byte

// A memory is what a Login knows of one proxy.
type memory struct {
	offer        proxylogin.Offer // from its latest 407
	worked       method           // the last to be accepted
	workedFor    identity         // and for whom
	basicRefused identity         // the last that it refused as Basic
}

// maxProxies bounds the memory, under rules that keep naming new proxies.
const maxProxies = 256

func (l *Login) recall(proxy *url.URL) memory {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.proxies[proxyKey(proxy)]
}

func (l *Login) remember(proxy *url.URL, m memory) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.proxies) >= maxProxies {
		clear(l.proxies)
	}
	l.proxies[proxyKey(proxy)] = m
}

// proxyKey includes the scheme, which chooses the port if the URL has none.
func proxyKey(proxy *url.URL) string { return proxy.Scheme + "://" + proxy.Host }
