package proxylogin

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/lazyregexp"
)

// The schemes' names in headers.
const (
	Basic     = "Basic"
	NTLM      = "NTLM"
	Negotiate = "Negotiate"
	Kerberos  = "Kerberos"
)

// An Offer lists the schemes in a 407. It holds only names that we know, so
// that no text of the proxy's own reaches an error. Nil means not yet seen.
type Offer []string

var (
	quoted = lazyregexp.New(`"(?:[^"\\]|\\.)*"`)
	known  = []string{Negotiate, NTLM, Basic, Kerberos, "Digest", "Bearer"}
)

// Find looks for a scheme in Proxy-Authenticate headers, each of which may list
// several, and returns the word that follows it.
func Find(headers []string, scheme string) (param string, ok bool) {
	for _, header := range headers {
		for item := range strings.SplitSeq(quoted.ReplaceAllString(header, `""`), ",") {
			name, rest, _ := strings.Cut(strings.TrimSpace(item), " ")
			if strings.EqualFold(name, scheme) {
				return strings.TrimSpace(rest), true
			}
		}
	}
	return "", false
}

// ParseOffer reads Proxy-Authenticate headers.
func ParseOffer(headers []string) Offer {
	o := Offer{}
	for _, scheme := range known {
		if _, ok := Find(headers, scheme); ok {
			o = append(o, scheme)
		}
	}
	if len(o) == 0 && strings.TrimSpace(strings.Join(headers, "")) != "" {
		return Offer{"an unknown scheme"}
	}
	return o
}

// Has reports whether the scheme is offered.
func (o Offer) Has(scheme string) bool { return slices.Contains(o, scheme) }

// TakesBasic also holds for a proxy that names no scheme, which would get Basic
// from any other client.
func (o Offer) TakesBasic() bool { return o.Has(Basic) || o != nil && len(o) == 0 }

func (o Offer) String() string { return strings.Join(o, " or ") }

// Header returns a Proxy-Authorization value.
func Header(scheme string, token []byte) string {
	return scheme + " " + base64.StdEncoding.EncodeToString(token)
}
