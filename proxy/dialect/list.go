package dialect

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/idna"

	"github.com/wayout/wayout/internal/noproxy"
	"github.com/wayout/wayout/proxy"
)

// Linux refuses a variable over 128 KiB. The rest is left for the targets.
const (
	maxList         = 127 << 10
	maxBeforeTarget = 120 << 10
)

// A list is a runtime's NO_PROXY in the making.
type list struct {
	dialect
	runtime Runtime
	rules   *proxy.Rules
	proxies []string // for http and https
	budget  int

	words     []string
	seen      map[string]bool
	size      int
	omissions []Omission
}

func (l *list) fill(targets []*url.URL) {
	parsed := noproxy.Of(l.rules)
	entries := parsed.Entries
	if l.runtime != Go {
		loopback, _ := noproxy.Parse("localhost,127.0.0.1,::1,127.0.0.0/8")
		loopback[3].Text = "loopback besides 127.0.0.1" // nobody typed it
		entries = append(loopback, entries...)
	}
	if api := parsed.APIServer; api.Prefix.IsSingleIP() {
		if l.route("https", net.JoinHostPort(api.Prefix.Addr().String(), api.Port)).Reason() == proxy.ReasonAPIServer {
			entries = append(entries, api)
		}
	} else if api.Kind != 0 {
		l.omit(OmissionAPIServerName, api.Text, "no entry covers a name without its subdomains; give the API server as a target")
	}

	var blocks []noproxy.Entry
	for _, e := range entries {
		switch {
		case e.Scheme != "" || e.Zone != "" || e.Glob != "" || e.Kind == noproxy.Local:
			l.omit(omissionPattern, e.Text, fmt.Sprintf("%s has no such pattern", l.runtime))
		case l.add(&e):
		case e.Kind == noproxy.Block && !e.Prefix.IsSingleIP():
			blocks = append(blocks, e)
		case e.Kind == noproxy.Subdomains && e.Port == "":
			if l.route("https", e.Name).Reason() != proxy.ReasonListed || !l.everywhere(e.Name) {
				l.omit(omissionSubdomains, e.Text, fmt.Sprintf("%s would send %s itself direct too; if that is fine, list %[2]s", l.runtime, e.Name))
			}
		case e.Port != "":
			l.omit(omissionPort, e.Text, fmt.Sprintf("%s cannot limit this entry to a port", l.runtime))
		default:
			l.omit(omissionAddress, e.Text, fmt.Sprintf("%s would cover other addresses too; give it as a target", l.runtime))
		}
	}
	slices.SortStableFunc(blocks, func(a, b noproxy.Entry) int { return hostBits(a.Prefix) - hostBits(b.Prefix) })
	for _, e := range blocks {
		l.spellOut(e)
	}
	for _, u := range targets {
		l.addTarget(u)
	}
}

func hostBits(p netip.Prefix) int { return p.Addr().BitLen() - p.Bits() }

func (l *list) route(scheme, host string) proxy.Decision {
	return l.rules.Route(&url.URL{Scheme: scheme, Host: host})
}

// everywhere reports whether a host is direct whatever the scheme and port. No
// entry can name port 0, so only one without a port covers it.
func (l *list) everywhere(host string) bool {
	host = net.JoinHostPort(host, "0")
	return l.route("http", host).Direct() && l.route("https", host).Direct()
}

func (l *list) omit(code OmissionCode, entry, why string) {
	if key := "omitted " + entry; !l.seen[key] {
		l.seen[key] = true
		l.omissions = append(l.omissions, Omission{Code: code, Entry: entry, Why: why})
	}
}

// add reports false if the runtime has no spelling for e.
func (l *list) add(e *noproxy.Entry) bool {
	words, partial := l.spell(e)
	if words == nil {
		return false
	}
	if !l.append(maxBeforeTarget, words...) {
		l.omit(OmissionListTooLong, e.Text, "the list would pass Linux's limit of 128 KiB for a variable")
	} else if partial {
		l.omit(omissionPartial, e.Text, fmt.Sprintf("%s follows it for only some spellings of a URL", l.runtime))
	}
	return true
}

func (l *list) append(limit int, words ...string) bool {
	for _, word := range words {
		if l.seen[word] {
			continue
		}
		if l.size+len(word)+1 > limit {
			return false
		}
		l.seen[word], l.size, l.words = true, l.size+len(word)+1, append(l.words, word)
	}
	return true
}

