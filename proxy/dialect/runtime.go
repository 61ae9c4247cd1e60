// Package dialect knows how other runtimes read proxy variables.
//
// [Predict] says what a runtime would do with an environment, and [Translate]
// writes one in which it decides as [proxy.Rules] do. Both are checked against
// the real clients, in the versions that [Runtime.Version] gives.
package dialect

import (
	"fmt"
	"strings"

	"github.com/wayout/wayout/internal/rules"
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
	Java     Runtime = "java"     // the JDK's own clients, which read JAVA_TOOL_OPTIONS
)

// Wget2 is what the command wget runs on Fedora. It is another version of
// [Wget], and so is not among [Runtimes], but it reads the list differently.
const Wget2 Runtime = "wget2"

// Runtimes returns every runtime. Later releases may add more.
func Runtimes() []Runtime { return []Runtime{Curl, Wget, Go, Urllib, Requests, HTTPX, Node, Java} }

// Version returns the version whose behaviour is described, or "" for an
// unknown runtime.
func (r Runtime) Version() string { return dialects[r].version }

// A dialect describes how one runtime reads the proxy variables, and how to
// write them for it. Each runtime's functions are in a file of its own.
type dialect struct {
	version string

	// read does all the work on the variables that does not depend on a URL.
	read func(environment) client

	// spell returns the runtime's NO_PROXY words for an entry, or nil if it has
	// none. They cover nothing beyond the entry, and only a part of it if partial.
	// After nil for a block, it is asked again for each address.
	spell func(*rules.Entry) (words []string, partial bool)

	// misreads, if set, reports whether the runtime would fail on an entry in its
	// usual spelling, or cover more than it. It follows or ignores any other.
	misreads func(*rules.Entry) bool

	// schemes maps each proxy scheme that it supports to its name for it.
	schemes map[string]string
}

var dialects = map[Runtime]dialect{
	Curl:     {version: "8.23", read: readCurl, spell: spellCurl, misreads: isBlockWithPort, schemes: withSOCKS("socks5h")},
	Wget:     {version: "1.25", read: readWget, spell: spellWget, misreads: isBlockWithPort, schemes: httpOnly},
	Wget2:    {version: "2.2", read: readWget2, spell: spellWget2, misreads: isBlockWithPort, schemes: httpOnly},
	Go:       {version: "1.26", read: readGo, spell: spellGo, schemes: withSOCKS("socks5")},
	Urllib:   {version: "3.13", read: readUrllib, spell: spellUrllib, schemes: httpOnly},
	Requests: {version: "2.34", read: readRequests, spell: spellRequests, misreads: endsLikePort, schemes: withSOCKS("socks5h")},
	HTTPX:    {version: "0.28", read: readHTTPX, spell: spellHTTPX, misreads: httpxMisreads, schemes: withSOCKS("socks5")},
	Node:     {version: "24.16", read: readNode, spell: spellNode, schemes: map[string]string{"http": "http", "https": "https"}},
	Java: {version: "17", read: readJava, spell: spellJava,
		schemes: map[string]string{"http": "http", "socks5": "socks5", "socks5h": "socks5"}},
}

var httpOnly = map[string]string{"http": "http"}

// withSOCKS returns the schemes of a runtime that supports every kind of proxy.
// name is the SOCKS scheme under which it lets the proxy resolve host names, as
// package transport does.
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
