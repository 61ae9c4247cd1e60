package audit

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/proxy"
)

// This file checks how a container's variables are written.

// checkCases compares each variable's two letter cases. An empty one in upper
// case does no harm, but one in lower case hides the other from Python.
func (c *container) checkCases() {
	var pairs []string
	for _, lower := range []string{"https_proxy", "http_proxy", "all_proxy", "no_proxy"} {
		upper := strings.ToUpper(lower)
		a, b := c.variables[lower], c.variables[upper]
		byDesign := c.isInjected(lower) && c.isInjected(upper) // each case is spelled for its readers
		if a != nil && b.String() != "" && !byDesign && !sameWords(a.text, b.text) {
			pairs = append(pairs, lower+" differs from "+upper)
		}
	}
	if len(pairs) > 0 {
		c.add(Finding{
			Code: CasesDiffer, Severity: Warning,
			Problem: joinWords(pairs) + "; curl and Python prefer lower case, and most Go programs upper case",
			Fix:     "give both the same value",
		})
	}
}

func sameWords(a, b string) bool { return a == b || slices.Equal(words(a), words(b)) }

// words returns a list or a URL without the differences that no client minds:
// order, repeats, spaces around commas, and a final slash.
func words(text string) []string {
	var all []string
	for word := range strings.SplitSeq(text, ",") {
		if word = strings.TrimSuffix(strings.TrimSpace(word), "/"); word != "" {
			all = append(all, word)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// checkEntries checks the list in each letter case, since each has its readers.
func (c *container) checkEntries() {
	lists := c.environ(listVariables)
	if c.variables["no_proxy"].String() == c.variables["NO_PROXY"].String() && len(lists) > 1 {
		lists = lists[1:]
	}
	for _, list := range lists {
		check := listCheck{list, c.hasInjectedList()}
		if f, err := c.namespace.listChecks.get(check, check.run); err != nil {
			c.addFailure("its list is not checked", err)
		} else if f.Code != "" {
			c.add(f)
		}
	}
}

// A listCheck is all that the finding about a list depends on.
type listCheck struct {
	variable string // as "KEY=value"
	injected bool
}

// run returns the finding, which has no code if the list is sound.
func (l listCheck) run() (Finding, error) {
	rules, err := proxy.FromEnviron([]string{l.variable}).Compile()
	if err != nil {
		return Finding{}, err
	}
	f, _ := doubtfulEntries(rules.Findings(), l.injected)
	return f, nil
}

// doubtfulEntries sums up the findings about a list, if there are any. If wayout
// spells the list for its readers, only the entries that match nothing count.
func doubtfulEntries(findings []proxy.Finding, spelledByWayout bool) (Finding, bool) {
	var faults, harmless []proxy.Finding
	for _, f := range findings {
		aboutList := strings.HasPrefix(string(f.Code), "list-")
		switch {
		case spelledByWayout && (aboutList || f.Code == "entry-unportable" || f.Code == "entry-host-bits"):
		case f.Code == "entry-host-bits": // every client that reads CIDRs masks them
			harmless = append(harmless, f)
		case aboutList, strings.HasPrefix(string(f.Code), "entry-"):
			faults = append(faults, f)
		}
	}
	severity := Warning
	if len(faults) == 0 {
		severity, faults = Info, harmless
	}
	if len(faults) == 0 {
		return Finding{}, false
	}
	problem := describe(faults[0])
	if len(faults) > 1 {
		problem += fmt.Sprintf(" (and %d more, which wayout explain lists)", len(faults)-1)
	}
	return Finding{Code: EntryDoubtful, Severity: severity, Problem: problem, Fix: faults[0].Fix}, true
}

// describe returns a finding's sentence without its fix.
func describe(f proxy.Finding) string {
	if f.Entry == "" {
		return f.Variable + " " + f.Problem
	}
	return fmt.Sprintf("%s entry %.200q %s", f.Variable, f.Entry, f.Problem)
}

// hasInjectedList reports whether operand.Inject wrote the container's list,
// which it may have spelled for one runtime alone.
func (c *container) hasInjectedList() bool {
	return c.isInjected("no_proxy")
}

// checkOverriddenEntries reports what a list in envFrom would send direct, and
// the injected list does not. Older releases did not join the two, and env wins.
func (c *container) checkOverriddenEntries() {
	if len(c.spec.EnvFrom) == 0 || !c.hasInjectedList() {
		return
	}
	for _, name := range listVariables {
		imported, err := c.lookupBefore(name, 0)
		if err != nil {
			c.addFailure("the list in its envFrom is not checked", err)
			return
		}
		if imported.String() == "" || strings.Contains(c.variables[name].String()+",", ","+imported.text+",") {
			continue // it was joined, or there is none
		}
		inForce, err := proxy.FromEnviron(c.environ(slices.Concat(urlVariables, listVariables))).Compile()
		if err != nil {
			return // checkEntries has reported it
		}
		entries, _ := rules.Parse(imported.String())
		for _, entry := range entries {
			if target := sampleURL(entry); target != nil && inForce.Route(target).ProxyURL() != nil {
				c.add(Finding{
					Code: EntryOverridden, Severity: Warning,
					Problem: fmt.Sprintf("the injected list overrides the %s in its envFrom, so requests for %.200q go to the proxy",
						name, entry.Text),
					Fix: "add its entries to the injected settings, or set the whole list in env",
				})
				return
			}
		}
	}
}

// sampleURL returns a URL that an entry covers, or nil if it is a pattern.
func sampleURL(entry rules.Entry) *url.URL {
	host := cmp.Or(entry.Name, outsideHost)
	switch {
	case entry.Glob != "":
		return nil
	case entry.Prefix.IsValid():
		host = entry.Prefix.Addr().String()
	case entry.Kind == rules.Subdomains:
		host = "host." + host
	}
	return &url.URL{Scheme: cmp.Or(entry.Scheme, "https"), Host: net.JoinHostPort(host, cmp.Or(entry.Port, "443"))}
}

// checkURLs checks each proxy's URL. None of the faults is an error, since some
// client or other makes sense of each.
func (c *container) checkURLs() {
	for _, name := range urlVariables {
		v, ok := c.variables[name]
		if !ok {
			continue
		}
		f := Finding{Code: ProxyDoubtful, Severity: Warning}
		rules, err := proxy.FromEnviron([]string{name + "=" + v.text}).Compile()
		i := slices.IndexFunc(rules.Findings(), func(f proxy.Finding) bool { return strings.HasPrefix(string(f.Code), "proxy-") })
		switch {
		case v.unexpanded:
			f.Problem = name + " has a $(NAME) that no earlier entry sets, which the kubelet leaves as written"
			f.Fix = "define that variable before this one"
		case err != nil:
			f.Problem, f.Fix = errors.Unwrap(err).Error(), "correct the URL"
		case i >= 0:
			f.Problem, f.Fix = describe(rules.Findings()[i]), rules.Findings()[i].Fix
		default:
			continue
		}
		c.add(f)
	}
}

// joinWords lists words as a sentence does.
func joinWords(words []string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	last := len(words) - 1
	return strings.Join(words[:last], ", ") + " and " + words[last]
}
