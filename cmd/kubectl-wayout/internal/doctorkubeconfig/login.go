package doctorkubeconfig

import (
	"net/url"
	"sync"

	"github.com/wayout/wayout/internal/proxylogin"
	"github.com/wayout/wayout/transport"
)

// A loginLog notes the proxies that kubectl, which knows only Basic, would not get past.
type loginLog struct {
	noBasic sync.Map // holds the host and port of each
}

func (l *loginLog) note(e transport.LoginEvent) {
	offer := proxylogin.Offer(e.Offered)
	if (offer.Has(proxylogin.NTLM) || offer.Has(proxylogin.Negotiate)) && !offer.Has(proxylogin.Basic) {
		l.noBasic.Store(e.Proxy, true)
	}
}

// stopsKubectl reports whether a proxy, which may be nil, has asked for NTLM or Negotiate and not for Basic.
func (l *loginLog) stopsKubectl(via *url.URL) bool {
	if via == nil {
		return false
	}
	_, ok := l.noBasic.Load(via.Host)
	return ok
}
