package dialect

import (
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/proxy"
)

// This file keeps what the runtime has no use for, but the other programs that
// get its variables do. See [Options.Shared].

// keepGiven keeps ALL_PROXY, and lists the entries before anything is added to
// them, so that no addition can crowd one out.
func (t *translator) keepGiven() error {
	entries := (*rules.Rules)(t.rules).Entries()
	if slices.ContainsFunc(entries, func(e rules.Entry) bool { return e.Kind == rules.All }) {
		t.words = []string{"*"} // most clients honour it only by itself
		return nil
	}
	t.misread = map[string]bool{}
	for _, e := range entries {
		if t.misreads != nil && t.misreads(&e) {
			t.misread[e.Text] = true
		} else if !t.addWords(maxListBytes, t.keptWords(&e)) {
			return errors.New("NO_PROXY is too long for Linux's limit of 128 KiB for a variable; " +
				"list blocks and domains in place of single hosts")
		}
	}
	return t.keepAllProxy()
}

// keptWords spells an entry for every program that follows it as given.
func (t *translator) keptWords(e *rules.Entry) []string {
	switch {
	case e.Scheme != "":
		return []string{e.Text}
	case e.Kind != rules.Block || e.Port+e.Zone != "":
	case !e.Prefix.IsSingleIP() && t.canSpell(e): // as blocks, which avoid the lengths that it gets wrong
		words, _ := t.spell(e)
		return words
	case e.Prefix.IsSingleIP() && e.Prefix.Addr().Is6() && strings.HasPrefix(e.Text, "[") && t.runtime != HTTPX:
		return []string{e.String(), "[" + e.String() + "]"} // urllib and Node need the brackets
	}
	return e.Spellings()
}

// keepAllProxy keeps ALL_PROXY for the programs and schemes that have no other
// variable. The runtime's own variables outrank it, but httpx reads it anyway.
func (t *translator) keepAllProxy() error {
	alone, err := proxy.Config{AllProxy: t.rules.Config().AllProxy}.Compile()
	if err != nil {
		return err
	}
	switch u := alone.Route(&url.URL{Scheme: "https"}).ProxyURL(); {
	case u == nil:
	case t.runtime == HTTPX && !slices.Contains([]string{"http", "https", t.http.Scheme, t.https.Scheme}, u.Scheme):
		t.omit(OmissionEntryDropped, "all_proxy", "httpx does not need it, and fails on it without the package socksio, so it is unset")
	default:
		t.all = u.String()
	}
	return nil
}

// isBlockWithPort reports whether e is like 10.0.0.0/8:443. A runtime that reads
// the length with C's atoi takes that for the whole block.
func isBlockWithPort(e *rules.Entry) bool {
	return e.Kind == rules.Block && !e.Prefix.IsSingleIP() && e.Port != ""
}
