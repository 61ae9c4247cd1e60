package doctor

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"

	"github.com/wayout/wayout/internal/proxylogin"
	"github.com/wayout/wayout/transport"
)

// A loginLog keeps what each proxy has made of the checks' logins.
type loginLog struct {
	mu       sync.Mutex
	accepted map[string]string           // the scheme, by the proxy's host and port
	failed   map[string]*transport.Error // the latest failure with a cause of its own
}

// watchLogins has the checks' logins noted, and hides the password of the login file.
func (s *setup) watchLogins() {
	s.login.accepted, s.login.failed = map[string]string{}, map[string]*transport.Error{}
	s.Route.ObserveLogin = s.login.note
	data, _ := os.ReadFile(s.Route.ProxyAuthFile) // The transport reports a file that is of no use.
	if user, err := proxylogin.ParseFile(data); err == nil {
		s.HideLogin(&url.URL{User: user})
	}
}

func (l *loginLog) note(e transport.LoginEvent) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var refusal *proxylogin.Error
	switch {
	case e.Accepted != "":
		l.accepted[e.Proxy] = e.Accepted
	case e.Err == nil || !errors.As(e.Err, &refusal):
	// A refusal by the proxy itself has no cause but its 407.
	case refusal.Code == "proxy-credentials" && refusal.Err != nil, strings.HasPrefix(refusal.Code, "kerberos-"):
		l.failed[e.Proxy] = e.Err
	}
}

// warnings says that other clients will fail, if the proxy at this URL has
// accepted a login that they do not have. If Kerberos has failed there, it gives
// the code of the cause, since a check's own code is only the stage.
func (l *loginLog) warnings(proxyURL string) []Warning {
	via, err := url.Parse(proxyURL)
	if err != nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch scheme, failure := l.accepted[via.Host], l.failed[via.Host]; {
	case scheme == "" && failure != nil:
		return []Warning{{
			Code: string(failure.HintCode), Clients: kubeClients,
			Summary: fmt.Sprintf(`the login at %s fails, and will under "wayout exec" and "wayout serve" too`, via.Host),
			Fix:     failure.Hint,
		}}
	case scheme != "" && scheme != proxylogin.Basic:
		return []Warning{{
			Code: loginUnsupportedCode, Clients: kubeClients,
			Summary: fmt.Sprintf("the proxy at %s takes a login by %s, which kubectl and most other programs do not have",
				via.Host, scheme),
			Fix: `run them under "wayout exec", or point them at "wayout serve"`,
		}}
	}
	return nil
}
