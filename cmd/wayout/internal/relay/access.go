package relay

import (
	"crypto/subtle"
	"net/http"
	"time"

	"github.com/wayout/wayout/internal/fault"
)

// CONNECT does not say which scheme it is for, but a client picks its proxy
// variable by scheme. The user name in that variable carries the scheme here.
const (
	plainUser  = "http"
	secureUser = "https"
)

// admits reports whether a request has the relay's login, or comes from the
// relay's own user, who could read the password anyway.
func (r *Relay) admits(req *http.Request) bool {
	user, password := credentialsOf(req)
	hasLogin := subtle.ConstantTimeCompare([]byte(password), []byte(r.password)) == 1 && (user == plainUser || user == secureUser)
	return hasLogin || r.fromOwnUser(connOf(req).(*recordingConn).TCPConn)
}

// challenge asks for the password, and ends the connection. It logs nothing:
// git, for one, always asks without credentials first.
func (r *Relay) challenge(w http.ResponseWriter) {
	w.Header().Set("Proxy-Authenticate", `Basic realm="wayout"`)
	r.turnAway(w, http.StatusProxyAuthRequired, "this relay needs the user name and password in http_proxy or https_proxy")
}

// turnAway answers a client that is not admitted, and ends the connection.
func (r *Relay) turnAway(w http.ResponseWriter, status int, text string) {
	// net/http reads the rest of a body before it closes.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(r.limits.request))
	w.Header().Set("Connection", "close")
	http.Error(w, fault.Prefix+text, status)
}

// carriesPlainHTTP reports whether a CONNECT is to take the route of an http URL.
// Without one of the relay's user names, only the port can tell.
func carriesPlainHTTP(req *http.Request) bool {
	user, _ := credentialsOf(req)
	return user == plainUser || user != secureUser && req.URL.Port() == "80"
}

// credentialsOf returns what a request offers a proxy, which may be nothing.
func credentialsOf(req *http.Request) (user, password string) {
	// net/http parses Basic credentials under the other header's name only.
	renamed := http.Request{Header: http.Header{"Authorization": req.Header["Proxy-Authorization"]}}
	user, password, _ = renamed.BasicAuth()
	return user, password
}
