package pac

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/wayout/wayout/internal/hostport"
)

// maxResult is the most characters that a script may return.
const maxResult = 4096

// schemes maps the keyword of an entry to its proxy's scheme. Browsers take
// SOCKS for version 4, but nearly every such server speaks version 5 too.
var schemes = map[string]string{"PROXY": "http", "HTTP": "http", "HTTPS": "https", "SOCKS": "socks5", "SOCKS5": "socks5"}

var tightColons = strings.NewReplacer(" : ", ":", " :", ":", ": ", ":")

// parseResult reads a list such as "PROXY a:3128; DIRECT". It passes over an
// entry that it cannot use, as browsers do, unless that would put DIRECT first:
// a typing error must not take traffic around the proxy.
func parseResult(text string) ([]*url.URL, error) {
	var (
		proxies []*url.URL
		skipped error
	)
	for entry := range strings.SplitSeq(text, ";") {
		words := strings.Fields(entry)
		if len(words) == 0 {
			continue
		}
		via, err := parseEntry(strings.ToUpper(words[0]), words[1:])
		switch {
		case err != nil:
			skipped = cmp.Or(skipped, fmt.Errorf("it returned %q, which %w", printable(strings.Join(words, " ")), err))
		case via == nil && len(proxies) == 0 && skipped != nil:
			return nil, skipped
		default:
			proxies = append(proxies, via)
		}
	}
	if len(proxies) == 0 {
		return nil, cmp.Or(skipped, errors.New(`it returned no route; for no proxy, it must return "DIRECT"`))
	}
	return proxies, nil
}

// parseEntry returns the proxy of one entry, or nil for DIRECT.
func parseEntry(keyword string, rest []string) (*url.URL, error) {
	if keyword == "DIRECT" && len(rest) == 0 {
		return nil, nil
	}
	scheme := schemes[keyword]
	if scheme == "" {
		return nil, errors.New("is not DIRECT alone, or PROXY, HTTP, HTTPS, SOCKS or SOCKS5 with a host")
	}
	// Spaces may stand around the colon, and nowhere else.
	address := tightColons.Replace(strings.Join(rest, " "))
	address = strings.TrimSuffix(strings.TrimPrefix(address, scheme+"://"), "/")
	u, err := url.Parse(scheme + "://" + address)
	if err == nil && u.Host == address {
		u.Host = strings.TrimSuffix(u.Host, ":")
		if hostport.Normalize(u) == nil {
			return &url.URL{Scheme: scheme, Host: strings.ToLower(hostport.FromURL(u))}, nil
		}
	}
	return nil, errors.New("does not end in one valid host:port")
}
