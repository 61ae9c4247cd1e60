package dialect

import (
	"net/url"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/proxy"
)

// A spelling is the words that stand for an entry, without those for a host
// that is written with a final dot.
type spelling struct {
	entry string
	words []string
}

// recordSpelling notes an entry's words, which for a block come in many calls.
func (t *translator) recordSpelling(entry string, words []string) {
	if len(t.spelled) == 0 || t.spelled[len(t.spelled)-1].entry != entry {
		t.spelled = append(t.spelled, spelling{entry: entry})
	}
	last := &t.spelled[len(t.spelled)-1]
	for _, word := range words {
		if !strings.HasSuffix(word, ".") {
			last.words = append(last.words, word)
		}
	}
}

// shortenJavaList cuts the list until the options fit in limit bytes. It keeps
// loopback, the API server and the targets, then as many whole entries as it
// can, and names the rest.
func (t *translator) shortenJavaList(limit int, targets []*url.URL) {
	whole, unshortened := t.words, NewPredictor(t.environ())
	t.words = slices.Clone(javaLoopback)
	t.omitted = map[string]bool{} // This comes on top of what is said of an entry already.
	add := func(words ...string) bool {
		before := t.words
		for _, word := range words {
			if !slices.Contains(t.words, word) {
				t.words = append(t.words, word)
			}
			if len(t.javaOptions()) > limit {
				t.words = before
				return false
			}
		}
		return true
	}

	var wanted []spelling
	for _, u := range slices.Concat([]*url.URL{(*rules.Rules)(t.rules).APIServer().URL()}, targets) {
		if unshortened.Predict(Java, u).Outcome == Direct && t.rules.Route(u).Reason() != proxy.ReasonUnset {
			wanted = append(wanted, spelling{u.Host, []string{javaHost(strings.ToLower(u.Hostname()))}})
		}
	}
	slices.SortStableFunc(t.spelled, func(a, b spelling) int { return len(a.words) - len(b.words) })
	for _, s := range append(wanted, t.spelled...) {
		if !add(s.words...) {
			t.omit("java-8-partial", s.entry, "Java 8 and embedded JVMs take the proxy for it, since it does not fit in "+javaVariable+
				"; the java command of 9 and later has it from "+javaLauncherVariable+"; give the hosts that matter as targets")
		}
	}
	for _, word := range whole {
		add(word)
	}
}
