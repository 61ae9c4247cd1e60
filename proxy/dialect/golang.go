package dialect

import (
	"net/url"
	"strings"

	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/proxy"
)

// readGo models net/http and x/net's httpproxy. Go 1.26 prefers the variables
// in upper case, and x/net from v0.58.0 those in lower case.
func readGo(env environment) client {
	upper := goVariables{env.first("HTTP_PROXY", "http_proxy"), env.first("HTTPS_PROXY", "https_proxy"), env.first("NO_PROXY", "no_proxy")}
	lower := goVariables{env.first("http_proxy", "HTTP_PROXY"), env.first("https_proxy", "HTTPS_PROXY"), env.first("no_proxy", "NO_PROXY")}
	cgi := env["REQUEST_METHOD"] != ""
	older := upper.read(cgi)
	if upper.http.value == lower.http.value && upper.https.value == lower.https.value && upper.list.value == lower.list.value {
		return older
	}
	newer := lower.read(cgi)
	return func(u *url.URL) Prediction {
		p, q := older(u), newer(u)
		if p.Outcome != q.Outcome || p.Proxy != q.Proxy {
			return unknown("the two letter cases differ, so it depends on the version: " +
				"Go 1.26 prefers upper case, and golang.org/x/net from v0.58.0 lower case")
		}
		return p
	}
}

// goVariables are those that one version of Go follows.
type goVariables struct{ http, https, list variable }

// read returns a client that decides by them as strict rules do.
func (v goVariables) read(cgi bool) client {
	rules, err := proxy.Config{HTTPProxy: v.http.value, HTTPSProxy: v.https.value, NoProxy: v.list.value, CGI: cgi, Strict: true}.Compile()
	return byScheme(func(scheme string) client {
		via := v.https
		if scheme == "http" {
			via = v.http
		}
		if via.value == "" {
			return always(noProxySet(strings.ToUpper(scheme) + "_PROXY"))
		}
		if err != nil {
			return always(unknown(err.Error()))
		}
		unlisted := via.through("Go knows only names, addresses, ports and CIDRs")
		return func(u *url.URL) Prediction {
			switch d := rules.Route(u); d.Reason() {
			case proxy.ReasonRefused:
				return fails(d.Err().Error())
			case proxy.ReasonUnset:
				return Prediction{Outcome: Direct, Why: "Go silently ignores " + via.name + ", which it cannot parse"}
			case proxy.ReasonLoopback:
				return Prediction{Outcome: Direct, Why: "loopback"}
			case proxy.ReasonListed:
				return listed(v.list, d.Rule())
			}
			return unlisted
		}
	})
}

// spellGo writes every entry but a block with a port.
func spellGo(e *rules.Entry) (words []string, partial bool) {
	switch {
	case e.Kind != rules.Block:
		return withAndWithoutDot(e), false
	case e.Port == "" || e.Prefix.IsSingleIP():
		return []string{e.String()}, false
	}
	return nil, false
}
