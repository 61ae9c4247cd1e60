package negotiate

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
)

// The schemes' names in headers.
const (
	basicName     = "Basic"
	ntlmName      = "NTLM"
	negotiateName = "Negotiate"
)

// An offer lists the schemes in a 407. It holds only names that we know, so
// that no text of the proxy's own reaches an error. Nil means not yet seen.
type offer []string

var (
	quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	known  = []string{negotiateName, ntlmName, basicName, "Kerberos", "Digest", "Bearer"}
)

// find looks for a scheme in Proxy-Authenticate headers, each of which may list
// several, and returns the word that follows it.
func find(headers []string, scheme string) (param string, ok bool) {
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

func parseOffer(headers []string) offer {
	o := offer{}
	for _, scheme := range known {
		if _, ok := find(headers, scheme); ok {
			o = append(o, scheme)
		}
	}
	return o
}

func (o offer) has(scheme string) bool { return slices.Contains(o, scheme) }

// takesBasic also holds for a proxy that names no scheme, which would get Basic
// without this package.
func (o offer) takesBasic() bool { return o.has(basicName) || o != nil && len(o) == 0 }

func (o offer) String() string { return strings.Join(o, " or ") }

// header returns a Proxy-Authorization value.
func header(scheme string, token []byte) string {
	return scheme + " " + base64.StdEncoding.EncodeToString(token)
}
