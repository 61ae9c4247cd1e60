package audit

import (
	"iter"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/wayout/wayout/internal/podnet"
)

// This file finds the addresses in a text: a variable, a command or a config file.

// A writtenAddress is a URL whose clients obey the proxy variables, or a bare host:port.
type writtenAddress struct {
	scheme string // "http" or "https", for the variable that its client reads; empty if it is bare
	host   string
	port   int // zero if none is written
}

// variableSchemes maps the schemes whose clients obey the proxy variables to the one that
// they read. gRPC asks for a tunnel, so it reads https_proxy with or without TLS.
var variableSchemes = map[string]string{
	"http": "http", "ws": "http", "https": "https", "wss": "https", "grpc": "https", "grpcs": "https", "dns": "https", "h2c": "http",
}

// inertLine matches a comment, and the directives by which nginx and HAProxy, which
// read no proxy variable, name a backend.
var inertLine = regexp.MustCompile(`^\s*(#|//|server\s+[^\s=:])|\b(proxy|grpc|fastcgi|uwsgi)_pass\s`)

// addressesIn yields the addresses in a text.
func addressesIn(text string) iter.Seq[writtenAddress] {
	return func(yield func(writtenAddress) bool) {
		for line := range strings.Lines(text) {
			if !strings.Contains(line, ":") {
				continue
			}
			var found []writtenAddress
			for word := range strings.FieldsFuncSeq(line, endsWord) {
				if strings.Contains(word, ":") {
					found = appendAddresses(found, word)
				}
			}
			if len(found) == 0 || inertLine.MatchString(line) {
				continue
			}
			for _, a := range found {
				if !yield(a) {
					return
				}
			}
		}
	}
}

func endsWord(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("\"'`\\(){}<>;|&", r) }

// appendAddresses adds those of one word. After a comma the scheme still holds, as
// in mongodb://a:27017,b:27017.
func appendAddresses(found []writtenAddress, word string) []writtenAddress {
	scheme := ""
	for part := range strings.SplitSeq(word, ",") {
		before, rest, isURL := strings.Cut(part, "://")
		if isURL {
			// What leads up to it may be a flag, or a prefix as in git+https.
			head := strings.TrimRightFunc(before, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) })
			scheme, part = strings.ToLower(before[len(head):]), strings.TrimPrefix(rest, "/")
		} else {
			part = part[strings.LastIndexByte(part, '=')+1:]
		}
		reads, obeys := variableSchemes[scheme]
		if a, ok := parseAuthority(part); ok && (obeys || scheme == "") && (isURL || a.port != 0) {
			a.scheme = reads
			found = append(found, a)
		}
	}
	return found
}

// parseAuthority reads the host and port at the start of a text, and drops any login.
func parseAuthority(text string) (a writtenAddress, ok bool) {
	if end := strings.IndexAny(text, "/?#"); end >= 0 {
		text = text[:end]
	}
	text = text[strings.LastIndexByte(text, '@')+1:]
	if full, err := netip.ParseAddrPort(text); err == nil {
		return writtenAddress{host: full.Addr().String(), port: int(full.Port())}, true
	}
	text = strings.Trim(text, "[]") // an IPv6 address's, or a list's
	if addr, err := netip.ParseAddr(text); err == nil {
		return writtenAddress{host: addr.String()}, true
	}
	host, port, _ := strings.Cut(text, ":")
	a.host = strings.ToLower(host)
	if number, err := strconv.ParseUint(port, 10, 16); err == nil {
		a.port = int(number)
	} else if port != "" && port[0] != '$' { // a script may fill it in
		return a, false
	}
	return a, podnet.IsName(a.host)
}
