package doctor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/wayout/wayout/transport"
)

// A carefulLogin keeps checks that run side by side from locking an account. They
// take turns until a proxy has accepted the password, and once it has rejected it,
// the rest fail without trying.
type carefulLogin struct {
	next     transport.Login
	patience time.Duration      // for one turn; a proxy that takes longer is busy with the target
	hide     func(via *url.URL) // learns each password, wherever it came from

	mu     sync.Mutex
	trials map[string]*trial // by the proxy's URL, with its credentials
}

// A trial is what one proxy has made of one set of credentials.
type trial struct {
	host      string                // the proxy's, with its port
	turn      chan struct{}         // holds a value during a turn
	accepted  chan struct{}         // closed once turns are no longer needed
	scheme    string                // by which they were accepted; guarded by carefulLogin.mu
	rejection error                 // guarded by carefulLogin.mu
	failure   *transport.LoginError // the latest with a cause of its own; guarded by carefulLogin.mu
}

func (l *carefulLogin) LogIn(ctx context.Context, via *url.URL, send func(transport.LoginStep) (transport.LoginReply, error)) error {
	t := l.trialFor(via)
	if via.User != nil {
		l.hide(via)
		select {
		case <-t.accepted:
		case <-ctx.Done():
			return ctx.Err()
		case t.turn <- struct{}{}:
			endTurn := sync.OnceFunc(func() { <-t.turn })
			defer endTurn()
			defer time.AfterFunc(l.patience, endTurn).Stop()
		}
	}
	if err := l.rejection(t); err != nil {
		return err
	}
	err := l.next.LogIn(ctx, via, func(step transport.LoginStep) (transport.LoginReply, error) {
		reply, err := send(step)
		if err != nil || step.Authorization == "" || step.Kind == transport.LoginOpen {
			return reply, err
		}
		// A proxy can refuse a target before it looks at the password.
		if reply.Status != http.StatusProxyAuthRequired && reply.Status != http.StatusForbidden {
			l.accept(t, step)
		}
		return reply, nil
	})
	var refusal *transport.LoginError
	if errors.As(err, &refusal) {
		l.refuse(t, refusal, via.User != nil)
	}
	return err
}

func (l *carefulLogin) trialFor(via *url.URL) *trial {
	l.mu.Lock()
	defer l.mu.Unlock()
	t := l.trials[via.String()]
	if t == nil {
		t = &trial{host: via.Host, turn: make(chan struct{}, 1), accepted: make(chan struct{})}
		l.trials[via.String()] = t
	}
	return t
}

func (l *carefulLogin) accept(t *trial, step transport.LoginStep) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if t.scheme == "" {
		t.scheme, _, _ = strings.Cut(step.Authorization, " ")
		close(t.accepted)
	}
}

func (l *carefulLogin) refuse(t *trial, refusal *transport.LoginError, hasUser bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if t.scheme != "" {
		return // The login is right, and this user may not have that target.
	}
	wrongLogin := refusal.Code == "proxy-credentials"
	if wrongLogin && hasUser {
		t.rejection = refusal
	}
	// A refusal by the proxy itself has no cause but its 407.
	if wrongLogin && refusal.Err != nil || strings.HasPrefix(string(refusal.Code), "kerberos-") {
		t.failure = refusal
	}
}

func (l *carefulLogin) rejection(t *trial) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return t.rejection
}

// warnings says that other clients will fail, if the proxy at this URL has
// accepted a login that they do not have. If Kerberos has failed there, it gives
// the code of the cause, since a check's own code is only the stage.
func (l *carefulLogin) warnings(proxyURL string) []Warning {
	via, err := url.Parse(proxyURL)
	if l == nil || err != nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, t := range l.trials {
		switch {
		case t.host != via.Host:
		case t.scheme == "" && t.failure != nil:
			return []Warning{{
				Code: string(t.failure.Code), Clients: kubeClients,
				Summary: fmt.Sprintf(`the login at %s fails, and will under "wayout exec" and "wayout serve" too`, t.host),
				Fix:     t.failure.Hint,
			}}
		case t.scheme != "" && t.scheme != "Basic":
			return []Warning{{
				Code: loginUnsupportedCode, Clients: kubeClients,
				Summary: fmt.Sprintf("the proxy at %s takes a login by %s, which kubectl and most other programs do not have", t.host, t.scheme),
				Fix:     `run them under "wayout exec", or point them at "wayout serve"`,
			}}
		}
	}
	return nil
}
