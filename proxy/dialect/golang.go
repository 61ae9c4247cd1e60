package dialect

import (
	"net/url"
	"strings"

	"github.com/wayout/wayout/internal/noproxy"
	"github.com/wayout/wayout/proxy"
)

// predictGo models net/http, whose decisions strict rules reproduce.
func predictGo(env environment, u *url.URL) Prediction {
	name := strings.ToUpper(u.Scheme) + "_PROXY"
	via, list := env.first(name, strings.ToLower(name)), env.first("NO_PROXY", "no_proxy")
	if via.value == "" {
		return noProxySet(name)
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
	return via.through("Go prefers upper case, and knows only names, addresses, ports and CIDRs")
}

// spellGo writes every entry but a block with a port.
func spellGo(e *noproxy.Entry) (words []string, partial bool) {
	switch {
	case e.Kind != noproxy.Block:
		return withAndWithoutDot(e), false
	case e.Port == "" || e.Prefix.IsSingleIP():
		return []string{e.String()}, false
	}
	return nil, false
}
