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

	"github.com/wayout/wayout/internal/hostport"
	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/proxy"
)

// Linux refuses a variable over 128 KiB. The entries stop at [rules.MaxEntryBytes],
// to leave room for the targets.
const maxListBytes = 127 << 10

// loopbackEntries are what the rules send direct without being told. Every
// runtime but Go and Java has to have them listed.
var loopbackEntries = []rules.Entry{
	{Kind: rules.Domain, Name: "localhost", Text: "localhost"},
	{Kind: rules.Block, Prefix: netip.MustParsePrefix("127.0.0.1/32"), Text: "127.0.0.1"},
	{Kind: rules.Block, Prefix: netip.MustParsePrefix("::1/128"), Text: "::1"},
	{Kind: rules.Block, Prefix: netip.MustParsePrefix("127.0.0.0/8"), Text: "loopback besides 127.0.0.1"},
}

// A translator is the state of one call to [Translate]. It builds the
// runtime's NO_PROXY word by word, and collects what has to be left out.
type translator struct {
	dialect
	runtime     Runtime
	rules       *proxy.Rules
	http, https url.URL // the proxies as the runtime is to be given them; zero for a scheme that is direct
	budget      int     // how many more addresses may be spelled out
	shared      bool    // see [Options.Shared]
	all         string  // ALL_PROXY, if it is kept

	words           []string
	size            int // of the words, with a comma each
	omissions       []Omission
	listed, omitted map[string]bool // the words, and the omissions' entries
	misread         map[string]bool // the entries that a shared list cannot keep
	predictor       *Predictor      // for the words, or nil
	spelled         []spelling      // for Java, the words of each entry
}

// buildList translates the entries, then spells out the blocks that the runtime
// has no word for, smallest first, and last adds the API server and the targets
// if they are not covered.
func (t *translator) buildList(targets []*url.URL) {
	compiled := (*rules.Rules)(t.rules)
	entries := compiled.Entries()
	if t.runtime != Go && t.runtime != Java {
		entries = slices.Concat(loopbackEntries, entries)
	}
	domains := map[string]bool{} // listed with no condition
	for _, e := range entries {
		if e.Kind == rules.Domain && e.Scheme+e.Glob+e.Port == "" {
			domains[e.Name] = true
		}
	}

	var blocks []rules.Entry
	for _, e := range entries {
		isPattern := e.Scheme != "" || e.Zone != "" || e.Glob != "" || e.Kind == rules.Local
		switch {
		case !isPattern && t.canSpell(&e):
			t.addEntry(&e)
		case e.Kind == rules.Subdomains && domains[e.Name]: // the domain's own words cover it
		case t.addInexact(e):
		case isPattern:
			t.omit("pattern-unsupported", e.Text, fmt.Sprintf("%s has no such pattern", t.runtime))
		case e.Kind == rules.Block && !e.Prefix.IsSingleIP():
			blocks = append(blocks, e)
		case e.Port != "":
			t.omit("port-unsupported", e.Text, fmt.Sprintf("%s cannot limit this entry to a port", t.runtime))
		default:
			t.omit("address-unsupported", e.Text, fmt.Sprintf("%s would cover other addresses too; give it as a target", t.runtime))
		}
	}
	t.addAPIServerEntry(compiled.APIServer())
	slices.SortStableFunc(blocks, func(a, b rules.Entry) int { return hostBits(a.Prefix) - hostBits(b.Prefix) })
	for _, e := range blocks {
		if t.runtime != Java || !t.addJavaPatterns(e) {
			t.spellOut(e)
		}
	}
	if api := compiled.APIServer().URL(); api != nil {
		t.addAPIServer(compiled.APIServer(), api)
	}
	for _, u := range targets {
		t.addTarget(u)
	}
}

// hostBits returns the base-2 logarithm of the number of addresses in a block.
func hostBits(p netip.Prefix) int { return p.Addr().BitLen() - p.Bits() }

