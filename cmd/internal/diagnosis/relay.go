package diagnosis

import (
	"errors"
	"net/url"

	"github.com/wayout/wayout/internal/hostport"
	"github.com/wayout/wayout/transport"
)

// RelayFailed reports whether the proxy is a relay of wayout's, such as "wayout serve", and the failure is its own.
func RelayFailed(err error) bool {
	e, ok := errors.AsType[*transport.Error](err)
	return ok && e.HintCode == "relay-failed"
}

// Hint returns an error's hint, for a user whose proxy may be "wayout serve".
func Hint(e *transport.Error) string {
	if RelayFailed(e) {
		return e.Hint + `; for the service, see "journalctl --user -u wayout"`
	}
	if via, err := url.Parse(e.Proxy); err == nil && e.Stage == transport.StageDial && via.Scheme == "http" && via.User == nil {
		if hostport.IsLoopback(via.Hostname()) {
			return e.Hint + `, or start "wayout serve" if that is its address`
		}
	}
	return e.Hint
}
