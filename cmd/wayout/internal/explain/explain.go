// Package explain builds the report that "wayout explain" prints. The JSON
// field names are a promise: the command's --help lists them.
package explain

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/wayout/wayout/cmd/wayout/internal/podroute"
	"github.com/wayout/wayout/internal/hostport"
	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/internal/sidecar"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
	"github.com/wayout/wayout/proxy/pac"
	"github.com/wayout/wayout/transport"
)

// A Report says what is doubtful in some settings, and where URLs go under them.
type Report struct {
	Settings       proxy.Config    `json:"settings"`
	PAC            string          `json:"pac,omitempty"` // the script's location
	Notes          []string        `json:"notes"`
	Findings       []proxy.Finding `json:"findings"`
	CleanedNoProxy string          `json:"cleanedNoProxy"`
	URLs           []URL           `json:"urls"`
}

// A URL is our decision for one URL, beside other clients'.
type URL struct {
	URL      string   `json:"url"` // scheme and host alone
	Decision Decision `json:"decision"`
	Clients  []Client `json:"clients"`

	// Addresses are those of the host's name, if it was looked up and has any.
	Addresses []netip.Addr `json:"addresses,omitempty"`

	// PAC is the script's answer, if one was asked.
	PAC *Answer `json:"pac,omitempty"`
}

// A Decision is a [proxy.Decision], or a script's in the same JSON form.
type Decision interface {
	fmt.Stringer
	json.Marshaler
	Direct() bool
	Err() error
}

// A Router decides as a transport with the same rules and options would.
type Router struct {
	Rules    *proxy.Rules
	Resolver transport.Resolver // nil if no name is looked up
	Script   *pac.Script        // nil if there is none
	Pod      *podroute.Pod      // nil outside one
}

// A Client is what one runtime would do.
type Client struct {
	Name    dialect.Runtime `json:"name"`
	Version string          `json:"version"`
	Outcome dialect.Outcome `json:"outcome"`
	Proxy   string          `json:"proxy,omitempty"`
	Agrees  bool            `json:"agrees"`
	Why     string          `json:"why"`
	Fix     string          `json:"fix,omitempty"`
}

// Runtimes returns the runtimes that the commands speak of.
func Runtimes() []dialect.Runtime {
	all := dialect.Runtimes()
	return slices.Insert(all, slices.Index(all, dialect.Wget)+1, dialect.Wget2)
}

// NodeNote goes with any settings that count on Node to use a proxy.
const NodeNote = "Node needs version 22.21, 24 or later to use a proxy; in others, fetch goes direct whatever is set."

// lookupTimeout is how long a transport with the default limits waits for a name.
const lookupTimeout = 5 * time.Second

// New explains URLs under a router, whose rules were compiled from environ.
func New(ctx context.Context, router Router, environ, notes []string, urls []*url.URL) Report {
	rules := router.Rules
	// The slices are never nil, so that JSON has [] in place of null.
	r := Report{
		Settings: rules.Config(), CleanedNoProxy: cleanList(rules),
		Notes: append([]string{}, notes...), Findings: append([]proxy.Finding{}, rules.Findings()...), URLs: []URL{},
	}
	if router.Script != nil {
		r.PAC = router.Script.String()
	}
	predictor := dialect.NewPredictor(environ)
	for _, u := range urls {
		item := router.Route(ctx, u)
		byAddress := len(item.Addresses) > 0 && item.Decision.Direct()
		for _, runtime := range Runtimes() {
			p := predictor.Predict(runtime, u)
			c := Client{Name: runtime, Version: runtime.Version(), Outcome: p.Outcome, Proxy: p.Proxy, Why: p.Why}
			_, byPod := item.Decision.(podDecision)
			switch {
			case byPod:
				c.Agrees = p.Outcome == dialect.Direct
			case item.PAC != nil:
				c.Agrees = item.PAC.agrees(p)
				c.Why += "; it does not read the PAC script"
			default:
				c.Agrees = p.Agrees(item.Decision.(proxy.Decision))
			}
			switch {
			case c.Agrees, item.Decision.Err() != nil:
			case router.Script != nil:
				c.Fix = "run it under wayout exec --pac"
			case byPod:
				c.Fix = "run it under wayout exec"
			case byAddress:
				c.Fix = "run it under wayout exec --resolve"
			default:
				c.Fix = suggestFix(runtime, rules, environ, u)
			}
			if note := noteOn(c, environ, u); note != "" && !slices.Contains(r.Notes, note) {
				r.Notes = append(r.Notes, note)
			}
			item.Clients = append(item.Clients, c)
		}
		r.URLs = append(r.URLs, item)
	}
	return r
}

