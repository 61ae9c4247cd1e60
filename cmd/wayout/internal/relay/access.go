package relay

import (
	"bytes"
	"crypto/subtle"
	"errors"
	"net"
	"net/http"
	"slices"

	"github.com/wayout/wayout/internal/socket"
)

// CONNECT does not say which scheme it is for, but a client picks its proxy
// variable by scheme. The user name in that variable carries the scheme here.
const (
	plainUser  = "http"
	secureUser = "https"
)

// The kernel forgets who made a socket once it is closed.
var errLeftUnknown = errors.New("a request was dropped: its client sent no password, and left before the relay could tell whose it was")

// admitByPassword admits a client that has the relay's login, or runs as the relay's
// own user, who could read the password anyway. It logs no refusal that is read: git, for one,
// always asks without credentials first.
func (r *Relay) admitByPassword(conn net.Conn, head []byte) (carrier, error) {
	user, password := parseBasic(headerIn(head, "Proxy-Authorization"))
	hasLogin := subtle.ConstantTimeCompare([]byte(password), []byte(r.password)) == 1 && (user == plainUser || user == secureUser)
	if hasLogin || r.fromOwnUser(conn) {
		return r.toAnyTarget, nil
	}
	if password == "" && socket.PeerClosed(conn) { // Nobody will read the answer.
		return nil, errLeftUnknown
	}
	const needsLogin = "this relay needs the user name and password in http_proxy or https_proxy"
	return nil, refusal{status: http.StatusProxyAuthRequired, text: needsLogin}
}

// carriesPlainHTTP reports whether a CONNECT is to take the route of an http URL.
// Without one of the relay's user names, only the port can tell.
func carriesPlainHTTP(req *http.Request) bool {
	user, _ := parseBasic(req.Header.Get("Proxy-Authorization"))
	return user == plainUser || user != secureUser && req.URL.Port() == "80"
}

// parseBasic returns the login in a header's value, which may be nothing.
func parseBasic(value string) (user, password string) {
	// net/http parses Basic credentials only in a request, and under this name.
	req := http.Request{Header: http.Header{"Authorization": {value}}}
	user, password, _ = req.BasicAuth()
	return user, password
}

// dropUnknown reports errLeftUnknown. The client may well have been the command, so it counts
// as a loss unless it only wanted an answer. It was not admitted, so its head is not parsed.
func (r *Relay) dropUnknown(c *clientConn, head []byte) {
	method, _, _ := bytes.Cut(head, []byte(" "))
	asks := slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodConnect}, string(method))
	if !asks || len(c.unread) > len(head) || !socket.AtEnd(c.conn) {
		r.lost.Store(true)
	}
	r.log.Print(errLeftUnknown)
}
