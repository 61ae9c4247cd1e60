// Package explain builds the report that "wayout explain" prints. The JSON
// field names are a promise: docs/explain.md lists them.
package explain

import (
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/noproxy"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
)

// A Report says what is doubtful in some settings, and where URLs go under them.
type Report struct {
	Settings       proxy.Config    `json:"settings"`
	Notes          []string        `json:"notes"`
	Findings       []proxy.Finding `json:"findings"`
	CleanedNoProxy string          `json:"cleanedNoProxy"`
	URLs           []URL           `json:"urls"`
}

// A URL is our decision for one URL, beside other clients'.
type URL struct {
	URL      string         `json:"url"` // scheme and host alone
	Decision proxy.Decision `json:"decision"`
	Clients  []Client       `json:"clients"`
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

// New explains URLs under rules, which were compiled from environ.
func New(rules *proxy.Rules, environ, notes []string, urls []*url.URL) Report {
	r := Report{
		Settings: rules.Config(), CleanedNoProxy: clean(rules),
		Notes: append([]string{}, notes...), Findings: append([]proxy.Finding{}, rules.Findings()...), URLs: []URL{},
	}
	for _, u := range urls {
		one := URL{URL: u.Scheme + "://" + u.Host, Decision: rules.Route(u)}
		for _, runtime := range dialect.Runtimes() {
			p := dialect.Predict(runtime, environ, u)
			c := Client{runtime, runtime.Version(), p.Outcome, p.Proxy, p.Agrees(one.Decision), p.Why, ""}
			if !c.Agrees && one.Decision.Err() == nil {
				c.Fix = mend(runtime, rules, environ, u)
			}
			one.Clients = append(one.Clients, c)
		}
		r.URLs = append(r.URLs, one)
	}
	return r
}

// clean returns the list in its plainest spelling, with the same meaning.
func clean(rules *proxy.Rules) string {
	var words []string
	seen := map[string]bool{}
	for _, e := range noproxy.Of(rules).Entries {
		if word := e.String(); !seen[word] {
			seen[word], words = true, append(words, word)
		}
	}
	if seen["*"] {
		return "*" // most clients honour it only by itself
	}
	return strings.Join(words, ",")
}

// mend returns the smallest change that is predicted to make a runtime agree.
func mend(runtime dialect.Runtime, rules *proxy.Rules, environ []string, u *url.URL) string {
	d := rules.Route(u)
	works := func(changes ...string) bool {
		return dialect.Predict(runtime, slices.Concat(environ, changes), u).Agrees(d)
	}
	if works("NODE_USE_ENV_PROXY=1") {
		return "set NODE_USE_ENV_PROXY=1"
	}
	if t, err := dialect.Translate(runtime, rules, dialect.Options{Targets: []*url.URL{u}}); err == nil && works(t.Environ()...) {
		list := d.ListVariable()
		if canList(rules, u) && works(list+"="+rules.Config().NoProxy+","+u.Hostname()) {
			return fmt.Sprintf("add %s to %s", u.Hostname(), list)
		}
		return fmt.Sprintf(`eval "$(wayout env --for %s --target %s)"`, runtime, ShellQuote(u.Scheme+"://"+u.Host))
	}
	return "run it under wayout exec"
}

// canList reports whether u's bare host can join the list without opening more
// ports or schemes, and without spoiling a * that most clients honour only alone.
func canList(rules *proxy.Rules, u *url.URL) bool {
	host := net.JoinHostPort(u.Hostname(), "0") // no entry can name this port
	direct := func(scheme string) bool { return rules.Route(&url.URL{Scheme: scheme, Host: host}).Direct() }
	everywhere := direct("http") && direct("https")
	return (everywhere || rules.Route(u).Reason() == proxy.ReasonAPIServer) && clean(rules) != "*"
}

// ShellQuote makes text one word that no POSIX shell expands.
func ShellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
