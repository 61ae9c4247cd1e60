package doctor

import (
	"slices"
	"strings"
)

// These are the codes of warnings. They are a promise: docs/reference/codes.md lists them.
const (
	apiServerProxiedCode     = "api-server-proxied"
	apiServerUnreachableCode = "api-server-unreachable"
	caFileUnusableCode       = "ca-file-unusable"
	caNotSharedCode          = "ca-not-shared"
	chainNotStrictCode       = "chain-not-strict"
	loginUnsupportedCode     = "proxy-login-unsupported"
)

// collectWarnings returns the results' warnings. One that several checks have
// come upon is given once.
func collectWarnings(results []Result) []Warning {
	var all []Warning
	for _, r := range results {
		for _, w := range r.Warnings {
			if !slices.ContainsFunc(all, func(seen Warning) bool { return seen.Summary == w.Summary }) {
				all = append(all, w)
			}
		}
	}
	return all
}

// inWords joins names as a sentence does: "a, b and c".
func inWords(names []string) string {
	last := len(names) - 1
	if last < 1 {
		return strings.Join(names, "")
	}
	return strings.Join(names[:last], ", ") + " and " + names[last]
}

// splitWords undoes inWords.
func splitWords(names string) []string {
	return strings.Split(strings.ReplaceAll(names, " and ", ", "), ", ")
}
