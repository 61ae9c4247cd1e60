package noproxy

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/net/idna"
)

// maxUnicodeName is the most bytes that are converted to punycode, which takes
// quadratic time. DNS allows a name 253 characters, of at most four bytes each.
const maxUnicodeName = 1024

// ASCIIName returns a host name in punycode. On failure it returns the name as it came.
func ASCIIName(name string) (string, error) {
	if !strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
		return name, nil
	}
	if len(name) > maxUnicodeName {
		return name, errors.New("too long for an international name")
	}
	ascii, err := idna.Lookup.ToASCII(name)
	if err != nil {
		return name, errors.New("not a valid international name")
	}
	return ascii, nil
}

// DefaultPort returns the port that a URL scheme implies, or "".
func DefaultPort(scheme string) string {
	switch scheme {
	case "http", "ws":
		return "80"
	case "https", "wss":
		return "443"
	case "socks5", "socks5h":
		return "1080"
	}
	return ""
}

// Address returns the host:port that a URL stands for, in punycode.
func Address(u *url.URL) string {
	host, _ := ASCIIName(u.Hostname()) // an invalid name fails where it is used
	return net.JoinHostPort(host, cmp.Or(u.Port(), DefaultPort(u.Scheme), "80"))
}

// splitPort splits a URL's host, and takes the brackets off an IPv6 address.
func splitPort(hostport string) (host, port string) {
	u := url.URL{Host: hostport}
	return u.Hostname(), u.Port()
}

// percentEscape matches one percent-encoded byte.
var percentEscape = regexp.MustCompile(`%[0-9a-fA-F]{2}`)

// Unescape decodes the user name or password of a proxy's URL. A % that starts
// no valid escape stands for itself.
func Unescape(s string) string {
	return percentEscape.ReplaceAllStringFunc(s, func(escape string) string {
		c, _ := url.PathUnescape(escape) // valid by construction
		return c
	})
}