func (t *translator) route(scheme, host string) proxy.Decision {
	return t.rules.Route(&url.URL{Scheme: scheme, Host: host})
}

// directAt reports whether a host and port are direct for both http and https.
func (t *translator) directAt(host, port string) bool {
	hostport := net.JoinHostPort(host, port)
	return t.route("http", hostport).Direct() && t.route("https", hostport).Direct()
}

// anyPort is a port that no entry can name. A host that is direct on it is
// covered by an entry without a port, and so is direct on every port.
const anyPort = "0"

// omit records an omission. An entry gets only its first.
func (t *translator) omit(code OmissionCode, entry, why string) {
	if t.omitted[entry] {
		return
	}
	if t.misread[entry] && code != "entry-partial" {
		code = OmissionEntryDropped
		why = fmt.Sprintf("%s would misread it, so the other programs that get these variables lose it too; "+
			"run %[1]s under wayout exec", t.runtime)
	}
	t.omitted[entry] = true
	t.omissions = append(t.omissions, Omission{Code: code, Entry: entry, Why: why})
}

// canSpell reports whether the runtime has words for e, or for a part of it.
func (t *translator) canSpell(e *rules.Entry) bool {
	words, _ := t.spell(e)
	return words != nil
}

// addEntry lists an entry that the runtime can spell.
func (t *translator) addEntry(e *rules.Entry) {
	words, partial := t.spell(e)
	t.addSpelled(e, words, partial)
}

// addSpelled lists an entry's words, which cover only a part of it if partial.
func (t *translator) addSpelled(e *rules.Entry, words []string, partial bool) {
	if t.runtime == Java {
		t.recordSpelling(e.Text, words)
	}
	if !t.addWords(rules.MaxEntryBytes, words) {
		t.omit(OmissionListTooLong, e.Text, "the list would pass Linux's limit of 128 KiB for a variable")
	} else if partial {
		t.omitPartial(e)
	}
}

func (t *translator) omitPartial(e *rules.Entry) {
	t.omit("entry-partial", e.Text, fmt.Sprintf("%s follows it for only some spellings of a URL", t.runtime))
}

// addWords lists the words that are new. It stops, and reports false, at the
// first that would take the list past limit bytes.
func (t *translator) addWords(limit int, words []string) bool {
	for _, word := range words {
		if t.listed[word] {
			continue
		}
		if t.size+len(word)+1 > limit {
			return false
		}
		t.listed[word] = true
		t.size += len(word) + 1
		t.words, t.predictor = append(t.words, word), nil
	}
	return true
}

// spellOut lists a block's addresses one by one, if the budget has room for all
// of them.
func (t *translator) spellOut(e rules.Entry) {
	block := e.Prefix
	e.Prefix = netip.PrefixFrom(block.Addr(), block.Addr().BitLen())
	if !t.canSpell(&e) {
		t.omit("address-unsupported", e.Text, fmt.Sprintf("%s can express neither this block nor its addresses", t.runtime))
		return
	}
	if hostBits(block) > 30 || 1<<hostBits(block) > t.budget {
		t.omit("over-budget", e.Text, fmt.Sprintf("%s needs each address, and these are more than the budget has left; "+
			"give those that matter as targets", t.runtime))
		return
	}
	t.budget -= 1 << hostBits(block)
	for addr := block.Addr(); block.Contains(addr); addr = addr.Next() {
		e.Prefix = netip.PrefixFrom(addr, addr.BitLen())
		t.addEntry(&e)
	}
}

// addTarget lists a target that the rules send direct, unless the runtime is
// already predicted to do the same.
func (t *translator) addTarget(u *url.URL) {
	d := t.rules.Route(u)
	if !d.Direct() || d.Reason() == proxy.ReasonUnset || t.outcome(u) == Direct {
		return
	}
	words := t.spellTarget(u, d.Reason())
	fits := t.addWords(maxListBytes, words)
	if !fits || words == nil || t.outcome(u) == Proxied {
		t.omit("target-unsupported", u.Host,
			fmt.Sprintf("%s cannot be told to reach this target directly, and nothing more; run it under wayout exec", t.runtime))
	} else if t.runtime == Requests && strings.Contains(u.Hostname(), ":") {
		t.omit(OmissionEntryWidened, "["+u.Hostname()+"]",
			"it is listed, and requests, which cannot tell a last group of digits from a port, sends such neighbours direct too")
	}
}

