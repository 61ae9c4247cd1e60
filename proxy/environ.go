package proxy

import (
	"cmp"
	"net"
	"os"
	"strings"
)

// An origin records which variables a Config came from.
type origin struct {
	http, https, all, no string
	findings             []Finding
}

var defaultOrigin = origin{http: "HTTP_PROXY", https: "HTTPS_PROXY", all: "ALL_PROXY", no: "NO_PROXY"}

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
		if unwrap(value) == "" {
			value = ""
		}
		env[key] = value
	}
	o := defaultOrigin
	c := Config{Source: "the environment", CGI: env["REQUEST_METHOD"] != "", origin: &o}
	c.HTTPProxy = o.eitherCase(env, &o.http)
	c.HTTPSProxy = o.eitherCase(env, &o.https)
	c.AllProxy = o.eitherCase(env, &o.all)
	c.NoProxy = o.eitherCase(env, &o.no)
	c.readJuju(env)
	if host := strings.Trim(env["KUBERNETES_SERVICE_HOST"], "[]"); host != "" {
		c.APIServer = net.JoinHostPort(host, cmp.Or(env["KUBERNETES_SERVICE_PORT"], "443"))
	}
	return c
}

// eitherCase returns the value of *name, and changes *name to lower case if
// that is the variable in force.
func (o *origin) eitherCase(env map[string]string, name *string) string {
	upper, lower := *name, strings.ToLower(*name)
	if env[lower] == "" {
		return env[upper]
	}
	if env[upper] != "" && env[upper] != env[lower] {
		o.passOver(upper, lower+" differs and wins here, though some programs prefer upper case", "give both the same value")
	}
	*name = lower
	return env[lower]
}

func (c *Config) readJuju(env map[string]string) {
	const http, https, no = "JUJU_CHARM_HTTP_PROXY", "JUJU_CHARM_HTTPS_PROXY", "JUJU_CHARM_NO_PROXY"
	o := c.origin
	switch {
	case c.HTTPProxy != "" || c.HTTPSProxy != "" || c.AllProxy != "":
		for _, s := range [][2]string{{http, c.HTTPProxy}, {https, c.HTTPSProxy}, {no, c.NoProxy}} {
			if value := env[s[0]]; value != "" && value != s[1] {
				o.passOver(s[0], "an ordinary proxy variable is set", "set either the ordinary variables or Juju's")
			}
		}
	case env[http] != "" || env[https] != "":
		if c.NoProxy != "" && c.NoProxy != env[no] {
			o.passOver(o.no, "the proxy comes from Juju's variables", "move its entries to the model's juju-no-proxy")
		}
		c.HTTPProxy, c.HTTPSProxy, c.NoProxy = env[http], env[https], env[no]
		o.http, o.https, o.no = http, https, no
	}
}

func (o *origin) passOver(variable, why, fix string) {
	o.findings = append(o.findings, Finding{Variable: variable, Problem: "is not used: " + why, Fix: fix})
}
