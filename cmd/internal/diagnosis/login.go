package diagnosis

import (
	"errors"
	"strings"
	"sync"

	"github.com/wayout/wayout/internal/proxylogin"
	"github.com/wayout/wayout/transport"
)

// A LoginLog keeps what each proxy has made of the checks' logins. The zero value is ready.
type LoginLog struct {
	mu      sync.Mutex
	proxies map[string]Logins // by host and port
}

// Logins sums up the logins at one proxy.
type Logins struct {
	Accepted string           // the scheme; empty if none was
	Failure  *transport.Error // the latest with a cause of its own
	NoBasic  bool             // it has asked for NTLM or Negotiate, and not for Basic
}

// Note is a [transport.Options.ObserveLogin].
func (l *LoginLog) Note(e transport.LoginEvent) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.proxies == nil {
		l.proxies = map[string]Logins{}
	}
	at, offer := l.proxies[e.Proxy], proxylogin.Offer(e.Offered)
	at.NoBasic = at.NoBasic || (offer.Has(proxylogin.NTLM) || offer.Has(proxylogin.Negotiate)) && !offer.Has(proxylogin.Basic)
	var refusal *proxylogin.Error
	switch {
	case e.Accepted != "":
		at.Accepted = e.Accepted
	case e.Err == nil || !errors.As(e.Err, &refusal):
	// A refusal by the proxy itself has no cause but its 407.
	case refusal.Code == "proxy-credentials" && refusal.Err != nil, strings.HasPrefix(refusal.Code, "kerberos-"):
		at.Failure = e.Err
	}
	l.proxies[e.Proxy] = at
}

// At returns the logins at the proxy with this host and port.
func (l *LoginLog) At(host string) Logins {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.proxies[host]
}
