package dialect

import (
	"net/url"
	"strings"

	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/proxy"
)

// predictGo models net/http and x/net's httpproxy. Go 1.26 prefers the variables
// in upper case, and x/net from v0.58.0 those in lower case.
func predictGo(env environment, u *url.URL) Prediction {
	lower, upper := u.Scheme+"_proxy", strings.ToUpper(u.Scheme)+"_PROXY"
	older := predictGoWith(env, env.first(upper, lower), env.first("NO_PROXY", "no_proxy"), u)
	newer := predictGoWith(env, env.first(lower, upper), env.first("no_proxy", "NO_PROXY"), u)
	if older.Outcome != newer.Outcome || older.Proxy != newer.Proxy {
		return unknown("the two letter cases differ, so it depends on the version: " +
			"Go 1.26 prefers upper case, and golang.org/x/net from v0.58.0 lower case")
	}
	return older
}

// predictGoWith decides by one proxy variable and one list, as strict rules do.
func predictGoWith(env environment, via, list variable, u *url.URL) Prediction {
	if via.value == "" {
		return noProxySet(strings.ToUpper(u.Scheme) + "_PROXY")
	}
	config := proxy.Config{HTTPProxy: via.value, HTTPSProxy: via.value, NoProxy: list.value, CGI: env["REQUEST_METHOD"] != "", Strict: true}
	rules, err := config.Compile()
	if err != nil {
		return unknown(err.Error())
	}
	switch d := rules.Route(u); d.Reason() {
	case proxy.ReasonRefused:
		return fails(d.Err().Error())
	case proxy.ReasonUnset:
		return Prediction{Outcome: Direct, Why: "Go silently ignores " + via.name + ", which it cannot parse"}
	case proxy.ReasonLoopback:
		return Prediction{Outcome: Direct, Why: "loopback"}
	case proxy.ReasonListed:
		return listed(list, d.Rule())
	}
	return via.through("Go knows only names, addresses, ports and CIDRs")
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
