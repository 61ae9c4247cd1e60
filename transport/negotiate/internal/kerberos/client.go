// Package kerberos makes the SPNEGO tokens that a Negotiate proxy asks for,
// from a ticket cache, a keytab or a password, found as MIT's tools find them.
//
// It uses gokrb5's messages and ciphers but not its client, which takes no
// context, starts goroutines, and turns the KDC's error codes into text.
package kerberos

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"
)

const (
	// rejectionDelay is how long a user is left untried whom the KDC refuses, or gives no verdict on.
	rejectionDelay = 21 * time.Second
	// failureDelay is how long any other failure stands, so that those who waited share it.
	failureDelay = 2 * time.Second
	// renewalMargin is the longest before its end that a ticket is replaced.
	renewalMargin = 5 * time.Minute
)

// A Login says who logs in to which proxy.
type Login struct {
	Host     string // the proxy's name, with no port
	User     string // from the proxy URL, and may be empty
	Password string

	// PasswordOnly rules out the ticket cache and the keytab.
	PasswordOnly bool
}

// A Guard runs each try of a password or key, or returns an error in its place, so that
// the account is not locked. keyID tells keytabs apart, and is empty for the login's password.
type Guard func(ctx context.Context, keyID string, try func() error) error

// A Client keeps service tickets. It reads the Kerberos files and variables for
// each token, and so follows their changes. It is safe for concurrent use.
type Client struct {
	getenv  func(string) string
	service string

	// turn is held during an exchange with a KDC, and guards failures.
	turn     chan struct{}
	failures map[failureKey]failure

	mu      sync.Mutex
	tickets map[Login]heldTicket
}

// A heldTicket is a service ticket, and what tells when to replace it.
type heldTicket struct {
	*ticket
	source   fingerprint
	obtained time.Time
	renewAt  time.Time
}

// A failureKey says whose failure is remembered: a credential's for one service,
// or, with no service, the credential's own.
type failureKey struct {
	source  fingerprint
	service principal
}

// A failure is an error that is returned in place of asking the KDC again.
type failure struct {
	err   error
	until time.Time
}

// NewClient returns a client that takes its variables from getenv. A service
// name that is not empty replaces HTTP/host.
func NewClient(getenv func(string) string, service string) *Client {
	return &Client{
		getenv:   getenv,
		service:  service,
		turn:     make(chan struct{}, 1),
		failures: map[failureKey]failure{},
		tickets:  map[Login]heldTicket{},
	}
}

// CheckFiles returns why the configuration or the client keytab cannot be read, if it exists.
func CheckFiles(getenv func(string) string) error {
	p, err := loadProfile(getenv)
	if err == nil {
		_, err = readKeytab(p, "")
	}
	if causeOf(err) == NoTicket {
		return nil
	}
	return err
}

// Token returns a token for one connection. Its error is an [*Error], or comes
// from the context or the guard.
func (c *Client) Token(ctx context.Context, login Login, guard Guard) ([]byte, error) {
	t, err := c.ticket(ctx, login, guard)
	if err == nil {
		return t.token()
	}
	// The old ticket serves while a file is being rewritten or the KDC is away,
	// but not after kdestroy.
	if old, ok := c.held(login); ok && causeOf(err) != NoTicket && ctx.Err() == nil {
		return old.token()
	}
	return nil, err
}

// Forget drops the ticket behind a token that was made at the given time and
// then refused, as happens once the proxy's own key has changed. It reports
// whether the next token will come from another ticket. A new ticket is kept,
// so that a proxy which refuses them all does not send each request to the KDC.
func (c *Client) Forget(login Login, made time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	obtained := c.tickets[login].obtained
	if obtained.After(made) {
		return true // Another request has replaced it.
	}
	if time.Since(obtained) < failureDelay {
		return false
	}
	delete(c.tickets, login)
	return true
}

// held returns the login's ticket, unless that has expired.
func (c *Client) held(login Login) (heldTicket, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t, ok := c.tickets[login]
	return t, ok && time.Now().Before(t.end)
}

// fresh returns the login's ticket if it came from this source and is not due for renewal.
func (c *Client) fresh(login Login, source fingerprint) *ticket {
	if t, ok := c.held(login); ok && t.source == source && time.Now().Before(t.renewAt) {
		return t.ticket
	}
	return nil
}

func (c *Client) hold(login Login, source fingerprint, t *ticket) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(c.tickets, func(_ Login, old heldTicket) bool { return now.After(old.end) })
	c.tickets[login] = heldTicket{t, source, now, t.end.Add(-min(t.end.Sub(now)/4, renewalMargin))}
}

// ticket returns a fresh service ticket, and asks the KDC only if it must.
func (c *Client) ticket(ctx context.Context, login Login, guard Guard) (*ticket, error) {
	p, err := loadProfile(c.getenv)
	if err != nil {
		return nil, err
	}
	cred, err := findCredential(p, login)
	if err != nil {
		return nil, err
	}
	source := cred.fingerprint()
	if t := c.fresh(login, source); t != nil {
		return t, nil
	}

	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if t := c.fresh(login, source); t != nil {
		return t, nil
	}
	maps.DeleteFunc(c.failures, func(_ failureKey, f failure) bool { return time.Now().After(f.until) })
	ofCredential, ofService := failureKey{source: source}, failureKey{source, parseService(p, c.service, login.Host)}
	for _, key := range []failureKey{ofCredential, ofService} {
		if last, ok := c.failures[key]; ok {
			return nil, last.err
		}
	}

	t, err := c.obtain(ctx, p, cred, login, guard)
	switch cause := causeOf(err); {
	case err == nil:
		c.hold(login, source, t)
	case cause == Unanswered || cause == AccountLocked || cause == UnknownUser:
		c.failures[ofCredential] = failure{err, time.Now().Add(rejectionDelay)}
	case ctx.Err() != nil:
		return nil, ctx.Err() // The next caller may have more time.
	default:
		c.failures[ofService] = failure{err, time.Now().Add(failureDelay)}
	}
	return t, err
}

// obtain gets a service ticket from the KDC.
func (c *Client) obtain(ctx context.Context, p *profile, cred *credential, login Login, guard Guard) (t *ticket, err error) {
	defer contain(&err, errMalformed)
	if cred.password != "" {
		if cred, err = c.locate(ctx, p, cred, login); err != nil {
			return nil, err
		}
	}
	tgt := cred.tgt
	try := func() (err error) {
		tgt, err = logIn(ctx, p, cred)
		return err
	}
	switch {
	case cred.password != "":
		err = guard(ctx, "", try)
	case tgt == nil:
		err = guard(ctx, fmt.Sprint(cred.fingerprint()), try)
	}
	if err != nil {
		return nil, err
	}
	service := parseService(p, c.service, login.Host)
	t, err = serviceTicket(ctx, p, tgt, service)
	if causeOf(err) != UnknownService || p.isOff("dns_canonicalize_hostname") || strings.ContainsAny(c.service, "/@") {
		return t, err
	}
	// A proxy's name is often an alias of the name that it is registered under.
	if canonical := parseService(p, c.service, canonicalName(ctx, p, login.Host)); canonical != service {
		return serviceTicket(ctx, p, tgt, canonical)
	}
	return nil, err
}

// canonicalName returns the name that DNS gives for an alias, or else the host itself.
func canonicalName(ctx context.Context, p *profile, host string) string {
	ctx, cancel := context.WithTimeout(ctx, kdcTimeout)
	defer cancel()
	name, err := p.resolver.LookupCNAME(ctx, host)
	if err != nil {
		return host
	}
	return name
}
