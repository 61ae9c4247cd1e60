package rules

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/wayout/wayout/internal/hostport"
)

// DefaultBudget is the most addresses of blocks that are spelled out for a runtime without CIDRs.
const DefaultBudget = 1024

// A Kind says which hosts an [Entry] covers.
type Kind uint8

// The kinds of entry. Loopback and APIServer never come from a list.
const (
	Domain     Kind = iota + 1 // Name and everything under it
	Subdomains                 // everything under Name
	Block                      // the addresses in Prefix
	Local                      // names with no dot
	All
	Loopback
	APIServer
)

// An Entry is one rule of a list. An address range becomes several entries
// with the same Text.
type Entry struct {
	Kind     Kind
	FinalDot bool   // Name was typed with a final dot, which makes no difference here
	Name     string // lower-case ASCII
	next     *Entry // the next entry under the same table key; set by NewMatcher

	Text   string // as typed
	Prefix netip.Prefix

	// Conditions; empty means any.
	Port   string
	Scheme string
	Zone   string
	Glob   string // the labels left of Name, with stars; a Domain with a Glob has no subdomains
}

// String returns the entry in its most widely understood spelling. [Parse] reads
// that back, except for a block with a scheme, whose length looks like a path.
func (e *Entry) String() string {
	host := e.Name
	if e.Glob != "" {
		host = e.Glob + "." + host
	}
	switch e.Kind {
	case All:
		return "*"
	case Local:
		return "<local>"
	case Subdomains:
		host = "." + host
	case Block:
		zone := e.Zone
		if len(zone) > 2 && strings.HasPrefix(zone, "25") { // or it would read as an escaped %
			zone = "25" + zone
		}
		host = e.Prefix.Addr().WithZone(zone).String()
		if e.Prefix.Addr().Is6() && e.Port+e.Scheme != "" {
			host = "[" + host + "]"
		}
		if !e.Prefix.IsSingleIP() {
			host += "/" + strconv.Itoa(e.Prefix.Bits())
		}
	}
	if e.Port != "" {
		host += ":" + e.Port
	}
	if e.Scheme != "" {
		host = e.Scheme + "://" + host
	}
	return host
}

// DottedString is [Entry.String] with a final dot on a name. Most programs take
// that for another name.
func (e *Entry) DottedString() string {
	dotted := *e
	dotted.Name += "."
	return dotted.String()
}

// Spellings returns the words that stand for the entry in a list for other
// programs: [Entry.String], and also the final dot if one was typed.
func (e *Entry) Spellings() []string {
	if e.FinalDot {
		return []string{e.DottedString(), e.String()}
	}
	return []string{e.String()}
}

// URL returns the https URL of an entry that is one host, and otherwise nil.
func (e Entry) URL() *url.URL {
	host := e.Name
	if e.Prefix.IsSingleIP() {
		host = e.Prefix.Addr().String()
	} else if e.Kind != Domain {
		return nil
	}
	return &url.URL{Scheme: "https", Host: net.JoinHostPort(host, cmp.Or(e.Port, "443"))}
}

// allows reports whether the entry's port and scheme conditions hold. An empty
// port is the scheme's default.
func (e *Entry) allows(scheme, port string) bool {
	if port == "" {
		port = hostport.DefaultPort(scheme)
	}
	return (e.Port == "" || e.Port == port) && (e.Scheme == "" || e.Scheme == httpScheme(scheme))
}

// covers reports whether a name entry covers a host that consists of front
// followed by Name. front is empty or ends in a dot. The Glob's labels are
// matched from the right, and what is left of front is a subdomain.
func (e *Entry) covers(front string) bool {
	for glob := e.Glob; glob != ""; {
		if front == "" {
			return false
		}
		front = front[:len(front)-1]
		g, f := strings.LastIndexByte(glob, '.'), strings.LastIndexByte(front, '.')
		if !matchLabel(glob[g+1:], front[f+1:]) {
			return false
		}
		glob = glob[:max(g, 0)]
		front = front[:f+1]
	}
	if e.Kind == Subdomains {
		return front != ""
	}
	return e.Glob == "" || front == ""
}

// matchLabel matches one label against a pattern that has at most one star.
func matchLabel(pattern, label string) bool {
	before, after, star := strings.Cut(pattern, "*")
	if !star {
		return strings.EqualFold(pattern, label)
	}
	return len(label) >= max(1, len(before)+len(after)) &&
		strings.EqualFold(before, label[:len(before)]) &&
		strings.EqualFold(after, label[len(label)-len(after):])
}

// httpScheme maps a WebSocket scheme to that of its opening request.
func httpScheme(scheme string) string {
	switch scheme {
	case "ws":
		return "http"
	case "wss":
		return "https"
	}
	return scheme
}
