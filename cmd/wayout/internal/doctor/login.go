package doctor

import (
	"fmt"
	"net/url"
	"os"

	"github.com/wayout/wayout/cmd/internal/diagnosis"
	"github.com/wayout/wayout/internal/proxylogin"
)

// A loginLog turns the checks' logins into warnings.
type loginLog struct{ diagnosis.LoginLog }

// watchLogins has the checks' logins noted, and hides the password of the login file.
func (s *setup) watchLogins() {
	s.Route.ObserveLogin = s.login.Note
	data, _ := os.ReadFile(s.Route.ProxyAuthFile) // The transport reports a file that is of no use.
	if user, err := proxylogin.ParseFile(data); err == nil {
		s.HideLogin(&url.URL{User: user})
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
	logins := l.At(via.Host)
	switch scheme, failure := logins.Accepted, logins.Failure; {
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
