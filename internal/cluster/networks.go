package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/internal/hostport"
	"github.com/wayout/wayout/internal/podnet"
)

// An Entry is something that a cluster's pods must reach directly.
type Entry struct {
	Text   string // as NO_PROXY has it
	Kind   Kind
	Source string // where it was found, in words

	// PerNode says that such entries change as nodes come and go. [Read] leaves them out.
	PerNode bool
}

// A Kind says what an [Entry] stands for.
type Kind int

// The kinds, in the order in which they are listed.
const (
	Loopback Kind = iota
	DNSSuffix
	APIServer
	ServiceRange
	PodRange
	Node
	Metadata
)

func (k Kind) String() string {
	return [...]string{"loopback", "DNS suffix", "API server", "service range", "pod range", "node", "cloud metadata"}[k]
}

// Texts returns the entries as NO_PROXY has them.
func Texts(entries []Entry) []string {
	var texts []string
	for _, e := range entries {
		texts = append(texts, e.Text)
	}
	return texts
}

// Addresses returns what the cluster's pods must reach directly, in a fixed
// order. Unknown has a [ReadError] for each object that could not be read, a
// [NotFoundError] for each kind of entry that no object gave, and a plain error
// for each value that was left out. If the API server does not answer or accept
// the login, there are no entries and one error.
func Addresses(ctx context.Context, config *rest.Config) (entries []Entry, unknown []error) {
	client, err := NewClient(config)
	if err != nil {
		return nil, []error{err}
	}
	var found collector
	for _, s := range networkSources {
		items, err := client.read(ctx, s.object)
		if errors.As(err, new(*url.Error)) || apierrors.IsUnauthorized(err) {
			return nil, []error{err} // it would be the same for every object
		}
		if err != nil {
			found.failures = append(found.failures, err)
		}
		found.collect(s, items)
	}
	found.collectDomain(client)
	entries, unknown = found.entries, found.failures
	for _, kind := range []Kind{DNSSuffix, APIServer, ServiceRange, PodRange, Node} {
		if !hasKind(entries, kind) {
			unknown = append(unknown, NotFoundError{kind})
		}
	}
	return tidy(withDefaults(entries)), unknown
}

// A NotFoundError says that nothing in the cluster gave an entry of some kind.
type NotFoundError struct{ Kind Kind }

func (e NotFoundError) Error() string {
	switch e.Kind {
	case DNSSuffix:
		return "found no DNS domain, so " + defaultDomain + " is assumed; the search line of a pod's /etc/resolv.conf has the real one"
	case ServiceRange:
		return "found no service range; add the API server's --service-cluster-ip-range"
	case PodRange:
		return "found no pod range; add the one that the network plugin or the cloud gives to pods"
	default:
		return fmt.Sprintf("found no %v address", e.Kind)
	}
}

// A collector gathers entries, and why any value was left out.
type collector struct {
	source   string // of the item in hand
	perNode  bool
	entries  []Entry
	failures []error
}

// collect adds the entries in a source's items.
func (c *collector) collect(s networkSource, items []unstructured.Unstructured) {
	for _, item := range items {
		origin := s.object
		origin.Name = cmp.Or(origin.Name, item.GetName())
		c.source, c.perNode = origin.title(), s.perNode
		s.collect(c, item)
	}
}

// add takes values that may each be a list with commas. It checks them, so that
// no object can put a star or a stray word in the list.
func (c *collector) add(kind Kind, values ...string) {
	for _, value := range strings.Fields(strings.ReplaceAll(strings.Join(values, ","), ",", " ")) {
		text, ok := normalize(kind, value)
		switch {
		case !ok:
			c.fail(fmt.Errorf("%q is not a valid %v", value, kind))
		case kind == Node && isPublicSuffix(text):
			c.fail(fmt.Errorf("the name %s is left out, because it would cover every site under .%[1]s", text))
		default:
			c.entries = append(c.entries, Entry{Text: text, Kind: kind, Source: c.source, PerNode: c.perNode})
		}
	}
}

func (c *collector) fail(err error) {
	c.failures = append(c.failures, fmt.Errorf("reading %s: %w", c.source, err))
}

// normalize returns a value as NO_PROXY should have it, and whether it suits its kind.
func normalize(kind Kind, value string) (string, bool) {
	name := strings.ToLower(strings.Trim(value, "."))
	switch kind {
	case ServiceRange, PodRange:
		block, err := netip.ParsePrefix(value)
		return block.Masked().String(), err == nil && block.Bits() > 0
	case DNSSuffix:
		return "." + name, hostport.ValidName(name)
	default:
		if addr, err := netip.ParseAddr(value); err == nil {
			return addr.String(), true
		}
		return name, hostport.ValidName(name)
	}
}

// isPublicSuffix reports whether a name is also a public domain's ending, as "dev" is.
func isPublicSuffix(name string) bool {
	suffix, icann := publicsuffix.PublicSuffix(name)
	return icann && suffix == name
}

const defaultDomain = "cluster.local"

// withDefaults adds the entries that every cluster needs.
func withDefaults(entries []Entry) []Entry {
	const always = "every cluster"
	defaults := []Entry{
		{Text: "localhost", Kind: Loopback, Source: always},
		{Text: "127.0.0.1", Kind: Loopback, Source: always},
		{Text: ".svc", Kind: DNSSuffix, Source: always},
	}
	if !hasKind(entries, DNSSuffix) {
		defaults = append(defaults, Entry{Text: "." + defaultDomain, Kind: DNSSuffix, Source: "the default"})
	}
	if slices.ContainsFunc(entries, func(e Entry) bool { return e.block().Addr().Is6() }) {
		defaults = append(defaults, Entry{Text: "::1", Kind: Loopback, Source: "every cluster with IPv6"})
	}
	for _, text := range podnet.Metadata {
		defaults = append(defaults, Entry{Text: text, Kind: Metadata, Source: always})
	}
	return append(defaults, entries...)
}

func hasKind(entries []Entry, kind Kind) bool {
	return slices.ContainsFunc(entries, func(e Entry) bool { return e.Kind == kind })
}

// tidy sorts entries by kind and then by address or name, and drops those that
// another covers. Of equal entries, the first stays.
func tidy(entries []Entry) []Entry {
	entries = slices.Clone(entries)
	slices.SortStableFunc(entries, func(a, b Entry) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), a.block().Addr().Compare(b.block().Addr()), cmp.Compare(a.Text, b.Text))
	})
	listed := map[string]bool{}
	for _, e := range entries {
		listed[e.Text] = true
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(entries, func(e Entry) bool {
		repeated := seen[e.Text]
		seen[e.Text] = true
		// These addresses stay inside a range, for clients that read no CIDR.
		stays := e.Kind == APIServer || e.Kind == Metadata
		return repeated || !stays && slices.ContainsFunc(e.wider(), func(text string) bool { return listed[text] })
	})
}

// block returns the addresses that the entry stands for. It is invalid for a name.
func (e Entry) block() netip.Prefix {
	if addr, err := netip.ParseAddr(e.Text); err == nil {
		return netip.PrefixFrom(addr, addr.BitLen())
	}
	block, _ := netip.ParsePrefix(e.Text)
	return block
}

// wider returns every range or suffix that would cover the entry.
func (e Entry) wider() []string {
	var texts []string
	if block := e.block(); block.IsValid() {
		for bits := range block.Bits() {
			texts = append(texts, netip.PrefixFrom(block.Addr(), bits).Masked().String())
		}
		return texts
	}
	for i, r := range e.Text {
		if r == '.' && i > 0 {
			texts = append(texts, e.Text[i:])
		}
	}
	return texts
}
