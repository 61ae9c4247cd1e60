package dialect

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
	"sync"

	"github.com/wayout/wayout/internal/hostport"
	"github.com/wayout/wayout/internal/lazyregexp"
	"github.com/wayout/wayout/internal/redact"
	"github.com/wayout/wayout/proxy"
)

// An Outcome is what a runtime does with a URL.
type Outcome string

// The outcomes.
const (
	Direct  Outcome = "direct"
	Proxied Outcome = "proxy"
	Fails   Outcome = "error"   // it gives up before it connects to anything
	Unknown Outcome = "unknown" // this spelling has not been checked against it
)

// A Prediction is what a runtime would do. It holds no password.
type Prediction struct {
	Outcome Outcome
	Proxy   string // if Proxied: the proxy's URL, with its port
	Why     string // for people
}

// Agrees reports whether the runtime is known to take the route of d.
func (p Prediction) Agrees(d proxy.Decision) bool {
	if via := d.ProxyURL(); via != nil {
		return p.Outcome == Proxied && normalizeSOCKS(p.Proxy) == normalizeSOCKS(redactProxy(via))
	}
	return d.Direct() && p.Outcome == Direct
}

// normalizeSOCKS gives the two SOCKS schemes one spelling, since they reach the
// same proxy.
func normalizeSOCKS(via string) string { return strings.Replace(via, "socks5h:", "socks5:", 1) }

// Predict says how a runtime would reach u, given these "KEY=value" pairs. For
// several URLs, a [Predictor] is faster.
func Predict(runtime Runtime, environ []string, u *url.URL) Prediction {
	return NewPredictor(environ).Predict(runtime, u)
}

// A Predictor predicts routes in one environment, which it reads once for each
// runtime. It is safe for concurrent use, and prints without the proxy's password.
type Predictor struct {
	clients map[Runtime]func() client
}

// A client is a runtime that has read its variables. It says what it does with
// an http or https URL.
type client func(*url.URL) Prediction

// NewPredictor returns a Predictor for these "KEY=value" pairs.
func NewPredictor(environ []string) *Predictor {
	env := environment{}
	for _, pair := range environ {
		if name, value, ok := strings.Cut(pair, "="); ok {
			env[name] = value
		}
	}
	p := &Predictor{clients: make(map[Runtime]func() client, len(dialects))}
	mixed := env.mixedCase()
	for runtime, d := range dialects {
		read := d.read
		p.clients[runtime] = sync.OnceValue(func() client {
			if mixed != "" && (runtime == Urllib || runtime == Requests || runtime == HTTPX) {
				return always(unknown("Python also reads " + mixed + ", and may prefer it"))
			}
			return read(env)
		})
	}
	return p
}

// Predict says how a runtime would reach u.
func (p *Predictor) Predict(runtime Runtime, u *url.URL) Prediction {
	switch _, err := runtime.dialect(); {
	case err != nil:
		return unknown(err.Error())
	case p == nil || p.clients == nil:
		return unknown("the Predictor does not come from NewPredictor")
	case u == nil || u.Scheme != "http" && u.Scheme != "https":
		return unknown("only http and https URLs are predicted")
	case runtime != Go && !plainHost(u):
		return unknown("clients rewrite this spelling of a host in different ways")
	}
	return p.clients[runtime]()(u)
}

// always returns a client that does the same whatever the URL.
func always(p Prediction) client { return func(*url.URL) Prediction { return p } }

// byScheme returns a client that is made of one for http and one for https.
func byScheme(read func(scheme string) client) client {
	http, https := read("http"), read("https")
	return func(u *url.URL) Prediction {
		if u.Scheme == "http" {
			return http(u)
		}
		return https(u)
	}
}

// plainHost reports whether every client passes u's host on as it stands, letter case aside.
func plainHost(u *url.URL) bool {
	host := strings.ToLower(u.Hostname())
	if u.Port() != "" && !hostport.ValidPort(u.Port()) || strings.HasSuffix(u.Host, ":") {
		return false
	}
	if addr := parseAddr(host); addr.IsValid() {
		return addr.String() == host && addr.Zone() == "" && !addr.Is4In6()
	}
	return hostport.ValidName(host) && !isNumericName(host)
}

// An environment maps variables' names to their values.
type environment map[string]string

// A variable is the environment variable that a runtime follows for some
// purpose. The zero variable means that none is set.
type variable struct{ name, value string }

// first returns the first of these variables that is not empty.
func (env environment) first(names ...string) variable {
	for _, name := range names {
		if env[name] != "" {
			return variable{name: name, value: env[name]}
		}
	}
	return variable{}
}

// lowerOrUpper returns a variable in lower case, else in upper case. An empty
// one in lower case hides the other.
func (env environment) lowerOrUpper(lower string) variable {
	if _, ok := env[lower]; ok {
		return env.first(lower)
	}
	return env.first(strings.ToUpper(lower))
}

func unknown(why string) Prediction { return Prediction{Outcome: Unknown, Why: why} }

func fails(why string) Prediction { return Prediction{Outcome: Fails, Why: why} }

// noProxySet predicts a direct route for want of a proxy. reads names the
// variables that the runtime looks at.
func noProxySet(reads string) Prediction {
	return Prediction{Outcome: Direct, Why: "it sees no proxy, reading only " + reads}
}

// listed predicts a direct route because of an entry in the list.
func listed(list variable, entry string) Prediction {
	return Prediction{Outcome: Direct, Why: fmt.Sprintf("%s entry %q", list.name, redact.Userinfo(entry))}
}

// plainProxyURL matches the proxy URLs that every client reads alike.
var plainProxyURL = lazyregexp.New(`^((https?|socks5h?)://)?` +
	`(([\w.~!$&*+,;=-]|%[0-9a-fA-F]{2})+:([\w.~!$&*+,;=-]|%[0-9a-fA-F]{2})+@)?` +
	`([\w.-]+|\[[0-9a-f:]+\])(:[1-9]\d{0,4})?/?$`)

// plainURL returns the variable's value as a proxy's URL, or nil unless every
// client reads it alike.
func (v variable) plainURL() *url.URL {
	if !plainProxyURL.MatchString(v.value) {
		return nil
	}
	text := v.value
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Port() != "" && !hostport.ValidPort(u.Port()) {
		return nil
	}
	return u
}

// unknownURL is the prediction for a proxy variable that is no plain URL.
func (v variable) unknownURL() Prediction {
	return unknown(v.name + " is not a plain URL, and clients read those in different ways")
}

// through predicts the use of the variable's proxy. why says what the client
// misses in the list.
func (v variable) through(why string) Prediction {
	u := v.plainURL()
	if u == nil {
		return v.unknownURL()
	}
	return Prediction{Outcome: Proxied, Proxy: redactProxy(u), Why: v.name + "; " + why}
}

// redactProxy returns a proxy's URL in the form of [Prediction.Proxy].
func redactProxy(u *url.URL) string {
	return redact.URL(&url.URL{Scheme: u.Scheme, User: u.User, Host: strings.ToLower(hostport.FromURL(u))})
}

// portOf returns a URL's port, or the one that its scheme implies.
func portOf(u *url.URL) string { return cmp.Or(u.Port(), hostport.DefaultPort(u.Scheme)) }
