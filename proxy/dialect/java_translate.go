package dialect

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/lazyregexp"
	"github.com/wayout/wayout/internal/rules"
)

// javaLoopback stands in for loopbackEntries. Java adds most of it by itself,
// but not every library that reads the property does.
var javaLoopback = []string{"localhost", "localhost.", "127.*", "[::1]"}

// plainJavaHost matches the proxy hosts that are safe inside an option.
var plainJavaHost = lazyregexp.New(`^[\w.:%-]*$`)

// checkJavaProxies names what Java cannot be told about the proxies.
func (t *translator) checkJavaProxies() error {
	for _, u := range []url.URL{t.http, t.https} {
		if !plainJavaHost.MatchString(u.Hostname()) {
			return errors.New("the proxy's host has a character that Java's options cannot hold")
		}
		if u.User != nil {
			t.omit("login-unsupported", "the proxy's login",
				"Java prints its options, and takes a login only from a program's own Authenticator; "+
					"have that read https_proxy, and set -Djdk.http.auth.tunneling.disabledSchemes= to allow Basic for https, "+
					"or run it under wayout exec")
		}
	}
	switch {
	case t.http.Scheme != "socks5" && t.https.Scheme != "socks5":
		return nil
	case t.http.Scheme == t.https.Scheme && t.http.Host != t.https.Host:
		return errors.New("java cannot use two SOCKS proxies; run it under wayout exec")
	case t.https.Host == "":
		t.omit("https-proxy-unset", "https_proxy", "it is unset, and Java then sends https through the SOCKS proxy")
	case t.http.Host == "":
		t.omit("http-proxy-unset", "http_proxy", "it is unset, and Java then sends http through the SOCKS proxy")
	}
	t.omit("socks-partial", "the SOCKS proxy", "java.net.http.HttpClient ignores it and goes direct; run such a program under wayout exec")
	t.size = 64 << 10 // the list is written twice, so it has half the room
	return nil
}

// javaOptions returns the value of javaVariable as it stands.
func (t *translator) javaOptions() string {
	var options []string
	var socks url.URL
	withoutSOCKS := slices.Clone(t.words)
	for i, via := range []url.URL{t.http, t.https} {
		switch prefix := []string{"-Dhttp", "-Dhttps"}[i]; via.Scheme {
		case "socks5":
			socks = via
		case "http":
			options = append(options, prefix+".proxyHost="+via.Hostname(), prefix+".proxyPort="+via.Port())
			withoutSOCKS = append(withoutSOCKS, javaHost(via.Hostname()))
		}
	}
	if socks.Host != "" { // it serves every socket, even one to the other proxy
		options = append(options, "-DsocksProxyHost="+socks.Hostname(), "-DsocksProxyPort="+socks.Port(),
			"-DsocksNonProxyHosts="+strings.Join(withoutSOCKS, "|"))
	}
	return strings.Join(append(options, "-Dhttp.nonProxyHosts="+strings.Join(t.words, "|")), " ")
}

// spellJava writes names and single addresses, with no port.
func spellJava(e *rules.Entry) (words []string, partial bool) {
	switch {
	case e.Port != "":
	case e.Kind == rules.All:
		words = []string{"*"}
	case e.Kind == rules.Domain:
		words = []string{e.Name, "*." + e.Name, e.Name + ".", "*." + e.Name + "."}
	case e.Kind == rules.Subdomains:
		words = []string{"*." + e.Name, "*." + e.Name + "."}
	case e.Prefix.IsSingleIP():
		words = []string{javaHost(e.Prefix.Addr().String())}
	}
	return words, false
}

// addJavaPatterns lists a block as patterns such as 172.16.*, each of which
// costs one of the budget. It reports false if patterns do not suit the block.
func (t *translator) addJavaPatterns(e rules.Entry) bool {
	addr := e.Prefix.Addr()
	step := 16 // a pattern ends after an octet, or after one of IPv6's groups
	if addr.Is4() {
		step = 8
	}
	bits := max(step, (e.Prefix.Bits()+step-1)/step*step)
	if e.Port != "" || bits == addr.BitLen() {
		return false
	}
	if addr.Is4() && addr.IsLoopback() && e.Prefix.Bits() >= 8 {
		return true // javaLoopback has it
	}
	count := 1 << (bits - e.Prefix.Bits())
	if count > t.budget {
		t.omit("over-budget", e.Text, fmt.Sprintf("java needs %d patterns for it, and these are more than the budget has left; "+
			"give the addresses that matter as targets", count))
		return true
	}
	var words []string
	for _, part := range splitBlock(e.Prefix, bits) {
		word := javaPattern(netip.MustParsePrefix(part))
		if word == "" {
			return false
		}
		words = append(words, word)
	}
	t.budget -= count
	t.addSpelled(&e, words, false)
	if addr.Is4() {
		t.omit(OmissionEntryWidened, e.Text, fmt.Sprintf("it is kept, and java also sends direct a name that starts like its addresses, "+
			"as %sexample does", strings.TrimSuffix(words[0], "*")))
	}
	return true
}

// javaPattern returns the pattern for a block of whole octets or groups. It
// returns "" if a group is zero, since an address may then leave it out.
func javaPattern(block netip.Prefix) string {
	if block.Addr().Is4() {
		octets := strings.Split(block.Addr().String(), ".")
		return strings.Join(octets[:block.Bits()/8], ".") + ".*"
	}
	pattern := "["
	for _, group := range strings.Split(block.Addr().StringExpanded(), ":")[:block.Bits()/16] {
		if group == "0000" {
			return ""
		}
		pattern += strings.TrimLeft(group, "0") + ":"
	}
	return pattern + "*"
}
