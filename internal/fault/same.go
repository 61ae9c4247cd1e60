package fault

import (
	"strings"

	"github.com/wayout/wayout/internal/lazyregexp"
)

// Same reports whether two errors, either of which may be nil, tell a person of
// the same fault. Code that tries again and again reports an error only if it is
// not the Same as the one before it, which is nil after a success.
//
// It compares the texts, without the parts that change with each attempt. Types
// cannot serve, since the resolver, HTTP/2 and x509 keep those parts only as text.
func Same(a, b error) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return incidental.ReplaceAllString(a.Error(), "") == incidental.ReplaceAllString(b.Error(), "")
}

// incidental matches the parts of an error's text that belong to one attempt.
var incidental = lazyregexp.New(strings.Join([]string{
	`:\d+->`,                        // the local port of a connection
	`\.wayout-\d+`,                  // the temporary file of a write
	`\.\.\d{4}(_\d\d){5}\.\d+`,      // the kubelet's directory for one version of a volume
	`current time \S+`,              // in a certificate's expiry
	`(stream ID |LastStreamID=)\d+`, // of HTTP/2
}, "|"))
