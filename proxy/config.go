package proxy

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"github.com/wayout/wayout/internal/redact"
	"github.com/wayout/wayout/internal/rules"
)

// A Config holds proxy settings as people write them. The zero Config sends
// everything direct.
//
// A Config prints, logs and marshals with its passwords hidden, so its JSON
// form is a report and no way to store it.
type Config struct {
	// HTTPProxy serves http and ws URLs. HTTPSProxy serves every other
	// scheme, and raw connections. NoProxy lists the hosts that go direct.
	HTTPProxy, HTTPSProxy, NoProxy string

	// AllProxy serves a scheme that has no proxy of its own.
	AllProxy string

	// TrustedCA holds extra root certificates, as PEM, DER or PKCS #7. It is
	// here so that routes and trust change together.
	TrustedCA []byte

	// APIServer is the in-cluster API address, as host:port. It goes direct
	// without being listed.
	APIServer string

	// CGI says that a web request may have set HTTPProxy. Routing an http
	// URL is then an error.
	CGI bool

	// Strict decides exactly as httpproxy does with HTTPProxy, HTTPSProxy,
	// NoProxy and CGI. AllProxy and APIServer are not used, and a broken
	// proxy URL gives a finding in place of an error.
	Strict bool

	// Source says where the settings came from, for messages.
	Source string

	origin *rules.Origin // set by FromEnviron
}

// ErrPACAddress is the cause when a proxy setting holds the address of a PAC
// script. Package pac runs one.
var ErrPACAddress = rules.ErrPACAddress

// Compile checks the settings and prepares them for [Rules.Route].
//
// It fails on a proxy URL that it cannot read, on a TrustedCA that is cut
// short or holds no certificate, and on a setting of more than 1 MiB. A
// doubtful NO_PROXY entry is no error: see [Rules.Findings].
func (c Config) Compile() (*Rules, error) {
	compiled, err := rules.Compile(rules.Settings{
		HTTPProxy: c.HTTPProxy, HTTPSProxy: c.HTTPSProxy, AllProxy: c.AllProxy, NoProxy: c.NoProxy, TrustedCA: c.TrustedCA,
		APIServer: c.APIServer, CGI: c.CGI, Strict: c.Strict, Source: c.Source, Origin: c.origin,
	})
	switch {
	case err == nil:
		return (*Rules)(compiled), nil
	case c.Source != "":
		return nil, fmt.Errorf("proxy settings from %s: %w", c.Source, err)
	}
	return nil, fmt.Errorf("proxy settings: %w", err)
}

// FromHTTPProxy converts httpproxy's settings. A nil c gives the zero Config.
func FromHTTPProxy(c *httpproxy.Config) Config {
	if c == nil {
		return Config{}
	}
	return Config{HTTPProxy: c.HTTPProxy, HTTPSProxy: c.HTTPSProxy, NoProxy: c.NoProxy, CGI: c.CGI}
}

// redactedConfig is a Config with its secrets removed, as it is printed and marshalled.
type redactedConfig struct {
	HTTPProxy      string `json:"httpProxy,omitempty"`
	HTTPSProxy     string `json:"httpsProxy,omitempty"`
	AllProxy       string `json:"allProxy,omitempty"`
	NoProxy        string `json:"noProxy,omitempty"`
	APIServer      string `json:"apiServer,omitempty"`
	TrustedCABytes int    `json:"trustedCABytes,omitempty"`
	CGI            bool   `json:"cgi,omitempty"`
	Strict         bool   `json:"strict,omitempty"`
	Source         string `json:"source,omitempty"`
}

func (c Config) redacted() redactedConfig {
	return redactedConfig{
		HTTPProxy: rules.RedactProxy(c.HTTPProxy), HTTPSProxy: rules.RedactProxy(c.HTTPSProxy), AllProxy: rules.RedactProxy(c.AllProxy),
		NoProxy: redact.Userinfo(c.NoProxy), APIServer: redact.Userinfo(c.APIServer),
		TrustedCABytes: len(c.TrustedCA), CGI: c.CGI, Strict: c.Strict, Source: c.Source,
	}
}

// String returns the settings on one line, with passwords hidden.
func (c Config) String() string {
	var line strings.Builder
	enc := json.NewEncoder(&line)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(c.redacted()) // strings, numbers and booleans always encode
	return strings.TrimSpace(line.String())
}

// Format prints [Config.String] for every verb.
func (c Config) Format(f fmt.State, verb rune) { format(f, verb, c.String()) }

// LogValue logs [Config.String].
func (c Config) LogValue() slog.Value { return slog.StringValue(c.String()) }

// MarshalJSON gives an object with passwords hidden.
func (c Config) MarshalJSON() ([]byte, error) { return json.Marshal(c.redacted()) }

// MarshalText gives [Config.String], for YAML and XML encoders.
func (c Config) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// format prints text in place of a value. A String method would not do: %#v
// and a wrong verb go around it and print the fields.
func format(f fmt.State, verb rune, text string) {
	if verb != 'q' {
		verb = 's'
	}
	fmt.Fprintf(f, fmt.FormatString(f, verb), text)
}
