// Package redact makes settings and remote text safe to print.
package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/wayout/wayout/internal/lazyregexp"
)

// Hidden stands in for a secret, as in [url.URL.Redacted].
const Hidden = "xxxxx"

// URL returns a proxy's URL with its password hidden. A user name with no
// password is hidden too, since that is how tokens are passed.
func URL(u *url.URL) string {
	if u == nil {
		return ""
	}
	shown := url.URL{Scheme: u.Scheme, Host: u.Host}
	if password, _ := u.User.Password(); password != "" {
		shown.User = url.UserPassword(u.User.Username(), Hidden)
	} else if u.User != nil {
		shown.User = url.User(Hidden)
	}
	return shown.String()
}

var userinfo = lazyregexp.New(`//\S*@|[^\s,/]*@`)

// Userinfo hides whatever in free text may be the "user:password@" of a URL.
func Userinfo(text string) string {
	if !strings.Contains(text, "@") {
		return text
	}
	return userinfo.ReplaceAllStringFunc(text, func(match string) string {
		if strings.HasPrefix(match, "//") {
			return "//" + Hidden + "@"
		}
		return Hidden + "@"
	})
}

// Line makes text from elsewhere fit on one line of a terminal: control and
// formatting characters become spaces, and it is cut at limit characters.
func Line(text string, limit int) string {
	runes := []rune(strings.Join(strings.FieldsFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || !unicode.IsPrint(r)
	}), " "))
	if len(runes) > limit {
		return string(runes[:limit]) + "..."
	}
	return string(runes)
}

// Escape spells each character that is not printable as JSON would, such as
// \u202e. That takes in the control, formatting and bidirectional characters.
// A byte that is not UTF-8 becomes U+FFFD.
func Escape(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			escaped.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	return escaped.String()
}

// Values hides each secret in text that may echo it: as it is, or escaped for
// a URL, JSON, XML or Basic authentication. Call it before [Line], which could
// cut a secret in two. One of under four bytes is left, as it would be everywhere.
func Values(text string, secrets ...string) string {
	var forms []string
	for _, secret := range secrets {
		if len(secret) < 4 {
			continue
		}
		quoted, _ := json.Marshal(secret) // a string always encodes
		inGo := strconv.Quote(secret)
		forms = append(forms, secret, url.QueryEscape(secret), url.PathEscape(secret), html.EscapeString(secret),
			string(quoted[1:len(quoted)-1]), inGo[1:len(inGo)-1], base64.StdEncoding.EncodeToString([]byte(secret)))
	}
	slices.SortFunc(forms, func(a, b string) int { return len(b) - len(a) }) // one may hold another
	for _, form := range forms {
		text = strings.ReplaceAll(text, form, Hidden)
	}
	return text
}
