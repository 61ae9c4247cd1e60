package sidecar

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"sync"

	"github.com/wayout/wayout/cmd/internal/loginflags"
	"github.com/wayout/wayout/internal/files"
	"github.com/wayout/wayout/internal/proxylogin"
	"github.com/wayout/wayout/transport/negotiate"
)

// A login is the relay's [transport.Login], by whichever scheme the proxy asks for.
//
// A Secret may get its new password before the proxy does. So while the proxy rejects the
// Secret's login, the one that it last took serves; once it rejects that, the new one's time has come.
type login struct {
	proxylogin.Store
	schemes  *negotiate.Login
	kerberos kerberosDir
	log      *log.Logger
	saved    string // the file that keeps taken for a restart

	mu    sync.Mutex
	taken map[string]takenLogin // by proxy, so that none is sent another's password
}

// A takenLogin is the latest that a proxy took.
type takenLogin struct {
	User, Password string
	StandsIn       bool // it has worked since the Secret's was last tried afresh
}

func newLogin(stateDir string, log *log.Logger) (*login, error) {
	l := &login{
		Store:    loginflags.StoreIn(filepath.Join(stateDir, "logins")),
		kerberos: kerberosDir(filepath.Join(stateDir, "kerberos")),
		log:      log,
		saved:    filepath.Join(stateDir, "taken.json"),
	}
	if data, _ := os.ReadFile(l.saved); json.Unmarshal(data, &l.taken) != nil || l.taken == nil {
		l.taken = map[string]takenLogin{}
	}
	var err error
	l.schemes, err = negotiate.New(negotiate.Options{KerberosEnv: l.kerberos.getenv})
	return l, err
}

// HasReplicas implements [proxylogin.Replicated].
func (*login) HasReplicas() {}

// LogIn implements [transport.Login].
func (l *login) LogIn(ctx context.Context, session proxylogin.Session) error {
	password, ok := session.Proxy.User.Password()
	if !ok || session.SOCKS != nil {
		return withPodHint(l.schemes.LogIn(ctx, session))
	}
	return withPodHint(l.logInWithPassword(ctx, session, takenLogin{User: session.Proxy.User.Username(), Password: password}))
}

func (l *login) logInWithPassword(ctx context.Context, session proxylogin.Session, current takenLogin) error {
	via := session.Proxy.Scheme + "://" + session.Proxy.Host
	l.mu.Lock()
	last := l.taken[via]
	l.mu.Unlock()
	hasOther := last.User != "" && last != current
	session.AskFirst = session.AskFirst || hasOther // A target that needs no login must not pass for proof.

	took, err := l.try(ctx, session)
	switch {
	case took:
		l.note(via, current)
		return nil
	case !isRejection(err):
		return err
	case !hasOther:
		l.note(via, takenLogin{}) // The proxy has changed first, so this one will never stand in.
		return err
	}

	earlier, user := session, url.UserPassword(last.User, last.Password)
	earlier.Proxy = &url.URL{Scheme: session.Proxy.Scheme, Host: session.Proxy.Host, User: user}
	earlier.Account = session.AccountOf(user)
	took, earlierErr := l.try(ctx, earlier)
	if !isRejection(earlierErr) {
		if took {
			l.setStandsIn(via, last, true, func() {
				l.log.Printf("%s rejects the Secret's new login, so the one before serves until that changes", via)
			})
		}
		return earlierErr
	}
	l.setStandsIn(via, last, false, session.Account.Forgive)
	if session.Account.HeldBack() != nil {
		return err
	}
	if took, err = l.try(ctx, session); took {
		l.note(via, current)
	}
	return err
}

// try logs in, and reports whether the proxy took a password or a ticket.
func (l *login) try(ctx context.Context, session proxylogin.Session) (took bool, err error) {
	send := session.Send
	session.Send = func(step proxylogin.Step) (proxylogin.Reply, error) {
		reply, err := send(step)
		took = step.Authorization != "" && step.Kind != proxylogin.Open && !reply.Challenged() && reply.Status != http.StatusForbidden
		return reply, err
	}
	err = l.schemes.LogIn(ctx, session)
	return took && err == nil, err
}

func isRejection(err error) bool {
	refusal, ok := errors.AsType[*proxylogin.Error](err)
	return ok && refusal.Code == "proxy-credentials"
}

func (l *login) note(via string, taken takenLogin) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.taken[via] != taken {
		l.save(via, taken)
	}
}

// setStandsIn sets the mark of taken, unless another request has replaced that. If it is a change,
// it calls changed before any other request can see the mark.
func (l *login) setStandsIn(via string, taken takenLogin, standsIn bool, changed func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if taken.StandsIn = !standsIn; l.taken[via] == taken {
		changed()
		taken.StandsIn = standsIn
		l.save(via, taken)
	}
}

// save needs l.mu.
func (l *login) save(via string, taken takenLogin) {
	l.taken[via] = taken
	data, _ := json.Marshal(l.taken)         //nolint:gosec // It is plain data, for a volume that only the relay has.
	_, _ = files.Write(l.saved, data, 0o600) // Only a restart in the middle of a change would miss it.
}

// withPodHint says where a pod's login is mended, in place of advice about kinit and variables.
func withPodHint(err error) error {
	refusal, ok := errors.AsType[*proxylogin.Error](err)
	if !ok {
		return err
	}
	named := *refusal
	switch refusal.Code {
	case "proxy-credentials":
		named.Hint += "; the relay takes a new login from its Secret with no restart"
	case "kerberos-no-ticket":
		named.Hint = "give the relay's Secret the keys krb5.conf and krb5.keytab, or krb5.conf and a login as user@REALM"
	case "kerberos-config":
		named.Hint = "check the keys krb5.conf and krb5.keytab of the relay's Secret; a change of password outdates a keytab"
	}
	return &named
}
