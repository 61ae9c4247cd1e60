// Package proxylogin is what a transport and a login scheme say to each other: the steps
// of a login, the proxy's replies, and the verdicts that the guard against lock-out counts.
package proxylogin

import (
	"context"
	"crypto/sha256"
	"errors"
	"net/http"
	"net/url"
)

// A Session is the login of one CONNECT or plain http request.
type Session struct {
	Proxy   *url.URL                  // with the current credentials, if there are any
	Send    func(Step) (Reply, error) // puts the request to the proxy
	Account Account                   // of those credentials

	AccountOf func(*url.Userinfo) Account // finds that of another secret, such as a keytab

	// AskFirst says to start with no login. The target may need none, and then
	// costs a password in doubt no try; otherwise the verdict is a sure one.
	AskFirst bool

	// PasswordOnly rules out the program's own tickets and keytabs, for a proxy or a login that is one resource's.
	PasswordOnly bool

	// SOCKS takes the place of Send at a SOCKS5 proxy, whose one login shows the password.
	// Without offerPassword, it returns [ErrNeedsPassword] if the proxy wants that.
	SOCKS func(offerPassword bool) error
}

// ErrNeedsPassword says that a SOCKS5 proxy lets nobody in without a password.
var ErrNeedsPassword = errors.New("the SOCKS5 proxy asks for a password in the clear")

// CheckTarget is the target of a login that only tests a password: a multicast address that is kept for documentation (RFC 6676).
// No system opens a TCP connection to one, so the proxy answers at once and sends nothing on. A name would wait for the proxy's DNS.
const CheckTarget = "233.252.0.2:443"

// A Store keeps the guard's histories where other processes find them. A transport uses its Login as one, if it is one.
type Store interface {
	// Update calls change with what is stored under id, which is as secret as a password, and
	// stores the result unless that is nil. If the store is of no use, it does not call change.
	Update(id [sha256.Size]byte, change func(stored []byte) []byte)
}

// Replicated marks a Login whose account is also used on other hosts, as by a workload's pods.
// They cannot share a count of failures, so the guard allows each as few as it can.
type Replicated interface{ HasReplicas() }

// An Account is the guard's view of one user name and password.
type Account interface {
	// Try waits for a turn and calls use, the only place where the password may be sent.
	// It returns use's error or, without calling it, ctx's or that of HeldBack.
	Try(ctx context.Context, scheme string, use func() (Verdict, error)) error
	// HeldBack returns an [*Error] if the password may not be sent now.
	HeldBack() error
	// FailedAs lists the schemes of the failures that still count.
	FailedAs() []string
	// Forgive drops the failures, for a caller who has learnt that the password may have become right.
	Forgive()
}

// A Verdict is what came of one try of a password.
type Verdict int

// The verdicts.
const (
	Unused     Verdict = iota // nobody looked at the password
	Unanswered                // it may have been sent, and no reply came
	HungUp                    // the proxy closed the connection, which is how some reject a password
	Rejected                  // it is wrong
	Passed                    // it got through unasked, perhaps to a target that needs none
	Accepted                  // it was asked for, and is right
)

// SendBasic sends the password in the clear. asked says that the proxy has refused this
// request without it. A rejection is a reply, and no error.
func (s Session) SendBasic(ctx context.Context, kind Kind, asked bool) (reply Reply, err error) {
	password, _ := s.Proxy.User.Password()
	step := Step{Kind: kind, Authorization: Header(Basic, []byte(s.Proxy.User.Username()+":"+password))}
	err = s.Account.Try(ctx, Basic, func() (_ Verdict, err error) {
		reply, err = s.Send(step)
		switch {
		case err != nil:
			return Unanswered, err
		case reply.Challenged() && ParseOffer(reply.Challenges).TakesBasic():
			return Rejected, nil
		// A proxy can refuse a target before it looks at the password, unless it has just asked for it.
		case reply.Challenged(), reply.Status == http.StatusForbidden && !asked:
			return Unused, nil
		case asked && reply.Status != http.StatusForbidden:
			return Accepted, nil
		}
		return Passed, nil
	})
	return reply, err
}