// spellOut lists a block's addresses one by one.
func (l *list) spellOut(e noproxy.Entry) {
	block := e.Prefix
	e.Prefix = netip.PrefixFrom(block.Addr(), block.Addr().BitLen())
	if words, _ := l.spell(&e); words == nil {
		l.omit(omissionAddress, e.Text, fmt.Sprintf("%s can express neither this block nor its addresses", l.runtime))
		return
	}
	if hostBits(block) > 30 || 1<<hostBits(block) > l.budget {
		l.omit(omissionOverBudget, e.Text, fmt.Sprintf("%s needs each address, and these are more than the budget has left; give those that matter as targets", l.runtime))
		return
	}
	l.budget -= 1 << hostBits(block)
	for addr := block.Addr(); block.Contains(addr); addr = addr.Next() {
		e.Prefix = netip.PrefixFrom(addr, addr.BitLen())
		l.add(&e)
	}
}

func (l *list) addTarget(u *url.URL) {
	d := l.rules.Route(u)
	outcome := func() Outcome { return Predict(l.runtime, l.environ(), u).Outcome }
	if !d.Direct() || d.Reason() == proxy.ReasonUnset || outcome() == Direct {
		return
	}
	words := l.exactly(u, d)
	if !l.append(maxList, words...) || words == nil || outcome() == Proxied {
		l.omit(omissionTarget, u.Host, fmt.Sprintf("%s cannot be told to reach this target directly, and nothing more; run it under wayout exec", l.runtime))
	}
}

// exactly returns words that cover a direct target, and only hosts that are direct too.
func (l *list) exactly(u *url.URL, d proxy.Decision) []string {
	typed := strings.ToLower(u.Hostname())
	host, _ := noproxy.ASCIIName(typed)
	addr, err := netip.ParseAddr(host)
	e := noproxy.Entry{Kind: noproxy.Domain, Name: strings.TrimSuffix(host, ".")}
	switch {
	case addr.Zone() != "", addr.Is4In6(), err != nil && !noproxy.ValidName(host):
		return nil // each client rewrites these in its own way
	case err == nil:
		e = noproxy.Entry{Kind: noproxy.Block, Prefix: netip.PrefixFrom(addr, addr.BitLen())}
	}
	if d.Reason() != proxy.ReasonAPIServer && !l.everywhere(host) {
		e.Port = portOf(u)
	}
	if d.Reason() != proxy.ReasonAPIServer {
		// Whatever else the words would cover has to be direct as well.
		wider := net.JoinHostPort(host, cmp.Or(e.Port, "0"))
		if err != nil && d.Reason() != proxy.ReasonLoopback {
			wider = "~." + wider
		}
		if !l.route("http", wider).Direct() || !l.route("https", wider).Direct() {
			return nil
		}
	}
	words, _ := l.spell(&e)
	switch {
	case e.Port != "":
	case err == nil && l.runtime != Urllib && l.runtime != Node:
		words = append(words, typed) // as the client will see it
	case err == nil:
		words = append(words, strings.ToLower(trailingPort.ReplaceAllString(u.Host, "")))
	case typed != host && l.runtime != HTTPX:
		words = append(words, typed)
	}
	if unicode, err := idna.ToUnicode(host); err == nil && l.runtime == HTTPX && e.Port == "" && unicode != host {
		words = append(words, "all://"+host) // the one form that it decodes as it does the URL
	}
	return words
}

// dotted spells a name entry for a runtime to which a final dot makes another name.
func dotted(e *noproxy.Entry) []string {
	rooted := *e
	rooted.Name += "."
	return []string{e.String(), rooted.String()}
}

// impliedPort reports whether URLs may leave out e's port, which text does not then match.
func impliedPort(e *noproxy.Entry) bool { return e.Port == "80" || e.Port == "443" }

// blocks splits a block into those of a longer prefix.
func blocks(p netip.Prefix, bits int) []string {
	switch {
	case p.IsSingleIP():
		return []string{p.Addr().String()}
	case p.Bits() >= bits:
		return []string{p.String()}
	}
	upper := p.Addr().AsSlice()
	upper[p.Bits()/8] |= 0x80 >> (p.Bits() % 8)
	addr, _ := netip.AddrFromSlice(upper)
	return append(blocks(netip.PrefixFrom(p.Addr(), p.Bits()+1), bits), blocks(netip.PrefixFrom(addr, p.Bits()+1), bits)...)
}
