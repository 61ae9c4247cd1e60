package fault

import (
	"net/http"
	"strings"
)

// IsRefusal reports whether a forward proxy says that it made this error response itself.
// Plain http and intercepted TLS deliver a proxy's answers as ordinary responses.
func IsRefusal(resp *http.Response) bool {
	return resp.StatusCode == http.StatusProxyAuthRequired || resp.StatusCode >= 400 &&
		(resp.Header.Get("X-Squid-Error") != "" || strings.HasPrefix(resp.Header.Get("Server"), "tinyproxy") ||
			strings.Contains(resp.Header.Get("Proxy-Status"), "error=http_request_denied"))
}

// A DialRefusal is the error of a dialer that will not connect to an address.
// Unlike a failure of the network, it does not show that a proxy is dead.
type DialRefusal string

func (r DialRefusal) Error() string { return string(r) }

// StageHeader marks an error answer as that of wayout's relay. Its value is the
// transport's stage that failed, or "relay" for a request that was never sent on.
const StageHeader = "Wayout-Stage"
