// Package hostport checks and spells host names and ports.
package hostport

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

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

// FromURL returns the host:port that a URL stands for, in punycode.
func FromURL(u *url.URL) string {
	host, _ := ASCIIName(u.Hostname()) // an invalid name fails where it is used
	return net.JoinHostPort(host, cmp.Or(u.Port(), DefaultPort(u.Scheme), "80"))
}

// Normalize checks u's host and port, and rewrites the host in punycode,
// with an IPv6 zone unescaped.
func Normalize(u *url.URL) error {
	u.Host = strings.Replace(u.Host, "%25", "%", 1)
	name, err := ASCIIName(u.Hostname())
	addr, _ := netip.ParseAddr(name)
	bracketed := strings.HasPrefix(u.Host, "[")
	switch {
	case name == "":
		return errors.New("it has no host")
	case err != nil, !utf8.ValidString(u.Host), bracketed != addr.Is6(),
		addr.Zone() != "" && !ValidName(addr.Zone()), !bracketed && !ValidName(name):
		return errors.New("its host or port is malformed; write host:port, with an IPv6 address in brackets")
	case strings.HasSuffix(u.Host, ":"), u.Port() != "" && !ValidPort(u.Port()):
		return errors.New("its port is not a number from 1 to 65535")
	}
	u.Host = strings.Replace(u.Host, u.Hostname(), name, 1)
	return nil
}

// ValidName reports whether name consists of non-empty ASCII labels. It may have a final dot.
func ValidName(name string) bool {
	return ValidLabels(strings.ToLower(strings.TrimSuffix(name, ".")), 0)
}

// ValidLabels is ValidName for a lower-case name with no final dot, in which
// each label may also have starsEach stars.
func ValidLabels(name string, starsEach int) bool {
	length, stars := 0, 0 // of the current label
	for i := range len(name) {
		switch c := name[i]; {
		case c == '.' && length > 0:
			length = -1 // the dot itself does not count
			stars = 0
		case c == '*' && stars < starsEach:
			stars++
		case 'a' <= c && c <= 'z', '0' <= c && c <= '9', c == '-', c == '_':
		default:
			return false
		}
		length++
	}
	return length > 0
}

// ValidPort reports whether s is a port number with no leading zero.
func ValidPort(s string) bool {
	_, err := strconv.ParseUint(s, 10, 16)
	return err == nil && s[0] != '0'
}
