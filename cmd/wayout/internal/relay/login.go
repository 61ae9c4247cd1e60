package relay

import (
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/wayout/wayout/internal/redact"
	"github.com/wayout/wayout/internal/rules"
)

// A login is the secret part of a proxy's URL, to be found in other text.
type login struct {
	user, password string   // decoded; a user with no password is a token
	spellings      []string // of the password or token, longest first
}

var (
	// scheme matches what comes before the user name in a URL. It also takes
	// the usual slips, as in "http:/" and "http//".
	scheme = regexp.MustCompile(`^\W*((?i:https?|socks\w*):?/+|[a-zA-Z][\w+.-]*://)|^[\s"']*`)
	// label is what announces a proxy's password, as in PROXY_PASS=,
	// -Dhttp.proxyPassword= and --proxy-user name:.
	label = regexp.MustCompile(`(?i)proxy[\w.-]*((pass|pwd|secret|token|auth|cred)[\w.-]*[=: ]["']?([^\s:]+:)?|user[= ]["']?[^\s:]+:)$`)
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

// loginOf returns the login in a proxy's URL, and whether it has one.
func loginOf(proxyURL string) (l login, ok bool) {
	_, userinfo, _ := cutUserinfo(proxyURL)
	user, typed, _ := strings.Cut(userinfo, ":")
	l = login{user: rules.Unescape(user), password: rules.Unescape(typed)}
	if typed == "" {
		typed = user
	}
	plain := rules.Unescape(typed)
	l.spellings = []string{typed, plain, url.User(plain).String(), strings.ReplaceAll(url.QueryEscape(plain), "+", "%20")}
	slices.SortFunc(l.spellings, func(a, b string) int { return len(b) - len(a) })
	return l, typed != ""
}

// cutFromURLs removes each "user:password@" that has this password.
func (l login) cutFromURLs(text string) string {
	for _, secret := range l.spellings {
		if l.password == "" {
			text = strings.NewReplacer("//"+secret+"@", "//", "//"+secret+":@", "//").Replace(text)
			continue
		}
		parts := strings.Split(text, ":"+secret+"@")
		for i, part := range parts[:len(parts)-1] {
			parts[i] = part[:strings.LastIndexAny(part, "/=,;\"' \t\n")+1]
		}
		text = strings.Join(parts, "")
	}
	return text
}

// hide masks the password outside URLs, in the value of the named variable. One
// that could be an ordinary word is masked only where a label gives it away.
func (l login) hide(name, value string) string {
	if l.password == "" {
		return value
	}
	value = strings.ReplaceAll(value, "Basic "+base64.StdEncoding.EncodeToString([]byte(l.user+":"+l.password)), "Basic "+redact.Hidden)
	wordLike := len(l.password) < 8 || len(l.password) < 16 && strings.TrimFunc(l.password, unicode.IsLetter) == ""
	for _, secret := range l.spellings {
		parts := strings.Split(value, secret)
		var b strings.Builder
		b.WriteString(parts[0])
		for _, rest := range parts[1:] {
			// A label is short, and a value may not be.
			recent := b.String()[max(0, b.Len()-256):]
			if !wordLike || label.MatchString(name+"="+recent) {
				b.WriteString(redact.Hidden)
			} else {
				b.WriteString(secret)
			}
			b.WriteString(rest)
		}
		value = b.String()
	}
	return value
}
