package dialect

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/proxy"
)

// This file lists what a runtime cannot be told exactly, but must not lose:
// entries that it follows as they are given, and the API server.

// addInexact lists an entry that the runtime follows though it has no exact
// words for it, and reports whether e is one.
func (t *translator) addInexact(e rules.Entry) bool {
	switch {
	case e.Zone != "" || e.Glob != "":
		return false
	case e.Scheme != "":
		return t.runtime == HTTPX && t.addHTTPXURL(e)
	case e.Kind == rules.Subdomains:
		return t.addSubdomains(e)
	}
	return t.runtime == Requests && t.addRequestsIPv6(e)
}

// addSubdomains lists an entry such as .svc for a runtime that takes it to
// cover the bare domain too.
func (t *translator) addSubdomains(e rules.Entry) bool {
	e.Kind = rules.Domain
	words, partial := t.spell(&e)
	if words == nil {
		return false
	}
	for i, word := range words {
		words[i] = "." + strings.TrimPrefix(word, ".")
	}
	t.addSpelled(&e, words, false)
	if !t.directAt(e.Name, cmp.Or(e.Port, anyPort)) {
		t.omit(OmissionEntryWidened, e.Text, fmt.Sprintf("it is kept, and %s sends %s itself direct too", t.runtime, e.Name))
	} else if partial {
		t.omitPartial(&e)
	}
	return true
}

// addRequestsIPv6 lists an IPv6 address that the list names. requests takes an
// address's last group for a port, so fd00::1 covers fd00::1:5 too.
func (t *translator) addRequestsIPv6(e rules.Entry) bool {
	if !e.Prefix.IsSingleIP() || !e.Prefix.Addr().Is6() || e.Port != "" || endsLikePort(&e) {
		return false
	}
	if t.route("https", net.JoinHostPort(e.String(), anyPort)).Reason() != proxy.ReasonListed && e.Prefix.Addr().IsLoopback() {
		return false // one of loopbackEntries
	}
	t.addSpelled(&e, []string{e.String()}, false)
	t.omit(OmissionEntryWidened, e.Text, "it is kept, and requests also sends direct an address that has one more group of digits")
	return true
}

// addHTTPXURL lists an entry such as https://a.test, which httpx follows for
// that one host. It would drop a default port, and so cover every port.
func (t *translator) addHTTPXURL(e rules.Entry) bool {
	isHost := e.Kind == rules.Domain || e.Prefix.IsSingleIP() && e.Prefix.Addr().Is4()
	if !isHost || e.Scheme != "http" && e.Scheme != "https" || impliedPort(&e) {
		return false
	}
	t.addSpelled(&e, []string{e.String()}, e.Kind == rules.Domain)
	return true
}

// addAPIServerEntry lists the API server's address with its port, if no entry
// covers it and the runtime has words for that.
func (t *translator) addAPIServerEntry(api rules.Entry) {
	if !api.Prefix.IsSingleIP() || api.Scheme != "" || api.Zone != "" {
		return
	}
	if t.route("https", net.JoinHostPort(api.Prefix.Addr().String(), api.Port)).Reason() == proxy.ReasonAPIServer {
		words, _ := t.spell(&api)
		t.addSpelled(&api, words, false)
	}
}

// addAPIServer lists the API server's bare host, unless the runtime already
// reaches u, which is its URL, directly.
func (t *translator) addAPIServer(api rules.Entry, u *url.URL) {
	if !t.rules.Route(u).Direct() {
		return
	}
	// Clients leave a default port out of the URL, or put it in, as they please.
	short := &url.URL{Scheme: u.Scheme, Host: strings.TrimSuffix(u.Host, ":443")}
	if t.outcome(u) == Direct && t.outcome(short) == Direct {
		return
	}
	words := t.spellTarget(u, proxy.ReasonAPIServer)
	switch {
	case words == nil || !t.addWords(maxListBytes, words):
		t.omit("target-unsupported", u.Host,
			fmt.Sprintf("%s cannot be told to reach the API server directly; run it under wayout exec", t.runtime))
	case api.Kind == rules.Domain && t.runtime != Java:
		t.omit(OmissionAPIServerName, api.Text, "the API server is listed by name, which covers its subdomains and every port too")
	case !t.directAt(u.Hostname(), anyPort):
		t.omit(OmissionEntryWidened, api.Text,
			fmt.Sprintf("the API server is listed without its port, so %s reaches every port of it directly", t.runtime))
	}
}
