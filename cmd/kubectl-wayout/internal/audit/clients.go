package audit

import (
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/podnet"
	"github.com/wayout/wayout/proxy/dialect"
)

// clients stands for every HTTP client that a container may run, since its spec
// does not say which it does.
type clients struct {
	clientSettings
	predictor *dialect.Predictor
	calls     *memo[call, dialect.Outcome] // shared with each container that has the same environment
	proxied   map[string][]dialect.Runtime // by scheme; see [clients.withProxy]
}

// clientSettings are all that the clients' routes depend on. They are comparable.
type clientSettings struct {
	environ     string // "KEY=value" pairs with a NUL between
	javaOnly    bool   // only Java's options name a proxy
	listsDiffer bool   // the list's letter cases differ
	injected    bool   // wayout wrote the list, perhaps for one runtime alone
}

// standInProxy takes the place of each proxy's URL. Whether a request takes the
// proxy does not depend on it, and no prediction is made for an unusual one.
const standInProxy = "http://proxy.invalid:3128"

func (c *container) clients() clients {
	pairs := c.environ(slices.Concat(otherVariables, javaVariables))
	for _, name := range urlVariables {
		switch via := c.variables[name].String(); {
		case c.relay.serves(via): // as good as direct
		case via != "":
			pairs = append(pairs, name+"="+standInProxy)
		default:
			pairs = append(pairs, c.environ([]string{name})...)
		}
	}
	lower, upper := c.variables["no_proxy"].String(), c.variables["NO_PROXY"].String()
	settings := clientSettings{
		environ:     strings.Join(pairs, "\x00"),
		javaOnly:    !c.hasProxyVariable(),
		listsDiffer: lower != "" && upper != "" && !c.hasInjectedList() && !sameWords(lower, upper),
		injected:    c.hasInjectedList(),
	}
	calls, _ := c.namespace.calls.get(settings.environ, func() (*memo[call, dialect.Outcome], error) {
		return new(memo[call, dialect.Outcome]), nil
	})
	return clients{settings, dialect.NewPredictor(pairs), calls, map[string][]dialect.Runtime{}}
}

// withProxy returns the clients that see a proxy for a scheme.
func (c clients) withProxy(scheme string) []dialect.Runtime {
	if _, ok := c.proxied[scheme]; !ok {
		outside := &url.URL{Scheme: scheme, Host: outsideHost}
		c.proxied[scheme] = slices.DeleteFunc(dialect.Runtimes(), func(runtime dialect.Runtime) bool {
			return c.predictor.Predict(runtime, outside).Outcome != dialect.Proxied
		})
	}
	return c.proxied[scheme]
}

// A verdict says which clients send a request to the proxy that must go direct.
// The zero verdict means that none does.
type verdict struct {
	severity Severity
	proxied  []string
	all      bool // no client that uses the proxy goes direct
}

func (v verdict) isWorseThan(other verdict) bool {
	return v.severity.rank() < other.severity.rank()
}

func (v verdict) sentence(target string) string {
	if v.all && v.severity == Error {
		return "requests for " + target + " go to the proxy"
	}
	return "with " + joinWords(v.proxied) + ", requests for " + target + " go to the proxy"
}

// judge predicts each client's route to a URL inside the cluster.
//
// Go and curl decide the severity. They read the most kinds of entry, CIDRs
// among them, and are what most containers run, so a list that both fail on is
// wrong. One that only other clients fail on may be right for this container.
func (c clients) judge(target *url.URL) verdict {
	outcomes := map[dialect.Runtime]dialect.Outcome{}
	v := verdict{all: true}
	for _, runtime := range c.withProxy(target.Scheme) {
		outcomes[runtime] = c.predictor.Predict(runtime, target).Outcome
		switch outcomes[runtime] {
		case dialect.Proxied:
			v.proxied = append(v.proxied, string(runtime))
		case dialect.Direct:
			v.all = false
		}
	}
	inGo, inCurl := outcomes[dialect.Go], outcomes[dialect.Curl]
	switch {
	case len(v.proxied) == 0:
		return verdict{}
	case c.injected && !v.all:
		v.severity = Info
	case c.javaOnly, inGo == dialect.Proxied && inCurl == dialect.Proxied:
		v.severity = Error
	case c.listsDiffer && inGo == dialect.Unknown: // it depends on which case Go prefers
		v.severity = Warning
	case inGo == dialect.Proxied && inCurl == "", inGo == "" && inCurl == dialect.Proxied:
		v.severity = Warning
	default:
		v.severity = Info
	}
	return v
}

// judgeHost returns the worse of the verdicts for http and https.
func (c clients) judgeHost(host string) verdict {
	var worst verdict
	for _, scheme := range schemes {
		if v := c.judge(&url.URL{Scheme: scheme, Host: bracketed(host)}); v.isWorseThan(worst) {
			worst = v
		}
	}
	return worst
}

// bracketed returns a host as a URL has it.
func bracketed(host string) string {
	if net.ParseIP(host) != nil && strings.Contains(host, ":") {
		return "[" + host + "]"
	}
	return host
}

// isUnlistable reports whether an entry would cover public hosts too.
func isUnlistable(entry string) bool {
	return podnet.IsName(entry) && net.ParseIP(entry) == nil && !podnet.Listable(entry)
}

// fix says how to make these entries go direct.
func (c clients) fix(entries ...string) string {
	if c.javaOnly {
		return "cover " + joinWords(entries) + " in Java's http.nonProxyHosts"
	}
	return "add " + strings.Join(entries, ",") + " to NO_PROXY and no_proxy"
}