// noteOn returns what a client's line cannot say, or "".
func noteOn(c Client, environ []string, u *url.URL) string {
	_, toRelay := sidecar.Address(c.Proxy)
	switch {
	case toRelay && c.Name == dialect.Go:
		return "That proxy is the pod's relay. It sends the cluster's names direct, and follows its own settings for the rest."
	case c.Name == dialect.Node && c.Outcome == dialect.Proxied:
		return NodeNote
	case c.Name == dialect.Wget && c.Outcome == dialect.Direct:
		unlisted := dialect.Predict(dialect.Wget, slices.Concat(environ, []string{"no_proxy="}), u)
		if _, toRelay := sidecar.Address(unlisted.Proxy); unlisted.Outcome == dialect.Proxied && !toRelay {
			return "BusyBox's wget, as in Alpine, reads no list, and takes the proxy where GNU's goes direct."
		}
	}
	return ""
}

// Route returns the decision for u, with no clients.
func (r Router) Route(ctx context.Context, u *url.URL) URL {
	decision := r.Rules.Route(u)
	item := URL{URL: u.Scheme + "://" + u.Host, Decision: decision}
	var verdict podroute.Verdict
	if _, toRelay := sidecar.Address(decision.Proxy()); !toRelay { // which does the same for every client
		verdict = r.Pod.Route(ctx, r.Rules, r.Script != nil, u)
	}
	switch listed, exempt := r.Rules.Exempt(u); {
	case verdict.Direct:
		item.Decision, item.Addresses = podDecision{verdict.Why}, verdict.Addrs
	case r.Script != nil && exempt:
		item.Decision = listed
	case r.Script != nil:
		item.PAC = ask(ctx, r.Script, u)
		item.Decision = scriptDecision{item.PAC}
	case r.Resolver != nil && decision.Reason() == proxy.ReasonUnlisted:
		item.Addresses = lookUp(ctx, r.Resolver, u.Hostname())
		item.Decision = r.Rules.RouteResolved(u, item.Addresses)
	}
	return item
}

// lookUp returns a name's addresses, or nil if it is an address or does not resolve.
func lookUp(ctx context.Context, resolver transport.Resolver, host string) []netip.Addr {
	if _, err := netip.ParseAddr(host); err == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	ascii, _ := hostport.ASCIIName(host)
	addrs, _ := resolver.LookupNetIP(ctx, "ip", ascii) // behind a proxy, outside names often fail
	for i, addr := range addrs {
		addrs[i] = addr.Unmap()
	}
	return addrs
}

// cleanList returns the list in its plainest spelling, with the same meaning.
func cleanList(r *proxy.Rules) string {
	var words []string
	seen := map[string]bool{}
	for _, e := range (*rules.Rules)(r).Entries() {
		for _, word := range e.Spellings() {
			if !seen[word] {
				seen[word] = true
				words = append(words, word)
			}
		}
	}
	if seen["*"] {
		return "*" // most clients honour it only by itself
	}
	return strings.Join(words, ",")
}

// suggestFix returns the smallest change that is predicted to make a runtime agree.
func suggestFix(runtime dialect.Runtime, rules *proxy.Rules, environ []string, u *url.URL) string {
	d := rules.Route(u)
	works := func(changes ...string) bool {
		return dialect.Predict(runtime, slices.Concat(environ, changes), u).Agrees(d)
	}
	if runtime == dialect.Node && works("NODE_USE_ENV_PROXY=1") {
		return "set NODE_USE_ENV_PROXY=1"
	}
	translation, err := dialect.Translate(runtime, rules, dialect.Options{Targets: []*url.URL{u}, Shared: true})
	if err != nil || !works(translation.Environ()...) {
		return "run it under wayout exec"
	}
	if canListHost(rules, u) && works(d.ListVariable()+"="+rules.Config().NoProxy+","+u.Hostname()) {
		return fmt.Sprintf("add %s to %s", u.Hostname(), d.ListVariable())
	}
	if slices.ContainsFunc(translation.Omissions, func(o dialect.Omission) bool { return o.Code == dialect.OmissionEntryDropped }) {
		return "run it under wayout exec" // The eval would take an entry from the shell's other programs.
	}
	return fmt.Sprintf(`eval "$(wayout env --for %s --target %s)"`, runtime, ShellQuote(u.Scheme+"://"+u.Host))
}

// canListHost reports whether u's bare host can join the list without opening more
// ports or schemes, and without spoiling a * that most clients honour only by itself.
func canListHost(rules *proxy.Rules, u *url.URL) bool {
	host := net.JoinHostPort(u.Hostname(), "0") // no entry can name this port
	direct := func(scheme string) bool { return rules.Route(&url.URL{Scheme: scheme, Host: host}).Direct() }
	return (direct("http") && direct("https") || rules.Route(u).Reason() == proxy.ReasonAPIServer) && cleanList(rules) != "*"
}

// ShellQuote makes text one word that no POSIX shell expands.
func ShellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
