package proxy

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/noproxy"
	"github.com/wayout/wayout/internal/redact"
	"github.com/wayout/wayout/internal/trust"
)

// maxSetting is the most bytes that a proxy URL or the list may have.
const maxSetting = 1 << 20

var errCGI = errors.New("refusing to use HTTP_PROXY under CGI, where a request's Proxy header can set it")

// Compile checks the settings and prepares them for [Rules.Route].
//
// It fails on a proxy URL that it cannot read, on a TrustedCA that is cut
// short or holds no certificate, and on a setting of more than 1 MiB. A
// doubtful NO_PROXY entry is no error: see [Rules.Findings].
func (c Config) Compile() (*Rules, error) {
	c.TrustedCA = bytes.Clone(c.TrustedCA)
	comp := compiler{config: &c, origin: *cmp.Or(c.origin, &defaultOrigin)}
	comp.findings = slices.Clone(comp.findings)
	rules, err := comp.compile()
	switch {
	case err == nil:
		return rules, nil
	case c.Source != "":
		return nil, fmt.Errorf("proxy settings from %s: %w", c.Source, err)
	}
	return nil, fmt.Errorf("proxy settings: %w", err)
}

// A compiler is the state of one call to Compile. It has its own copy of the
// Config's origin, and adds its findings to those that the origin came with.
type compiler struct {
	config *Config
	origin
	firstRelease bool // see [noproxy.List.FirstRelease]
}

// A listSource is the [noproxy.Source] of compiled rules.
type listSource struct{ config *Config }

func (s listSource) CompileAsFirstRelease() any {
	config := *s.config
	comp := compiler{config: &config, origin: defaultOrigin, firstRelease: true}
	rules, _ := comp.compile() // these settings have compiled before
	return rules
}

func (c *compiler) compile() (*Rules, error) {
	config := c.config
	if len(config.NoProxy) > maxSetting {
		return nil, fmt.Errorf("%s has %d bytes, and the limit is 1 MiB; list blocks and domains in place of single hosts", c.listVar, len(config.NoProxy))
	}
	if len(bytes.TrimSpace(config.TrustedCA)) == 0 {
		config.TrustedCA = nil
	} else if _, err := trust.Parse(config.TrustedCA); err != nil {
		return nil, fmt.Errorf("the trusted CA bundle: %w", err)
	}
	http, httpErr := c.parseUpstream(c.httpVar, config.HTTPProxy)
	https, httpsErr := c.parseUpstream(c.httpsVar, config.HTTPSProxy)
	all, allErr := c.parseUpstream(c.allVar, config.AllProxy)
	if err := errors.Join(httpErr, httpsErr, allErr); err != nil {
		return nil, err
	}
	if config.CGI && http.url != nil {
		http.url = nil
		http.err = errCGI
	}
	if all.url != nil {
		http, https = c.applyAllProxy(all, http, https)
	}
	if http.url != nil && https.url == nil {
		c.addFinding("https-proxy-unset", c.httpsVar, "is not set, so https URLs go direct although "+c.httpVar+" is set", "set it too, unless that is intended")
	}

	list := c.parseList()
	list.Declared = c.declared
	matcher := noproxy.New(list.Entries, c.checkAPIServer(list.APIServer), config.Strict)
	r := &Rules{http: http, https: https, ws: http, other: https, matcher: matcher, config: config, parsedList: noproxy.Hold(list, listSource{config})}
	if config.Strict { // httpproxy has no proxy for any other scheme
		r.ws = &upstream{listVar: c.listVar}
		r.other = r.ws
	}
	c.checkAPIServerListed(r)
	r.findings = c.findings
	return r, nil
}

