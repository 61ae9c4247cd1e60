package doctorkubeconfig

import (
	"context"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"sync"

	"github.com/wayout/wayout/transport"
)

// A watchedLogin logs in as the plugin does, and notes the proxies that kubectl,
// which knows only Basic, would not get past.
type watchedLogin struct {
	next    transport.Login
	noBasic sync.Map // holds the host and port of each
}

var (
	offersBasic  = regexp.MustCompile(`(?i)(^|,)\s*Basic\b`)
	offersDomain = regexp.MustCompile(`(?i)(^|,)\s*(NTLM|Negotiate)\b`)
)

func (l *watchedLogin) LogIn(ctx context.Context, via *url.URL, send func(transport.LoginStep) (transport.LoginReply, error)) error {
	return l.next.LogIn(ctx, via, func(step transport.LoginStep) (transport.LoginReply, error) {
		reply, err := send(step)
		// In the middle of a handshake, a proxy names only that scheme.
		listsAll := reply.Status == http.StatusProxyAuthRequired && (step.Kind == transport.LoginGuess || step.Kind == transport.LoginKnown)
		if listsAll && slices.ContainsFunc(reply.Challenges, offersDomain.MatchString) && !slices.ContainsFunc(reply.Challenges, offersBasic.MatchString) {
			l.noBasic.Store(via.Host, true)
		}
		return reply, err
	})
}

// stopsKubectl reports whether a proxy, which may be nil, has asked for NTLM or Negotiate and not for Basic.
func (l *watchedLogin) stopsKubectl(via *url.URL) bool {
	if via == nil {
		return false
	}
	_, ok := l.noBasic.Load(via.Host)
	return ok
}
