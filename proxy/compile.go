package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/noproxy"
	"github.com/wayout/wayout/internal/redact"
	"github.com/wayout/wayout/internal/trust"
)

const maxSetting = 1 << 20

var errCGI = errors.New("refusing to use HTTP_PROXY under CGI, where a request's Proxy header can set it")

// Compile checks the settings and prepares them for [Rules.Route].
//
// It fails on a proxy URL that it cannot read, on a TrustedCA that is cut
// short or holds no certificate, and on a setting of more than 1 MiB. A
// doubtful NO_PROXY entry is no error: see [Rules.Findings].
func (c Config) Compile() (*Rules, error) {
	c.TrustedCA = bytes.Clone(c.TrustedCA)
	b := compiler{config: &c, origin: defaultOrigin}
	if c.origin != nil {
		b.origin = *c.origin
		b.findings = slices.Clone(b.findings)
	}
	rules, err := b.compile()
	switch {
	case err == nil:
		return rules, nil
	case c.Source != "":
		return nil, fmt.Errorf("proxy settings from %s: %w", c.Source, err)
	}
	return nil, fmt.Errorf("proxy settings: %w", err)
}

type compiler struct {
	config *Config
	origin
}

func (b *compiler) compile() (*Rules, error) {
	c := b.config
	if len(c.NoProxy) > maxSetting {
		return nil, fmt.Errorf("%s has %d bytes, and the limit is 1 MiB; list blocks and domains in place of single hosts", b.no, len(c.NoProxy))
	}
	if len(bytes.TrimSpace(c.TrustedCA)) == 0 {
		c.TrustedCA = nil
	} else if _, err := trust.Parse(c.TrustedCA); err != nil {
		return nil, fmt.Errorf("the trusted CA bundle: %w", err)
	}
	http, httpErr := b.exit(b.http, c.HTTPProxy)
	https, httpsErr := b.exit(b.https, c.HTTPSProxy)
	all, allErr := b.exit(b.all, c.AllProxy)
	if err := errors.Join(httpErr, httpsErr, allErr); err != nil {
		return nil, err
	}
	if c.CGI && http.url != nil {
		http.url, http.err = nil, errCGI
	}
	if all.url != nil {
		http, https = b.fallBack(all, http, https)
	}
	if http.url != nil && https.url == nil {
		b.note(b.https, "is not set, so https URLs go direct although "+b.http+" is set", "set it too, unless that is intended")
	}

	entries, problems := noproxy.Parse(c.NoProxy)
	for _, p := range problems {
		if c.Strict {
			p.Text = "may not be read as intended in strict mode"
		}
		b.findings = append(b.findings, Finding{b.no, p.Entry, p.Text, p.Fix})
	}
	list := noproxy.List{Entries: entries}
	r := &Rules{config: c, http: http, https: https, ws: http, other: https}
	if c.Strict {
		r.ws = &exit{list: b.no}
		r.other = r.ws
		list.Entries = noproxy.ParseStrict(c.NoProxy)
	} else if api, _ := noproxy.Parse(c.APIServer); len(api) == 1 {
		list.APIServer = api[0]
	}
	r.matcher = noproxy.New(list.Entries, b.apiServer(list.APIServer), c.Strict)
	r.parsedList = noproxy.Hold(list)
	r.findings = b.findings
	return r, nil
}

func (b *compiler) note(variable, problem, fix string) {
	b.findings = append(b.findings, Finding{Variable: variable, Problem: problem, Fix: fix})
}

func (b *compiler) exit(variable, text string) (*exit, error) {
	if len(text) > maxSetting {
		return nil, fmt.Errorf("%s has %d bytes, and the limit is 1 MiB", variable, len(text))
	}
	u, rawUser, err := parseProxy(text)
	wrapped := u != nil && unwrap(text) != text
	e := &exit{url: u, shown: redact.URL(u), variable: variable, list: b.no}
	if rawUser {
		b.note(variable, "has credentials with characters that most programs misread", "percent-encode them, as in %23 for #")
	}
	if wrapped {
		b.note(variable, "has quotes or white space around it, which most programs take as part of the URL", "remove them")
	}
	switch {
	case b.config.Strict:
		if e.url = strictProxy(text); err != nil {
			b.note(variable, "is not a proxy URL: "+err.Error(), "correct it; strict mode may connect directly meanwhile")
		}
		if err != nil || rawUser || wrapped { // a misread password can be in any part
			e.shown = shownInvalid
		}
	case err != nil:
		return nil, fmt.Errorf("%s is not a proxy URL: %w", variable, err)
	}
	return e, nil
}

// fallBack gives ALL_PROXY to the schemes that have no proxy.
func (b *compiler) fallBack(all, http, https *exit) (_, _ *exit) {
	if b.config.Strict {
		b.note(b.all, "is not used in strict mode", "set "+b.http+" and "+b.https)
		return http, https
	}
	if http.url == nil && http.err == nil {
		http = all
	}
	if https.url == nil {
		https = all
	}
	if http == all || https == all {
		b.note(b.all, "is used here, but Go programs and wget ignore it", "set "+b.http+" and "+b.https+" as well")
	} else if all.url.String() != https.url.String() {
		b.note(b.all, "is not used: both schemes have a proxy of their own", "unset it")
	}
	return http, https
}

// apiServer reads Config.APIServer, which may name one host and no more.
func (b *compiler) apiServer(e noproxy.Entry) noproxy.Entry {
	text := b.config.APIServer
	if text == "" || b.config.Strict {
		return noproxy.Entry{}
	}
	if !strings.Contains(text, "*") && (e.Kind == noproxy.Domain || e.Prefix.IsSingleIP()) {
		return e
	}
	b.note("KUBERNETES_SERVICE_HOST", "is not one host and port, so the API server is direct only if listed", "correct it, or Config.APIServer")
	return noproxy.Entry{}
}