// parseUpstream reads text, which is the value of a proxy variable. In strict
// mode a broken URL is a finding, and the upstream is what httpproxy makes of it.
func (c *compiler) parseUpstream(variable, text string) (*upstream, error) {
	if len(text) > maxSetting {
		return nil, fmt.Errorf("%s has %d bytes, and the limit is 1 MiB", variable, len(text))
	}
	u, rawUser, err := parseProxy(text)
	if err != nil && !c.config.Strict {
		return nil, fmt.Errorf("%s is not a proxy URL: %w", variable, err)
	}
	quoted := u != nil && unquote(text) != text
	if rawUser {
		c.addFinding("proxy-credentials-unescaped", variable, "has credentials with characters that most programs misread", "percent-encode them, as in %23 for #")
	}
	if quoted {
		c.addFinding("proxy-url-quoted", variable, "has quotes or white space around it, which most programs take as part of the URL", "remove them")
	}
	if err != nil {
		c.addFinding("proxy-url-invalid", variable, "is not a proxy URL: "+err.Error(), "correct it; strict mode may connect directly meanwhile")
	}
	up := &upstream{url: u, redacted: redact.URL(u), variable: variable, listVar: c.listVar}
	if c.config.Strict {
		up.url = parseProxyStrict(text)
		if err != nil || rawUser || quoted { // a misread password can be in any part
			up.redacted = hiddenURL
		}
	}
	return up, nil
}

// applyAllProxy gives ALL_PROXY to the schemes that have no proxy, and returns
// the upstreams for http and https.
func (c *compiler) applyAllProxy(all, http, https *upstream) (_, _ *upstream) {
	if c.config.Strict {
		c.addFinding("all-proxy-strict", c.allVar, "is not used in strict mode", "set "+c.httpVar+" and "+c.httpsVar)
		return http, https
	}
	if http.url == nil && http.err == nil {
		http = all
	}
	if https.url == nil {
		https = all
	}
	if http == all || https == all {
		c.addFinding("all-proxy-unportable", c.allVar, "is used here, but Go programs and wget ignore it", "set "+c.httpVar+" and "+c.httpsVar+" as well")
	} else if all.url.String() != https.url.String() {
		c.addFinding("all-proxy-unused", c.allVar, "is not used: both schemes have a proxy of their own", "unset it")
	}
	return http, https
}

// parseList reads NoProxy and APIServer. Strict mode routes by httpproxy's
// reading of the list, but its findings still come from the ordinary one.
func (c *compiler) parseList() noproxy.List {
	entries, problems := noproxy.Parse(c.config.NoProxy)
	for _, p := range problems {
		if c.config.Strict {
			p.Text = "may not be read as intended in strict mode"
		}
		c.findings = append(c.findings, Finding{Code: FindingCode(p.Code), Variable: c.listVar, Entry: p.Entry, Problem: p.Text, Fix: p.Fix})
	}
	if c.config.Strict {
		return noproxy.List{Entries: noproxy.ParseStrict(c.config.NoProxy)}
	}
	if c.firstRelease {
		entries = noproxy.ParseAsFirstRelease(c.config.NoProxy)
	}
	return noproxy.List{Entries: entries, APIServer: c.parseAPIServer(), FirstRelease: c.firstRelease}
}

// parseAPIServer returns APIServer as an entry, or the zero Entry unless it is
// exactly one.
func (c *compiler) parseAPIServer() noproxy.Entry {
	if api, _ := noproxy.Parse(c.config.APIServer); len(api) == 1 {
		return api[0]
	}
	return noproxy.Entry{}
}

// checkAPIServer returns the API server's entry if it names one host and no
// more, and otherwise the zero Entry.
func (c *compiler) checkAPIServer(api noproxy.Entry) noproxy.Entry {
	text := c.config.APIServer
	if !strings.Contains(text, "*") && (api.Kind == noproxy.Domain || api.Prefix.IsSingleIP()) {
		return api
	}
	if text != "" && !c.config.Strict {
		c.addFinding("api-server-invalid", "KUBERNETES_SERVICE_HOST", "is not one host and port, so the API server is direct only if listed", "correct it, or Config.APIServer")
	}
	return noproxy.Entry{}
}

// checkAPIServerListed adds a finding if https has a proxy and no entry covers
// the API server. Other programs do not know that it has to go direct.
func (c *compiler) checkAPIServerListed(r *Rules) {
	api := noproxy.List{APIServer: c.parseAPIServer()}.APIServerURL()
	if api == nil {
		return
	}
	if reason := r.Route(api).Reason(); reason == ReasonAPIServer || reason == ReasonUnlisted && c.config.Strict {
		c.addFinding("api-server-unlisted", c.listVar, "does not cover the API server at "+api.Host+", so kubectl and most other clients send its requests to the proxy", "add "+api.Hostname())
	}
}
