package proxy

import (
	"cmp"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/rules"
)

// FromEnvironment is [FromEnviron] for this process's environment.
func FromEnvironment() Config { return FromEnviron(os.Environ()) }

// FromEnviron reads settings from "KEY=value" pairs, as [os.Environ] gives
// them. Of two pairs with one key the last counts, and an empty value is unset.
//
// HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY are read in both cases, and
// lower case wins. JUJU_CHARM_HTTP_PROXY, JUJU_CHARM_HTTPS_PROXY and
// JUJU_CHARM_NO_PROXY take their place when no ordinary proxy is set. Lists
// are never merged; each setting that is passed over gets a [Finding].
// KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT give APIServer, and
// REQUEST_METHOD gives CGI.
func FromEnviron(environ []string) Config {
	env := make(map[string]string, len(environ))
	for _, pair := range environ {
		key, value, _ := strings.Cut(pair, "=")
		if rules.Unquote(value) == "" {
			value = ""
		}
		env[key] = value
	}
	o := rules.DefaultOrigin()
	c := Config{Source: "the environment", CGI: env["REQUEST_METHOD"] != "", origin: &o}
	o.HTTPVar, c.HTTPProxy = lookup(&o, env, o.HTTPVar)
	o.HTTPSVar, c.HTTPSProxy = lookup(&o, env, o.HTTPSVar)
	o.AllVar, c.AllProxy = lookup(&o, env, o.AllVar)
	o.ListVar, c.NoProxy = lookup(&o, env, o.ListVar)
	c.readJuju(env)
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"} {
		if _, ok := env[name]; ok {
			o.Declared = true
		}
	}
	o.OLM = env["OPERATOR_CONDITION_NAME"] != ""
	if host := strings.Trim(env["KUBERNETES_SERVICE_HOST"], "[]"); host != "" {
		c.APIServer = net.JoinHostPort(host, cmp.Or(env["KUBERNETES_SERVICE_PORT"], "443"))
	}
	return c
}

// lookup returns the variable in force: the lower-case form of upper if that
// is set, and otherwise upper itself.
func lookup(o *rules.Origin, env map[string]string, upper string) (name, value string) {
	lower := strings.ToLower(upper)
	if env[lower] == "" {
		return upper, env[upper]
	}
	if env[upper] != "" && env[upper] != env[lower] {
		o.AddFinding("cases-differ", upper, "is not used: "+lower+" differs and wins here, though some programs prefer upper case",
			"give both the same value")
	}
	return lower, env[lower]
}

// readJuju takes the settings from Juju's variables if no ordinary proxy is
// set. The two sets are never mixed, so whichever loses gets findings.
func (c *Config) readJuju(env map[string]string) {
	const jujuHTTP, jujuHTTPS, jujuList = "JUJU_CHARM_HTTP_PROXY", "JUJU_CHARM_HTTPS_PROXY", "JUJU_CHARM_NO_PROXY"
	o := c.origin
	switch {
	case c.HTTPProxy != "" || c.HTTPSProxy != "" || c.AllProxy != "":
		for _, v := range []struct{ name, inForce string }{{jujuHTTP, c.HTTPProxy}, {jujuHTTPS, c.HTTPSProxy}, {jujuList, c.NoProxy}} {
			if value := env[v.name]; value != "" && value != v.inForce && (v.name != jujuList || !isJujuDefault(value)) {
				o.AddFinding("juju-unused", v.name, "is not used: an ordinary proxy variable is set",
					"set either the ordinary variables or Juju's")
			}
		}
	case env[jujuHTTP] != "" || env[jujuHTTPS] != "":
		if c.NoProxy != "" && c.NoProxy != env[jujuList] && !isJujuDefault(c.NoProxy) {
			o.AddFinding("no-proxy-unused", o.ListVar, "is not used: the proxy comes from Juju's variables",
				"move its entries to the model's juju-no-proxy")
		}
		o.HTTPVar, c.HTTPProxy = jujuHTTP, env[jujuHTTP]
		o.HTTPSVar, c.HTTPSProxy = jujuHTTPS, env[jujuHTTPS]
		o.ListVar, c.NoProxy = jujuList, env[jujuList]
	}
}

// isJujuDefault reports whether a list is the one that Juju gives both sets. Loopback goes direct without it.
func isJujuDefault(list string) bool {
	return slices.Equal(slices.Sorted(strings.SplitSeq(list, ",")), []string{"127.0.0.1", "::1", "localhost"})
}