// outcome predicts a URL's route by the list as it stands.
func (t *translator) outcome(u *url.URL) Outcome {
	if t.predictor == nil {
		t.predictor = NewPredictor(t.environ())
	}
	return t.predictor.Predict(t.runtime, u).Outcome
}

// spellTarget returns words that cover a direct target, and only hosts that are
// direct too, or nil if there are none. There are two exceptions: the API server
// is listed with no port, and requests reads any IPv6 address more widely.
func (t *translator) spellTarget(u *url.URL, reason proxy.Reason) []string {
	typed := strings.ToLower(u.Hostname())
	host, _ := hostport.ASCIIName(typed)
	addr, _ := netip.ParseAddr(host)
	if addr.Zone() != "" || addr.Is4In6() || !addr.IsValid() && !hostport.ValidName(host) {
		return nil // each client rewrites these in its own way
	}
	e := rules.Entry{Kind: rules.Domain, Name: strings.TrimSuffix(host, ".")}
	if addr.IsValid() {
		e = rules.Entry{Kind: rules.Block, Prefix: netip.PrefixFrom(addr, addr.BitLen())}
	}
	if reason != proxy.ReasonAPIServer {
		if !t.directAt(host, anyPort) {
			e.Port = portOf(u)
		}
		// Whatever else the words would cover has to be direct as well. A name
		// covers its subdomains, for which "~" stands: no entry can name it.
		wider := host
		if !addr.IsValid() && reason != proxy.ReasonLoopback && t.runtime != Java {
			wider = "~." + host
		}
		if !t.directAt(wider, cmp.Or(e.Port, anyPort)) {
			return nil
		}
	}
	words, _ := t.spell(&e)
	if e.Port != "" {
		return words
	}
	// Most clients compare text, so add the host as the client will see it.
	switch {
	case t.runtime == Java: // a word covers that one host
		return []string{javaHost(host)}
	case addr.IsValid() && (t.runtime == Urllib || t.runtime == Node):
		bracketed, _ := cutPort(strings.ToLower(u.Host))
		words = append(words, bracketed)
	case addr.IsValid(), typed != host && t.runtime != HTTPX:
		words = append(words, typed)
	}
	if unicode, err := idna.ToUnicode(host); err == nil && t.runtime == HTTPX && unicode != host {
		words = append(words, "all://"+host) // the one form that httpx decodes as it does the URL
	}
	return words
}

// withAndWithoutDot spells a name entry twice, for a runtime that takes a name
// with a final dot for another name.
func withAndWithoutDot(e *rules.Entry) []string {
	return []string{e.String(), e.DottedString()}
}

// impliedPort reports whether a URL may leave out e's port. A runtime that
// compares text then misses the entry.
func impliedPort(e *rules.Entry) bool { return e.Port == "80" || e.Port == "443" }

// splitBlock spells a block as blocks whose length is at least bits. One address
// is written with no length.
func splitBlock(p netip.Prefix, bits int) []string {
	switch {
	case p.IsSingleIP():
		return []string{p.Addr().String()}
	case p.Bits() >= bits:
		return []string{p.String()}
	}
	upper := p.Addr().AsSlice()
	upper[p.Bits()/8] |= 0x80 >> (p.Bits() % 8)
	addr, _ := netip.AddrFromSlice(upper)
	return append(splitBlock(netip.PrefixFrom(p.Addr(), p.Bits()+1), bits), splitBlock(netip.PrefixFrom(addr, p.Bits()+1), bits)...)
}
