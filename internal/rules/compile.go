package rules

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/wayout/wayout/internal/redact"
	"github.com/wayout/wayout/internal/trust"
)

// maxSetting is the most bytes that a proxy URL or the list may have.
const maxSetting = 1 << 20

var errCGI = errors.New("refusing to use HTTP_PROXY under CGI, where a request's Proxy header can set it")

// A compiler is the state of one call to Compile. It has its own copy of the
// settings' origin, and adds its findings to those that the origin came with.
type compiler struct {
	config *Settings
	Origin
}

// Compile checks the settings and prepares them for [Rules.Route].
func Compile(config Settings) (*Rules, error) {
	config.TrustedCA = bytes.Clone(config.TrustedCA)
	c := compiler{config: &config, Origin: *cmp.Or(config.Origin, new(DefaultOrigin()))}
	c.Findings = slices.Clone(c.Findings)
	if len(config.NoProxy) > maxSetting {
		return nil, fmt.Errorf("%s has %d bytes, and the limit is 1 MiB; list blocks and domains in place of single hosts",
			c.ListVar, len(config.NoProxy))
	}
	if len(bytes.TrimSpace(config.TrustedCA)) == 0 {
		config.TrustedCA = nil
	} else if _, err := trust.Parse(config.TrustedCA); err != nil {
		return nil, fmt.Errorf("the trusted CA bundle: %w", err)
	}
	http, httpErr := c.parseUpstream(c.HTTPVar, config.HTTPProxy)
	https, httpsErr := c.parseUpstream(c.HTTPSVar, config.HTTPSProxy)
	all, allErr := c.parseUpstream(c.AllVar, config.AllProxy)
	if err := errors.Join(httpErr, httpsErr, allErr); err != nil {
		return nil, err
	}
	if config.CGI && http.URL != nil {
		http.URL = nil
		http.Err = errCGI
	}
	if all.URL != nil {
		http, https = c.applyAllProxy(all, http, https)
	}
	if http.URL != nil && https.URL == nil {
		c.AddFinding("https-proxy-unset", c.HTTPSVar, "is not set, so https URLs go direct although "+c.HTTPVar+" is set",
			"set it too, unless that is intended")
	}

	r := &Rules{http: http, https: https, ws: http, other: https, settings: &config, entries: c.parseList(), derived: new(sync.Map)}
	if !config.Strict {
		r.apiServer = c.parseAPIServer()
	}
	r.matcher = NewMatcher(r.entries, c.checkAPIServer(r.apiServer), config.Strict)
	if config.Strict { // httpproxy has no proxy for any other scheme
		r.ws = &Upstream{ListVar: c.ListVar}
		r.other = r.ws
	}
	c.checkAPIServerListed(r)
	r.findings = c.Findings
	return r, nil
}

// parseUpstream reads text, which is the value of a proxy variable. In strict
// mode a broken URL is a finding, and the upstream is what httpproxy makes of it.
func (c *compiler) parseUpstream(variable, text string) (*Upstream, error) {
	if len(text) > maxSetting {
		return nil, fmt.Errorf("%s has %d bytes, and the limit is 1 MiB", variable, len(text))
	}
	u, rawUser, err := parseProxy(text)
	if err != nil && !c.config.Strict {
		return nil, fmt.Errorf("%s is not a proxy URL: %w", variable, err)
	}
	quoted := u != nil && Unquote(text) != text
	if rawUser {
		c.AddFinding("proxy-credentials-unescaped", variable, "has credentials with characters that most programs misread",
			"percent-encode them, as in %23 for #")
	}
	if quoted {
		c.AddFinding("proxy-url-quoted", variable, "has quotes or white space around it, which most programs take as part of the URL",
			"remove them")
	}
	if err != nil {
		c.AddFinding("proxy-url-invalid", variable, "is not a proxy URL: "+err.Error(),
			"correct it; strict mode may connect directly meanwhile")
	}
	up := &Upstream{URL: u, Redacted: redact.URL(u), Variable: variable, ListVar: c.ListVar}
	if c.config.Strict {
		up.URL = parseProxyStrict(text)
		if err != nil || rawUser || quoted { // a misread password can be in any part
			up.Redacted = hiddenURL
		}
	}
	return up, nil
}

// applyAllProxy gives ALL_PROXY to the schemes that have no proxy, and returns
// the upstreams for http and https.
func (c *compiler) applyAllProxy(all, http, https *Upstream) (_, _ *Upstream) {
	if c.config.Strict {
		c.AddFinding("all-proxy-strict", c.AllVar, "is not used in strict mode", "set "+c.HTTPVar+" and "+c.HTTPSVar)
		return http, https
	}
	if http.URL == nil && http.Err == nil {
		http = all
	}
	if https.URL == nil {
		https = all
	}
	if http == all || https == all {
		c.AddFinding("all-proxy-unportable", c.AllVar, "is used here, but Go programs and wget ignore it",
			"set "+c.HTTPVar+" and "+c.HTTPSVar+" as well")
	} else if all.URL.String() != https.URL.String() {
		c.AddFinding("all-proxy-unused", c.AllVar, "is not used: both schemes have a proxy of their own", "unset it")
	}
	return http, https
}

// parseList reads NoProxy. Strict mode routes by httpproxy's reading of the
// list, but its findings still come from the ordinary one.
func (c *compiler) parseList() []Entry {
	entries, findings := Parse(c.config.NoProxy)
	for _, f := range findings {
		f.Variable = c.ListVar
		if c.config.Strict {
			f.Problem = "may not be read as intended in strict mode"
		}
		c.Findings = append(c.Findings, f)
	}
	if c.config.Strict {
		return ParseStrict(c.config.NoProxy)
	}
	return entries
}

// parseAPIServer returns APIServer as an entry, or the zero Entry unless it is
// exactly one.
func (c *compiler) parseAPIServer() Entry {
	if api, _ := Parse(c.config.APIServer); len(api) == 1 {
		return api[0]
	}
	return Entry{}
}

// checkAPIServer returns the API server's entry if it names one host and no
// more, and otherwise the zero Entry.
func (c *compiler) checkAPIServer(api Entry) Entry {
	text := c.config.APIServer
	if !strings.Contains(text, "*") && (api.Kind == Domain || api.Prefix.IsSingleIP()) {
		return api
	}
	if text != "" && !c.config.Strict {
		c.AddFinding("api-server-invalid", "KUBERNETES_SERVICE_HOST",
			"is not one host and port, so the API server is direct only if listed", "correct it, or Config.APIServer")
	}
	return Entry{}
}

// checkAPIServerListed adds a finding if https has a proxy and no entry covers
// the API server. Other programs do not know that it has to go direct.
func (c *compiler) checkAPIServerListed(r *Rules) {
	api := c.parseAPIServer().URL()
	if api == nil {
		return
	}
	up, entry := r.Route(api)
	if entry != nil && entry.Kind == APIServer || entry == nil && up.URL != nil && c.config.Strict {
		c.AddFinding("api-server-unlisted", c.ListVar,
			"does not cover the API server at "+api.Host+", so kubectl and most other clients send its requests to the proxy",
			"add "+api.Hostname())
	}
}
