package relay

import (
	"net/url"
	"strings"

	"github.com/wayout/wayout/internal/lazyregexp"
	"github.com/wayout/wayout/internal/rules"
)

// A login is the secret part of a proxy's URL, to be found in other text.
type login struct {
	address   string   // the proxy's host and port, as typed
	token     bool     // the URL has a user and no password
	spellings []string // of the password or token
}

var (
	// scheme matches what comes before the user name in a URL. It also takes
	// the usual slips, as in "http:/" and "http//".
	scheme = lazyregexp.New(`^\W*((?i:https?|socks\w*):?/+|[a-zA-Z][\w+.-]*://)|^[\s"']*`)
	// urlStart matches the scheme and user name at the end of a text, and moreAddress the rest of a longer host or port.
	urlStart    = lazyregexp.New(`(\w+:/+)?[^/=,;"'\s]*$`)
	moreAddress = lazyregexp.New(`^[\w.:-]`)
)

// cutUserinfo splits a proxy's URL around "user:password@". It parses nothing,
// since a URL that is broken still holds a password.
func cutUserinfo(text string) (before, userinfo, after string) {
	at := strings.LastIndexByte(text, '@')
	if at < 0 {
		return text, "", ""
	}
	before = scheme.FindString(text[:at])
	return before, text[len(before):at], text[at+1:]
}

// WithoutLogin returns a proxy's URL with no user or password.
func WithoutLogin(proxyURL string) string {
	before, _, after := cutUserinfo(proxyURL)
	return before + after
}

// loginOf returns the login in a proxy's URL, and whether it has one.
func loginOf(proxyURL string) (l login, ok bool) {
	_, userinfo, after := cutUserinfo(proxyURL)
	user, typed, _ := strings.Cut(userinfo, ":")
	l = login{address: strings.TrimRight(after, "/\"' \t\r\n"), token: typed == ""}
	if l.token {
		typed = user
	}
	plain := rules.Unescape(typed)
	l.spellings = []string{typed, plain, url.User(plain).String(), strings.ReplaceAll(url.QueryEscape(plain), "+", "%20")}
	return l, typed != ""
}

// replaceURLs puts another URL in place of each that has this login and this proxy's address.
// With any other address, the password is one that another service shares.
func (l login) replaceURLs(text, with string) string {
	for _, secret := range l.spellings {
		ends := []string{":" + secret + "@" + l.address}
		if l.token {
			ends = []string{secret + "@" + l.address, secret + ":@" + l.address}
		}
		for _, end := range ends {
			var b strings.Builder
			before, after, found := strings.Cut(text, end)
			for ; found; before, after, found = strings.Cut(after, end) {
				if moreAddress.MatchString(after) || l.token && !strings.HasSuffix(before, "//") {
					b.WriteString(before + end)
				} else {
					b.WriteString(before[:urlStart.FindStringIndex(before)[0]] + with)
				}
			}
			text = b.String() + before
		}
	}
	return text
}
