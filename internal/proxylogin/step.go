package proxylogin

import (
	"errors"
	"fmt"
	"net/http"
)

// A Step is one message to a proxy.
type Step struct {
	Kind          Kind
	Authorization string // the Proxy-Authorization header; empty for none
}

// Format prints the kind alone, whatever the verb, since the header is a secret.
func (s Step) Format(f fmt.State, _ rune) { fmt.Fprintf(f, "proxylogin.Step(%d)", s.Kind) }

// A Kind tells the transport which connection a step needs, and
// whether a request's body should go with it.
type Kind int

// The first two kinds serve one request, and the others log in a connection.
const (
	// Known has a header, or none, that the proxy is known to take, such as
	// Basic after it has worked. The request's body goes with it at once.
	Known Kind = iota
	// Guess is the same, but may get a 407, so a large body waits for "100 Continue".
	Guess
	// Token logs in a connection in one step, as a Kerberos token does.
	Token
	// Open asks for a challenge, as NTLM's first message does. No body goes with it.
	Open
	// Answer answers that challenge, on the same connection.
	Answer
)

// A Reply is a proxy's reply to a [Step].
type Reply struct {
	Status     int
	Challenges []string // the Proxy-Authenticate headers of a 407
}

// ErrChallengeLost is the error for an [Answer] that was not sent, because
// the connection of its challenge had closed. The login may start again.
var ErrChallengeLost = errors.New("the proxy closed the connection in the middle of the login")

// An Error says why a login did not get past a proxy. It becomes a
// transport.Error at the stage proxy-auth, with this code and hint. It must hold no secret.
type Error struct {
	Code string // a transport.HintCode
	Hint string
	Err  error // the cause; nil if there is none but the proxy's 407

	HeldBack bool // this is an earlier rejection, and the password was not tried again
}

// Error gives the cause.
func (e *Error) Error() string {
	text := "the proxy answered 407 " + http.StatusText(http.StatusProxyAuthRequired)
	if e.Err != nil {
		text = e.Err.Error()
	}
	if e.HeldBack {
		text += HeldBackNote
	}
	return text
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// HeldBackNote is all that an [Error] with HeldBack adds to the rejection's text.
const HeldBackNote = " (the password is now held back, so as not to lock the account)"

// Challenged reports whether the proxy asks for a login.
func (r Reply) Challenged() bool { return r.Status == http.StatusProxyAuthRequired }

// MissingLogin is the error for a proxy that wants a login, where none was given.
func MissingLogin() *Error {
	return &Error{Code: "proxy-credentials", Hint: "the proxy wants a login, so give it a user name and password"}
}

// WrongPassword is the error for a password that is rejected. The cause may be nil.
func WrongPassword(cause error) *Error {
	return &Error{Code: "proxy-credentials", Hint: "check the proxy's user name and password", Err: cause}
}
