// Package dialect knows how other runtimes read proxy variables.
//
// [Predict] says what a runtime would do with an environment, and [Translate]
// writes one in which it decides as [proxy.Rules] do. Both are checked against
// the real clients, in the versions that [Runtime.Version] gives.
package dialect

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/wayout/wayout/internal/noproxy"
)

// A Runtime is an HTTP client that reads proxy variables.
type Runtime string

// The runtimes that this package knows.
const (
	Curl     Runtime = "curl"
	Wget     Runtime = "wget"
	Go       Runtime = "go"       // net/http
	Urllib   Runtime = "urllib"   // Python's urllib.request
	Requests Runtime = "requests" // Python
	HTTPX    Runtime = "httpx"    // Python
	Node     Runtime = "node"     // Node.js's fetch
)

// Runtimes returns every runtime. Later releases may add more.
func Runtimes() []Runtime { return []Runtime{Curl, Wget, Go, Urllib, Requests, HTTPX, Node} }

// Version returns the version whose behaviour is described, or "" for an
// unknown runtime.
func (r Runtime) Version() string { return dialects[r].version }

// A dialect is one runtime's way with the variables.
type dialect struct {
	version string

	// predict gets an http or https URL.
	predict func(environment, *url.URL) Prediction

	// spell returns words that cover an entry, or a part of it if partial,
	// and nothing more. For a block it may decline, and be asked again for
	// each address.
	spell func(*noproxy.Entry) (words []string, partial bool)

	// schemes maps each proxy scheme that it supports to its name for it.
	schemes map[string]string
}

var dialects = map[Runtime]dialect{
	Curl:     {"8.23", predictCurl, spellCurl, withSOCKS("socks5h")},
	Wget:     {"1.25", predictWget, spellWget, map[string]string{"http": "http"}},
	Go:       {"1.26", predictGo, spellGo, withSOCKS("socks5")},
	Urllib:   {"3.13", predictUrllib, spellUrllib, map[string]string{"http": "http"}},
	Requests: {"2.34", predictRequests, spellRequests, withSOCKS("socks5h")},
	HTTPX:    {"0.28", predictHTTPX, spellHTTPX, withSOCKS("socks5")},
	Node:     {"24.16", predictNode, spellNode, map[string]string{"http": "http", "https": "https"}},
}

// withSOCKS takes the scheme under which a runtime lets the proxy resolve names, as we do.
func withSOCKS(name string) map[string]string {
	return map[string]string{"http": "http", "https": "https", "socks5": name, "socks5h": name}
}

func (r Runtime) dialect() (dialect, error) {
	d, ok := dialects[r]
	if !ok {
		return d, fmt.Errorf("the runtime %q is not one of %s", string(r), strings.Trim(fmt.Sprint(Runtimes()), "[]"))
	}
	return d, nil
}
