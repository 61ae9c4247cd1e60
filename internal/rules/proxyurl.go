package rules

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpproxy"

	"github.com/wayout/wayout/internal/hostport"
	"github.com/wayout/wayout/internal/lazyregexp"
	"github.com/wayout/wayout/internal/redact"
)

// ErrPACAddress is proxy.ErrPACAddress.
var ErrPACAddress = errors.New("it names a PAC script, where the proxy's own address belongs")

var (
	schemePrefix = lazyregexp.New(`^([a-zA-Z][a-zA-Z0-9+.-]{0,15})://`)
	// strayScheme finds a mistyped scheme or a second URL in the text before
	// an @, which would otherwise be read as a password.
	strayScheme = lazyregexp.New(`(?i)^(https?|socks5h?):?/|(https?|socks5h?)://`)
	pacPath     = lazyregexp.New(`(?i)(\.pac|wpad\.dat)($|\?)`)
)

// Unquote removes the padding and quotes that env files and Secrets leave.
func Unquote(s string) string {
	s = strings.TrimSpace(strings.TrimPrefix(s, "\ufeff"))
	for len(s) >= 2 && s[0] == s[len(s)-1] && (s[0] == '"' || s[0] == '\'') {
		s = strings.TrimSpace(s[1 : len(s)-1])
	}
	return s
}

// parseProxy reads a proxy's URL; an empty one gives nil. rawUser reports
// credentials that should have been percent-encoded. No error quotes the
// text: in a broken URL, any part may be the password.
func parseProxy(text string) (u *url.URL, rawUser bool, err error) {
	text = Unquote(text)
	if text == "" {
		return nil, false, nil
	}
	if assignment.MatchString(text) {
		return nil, false, errors.New("its value begins with a variable's name, as in HTTPS_PROXY=HTTPS_PROXY=...; " +
			"keep only the URL that follows the name")
	}
	if strings.ContainsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }) {
		return nil, false, errors.New("it has a space or a control character inside; in a password, write a space as %20")
	}
	u = &url.URL{Scheme: "http"}
	if m := schemePrefix.FindStringSubmatch(text); m != nil {
		u.Scheme = strings.ToLower(m[1])
		text = text[len(m[0]):]
	}
	if at := strings.LastIndexByte(text, '@'); at >= 0 {
		if strayScheme.MatchString(text[:at]) {
			return nil, false, errors.New("it has a mistyped scheme, or more than one URL")
		}
		u.User, rawUser = parseUser(text[:at])
		text = text[at+1:]
	}
	host, path, slash := strings.Cut(text, "/")
	switch {
	case pacPath.MatchString(path):
		return nil, false, ErrPACAddress
	case u.Scheme != "http" && u.Scheme != "https" && u.Scheme != "socks5" && u.Scheme != "socks5h":
		return nil, false, fmt.Errorf("its scheme %q is not http, https, socks5 or socks5h", u.Scheme)
	case path != "":
		return nil, false, errors.New("it has a path, or a mistyped scheme; write scheme://host:port")
	case slash:
		u.Path = "/"
	}
	u.Host = host
	if err := hostport.Normalize(u); err != nil {
		return nil, false, err
	}
	return u, rawUser, nil
}

// parseUser decodes the valid escapes in "user:password", and takes every
// other character as itself. raw reports that a URL parser would not do so.
func parseUser(text string) (user *url.Userinfo, raw bool) {
	if text == "" {
		return nil, false
	}
	_, err := url.Parse("http://" + text + "@host")
	raw = err != nil || strings.ContainsAny(text, "/?#@")
	if name, password, ok := strings.Cut(text, ":"); ok {
		return url.UserPassword(Unescape(name), Unescape(password)), raw
	}
	return url.User(Unescape(text)), raw
}

// parseProxyStrict returns whatever httpproxy makes of a proxy's URL.
func parseProxyStrict(text string) *url.URL {
	u, _ := (&httpproxy.Config{HTTPProxy: text}).ProxyFunc()(&url.URL{Scheme: "http", Host: "example.com"})
	return u
}

// hiddenURL is printed for a URL in which the password cannot be told from the rest.
const hiddenURL = "(invalid URL, hidden)"

// RedactProxy returns a proxy variable's value in a form that is safe to print.
func RedactProxy(text string) string {
	u, _, err := parseProxy(text)
	if err != nil {
		return hiddenURL
	}
	return redact.URL(u)
}

// percentEscape matches one percent-encoded byte.
var percentEscape = lazyregexp.New(`%[0-9a-fA-F]{2}`)

// Unescape decodes the user name or password of a proxy's URL. A % that starts
// no valid escape stands for itself.
func Unescape(s string) string {
	return percentEscape.ReplaceAllStringFunc(s, func(escape string) string {
		c, _ := url.PathUnescape(escape) // valid by construction
		return c
	})
}
