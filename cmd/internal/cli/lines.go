package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/wayout/wayout/proxy"
)

// A list can have thousands of entries with one fault. This file gives each
// kind of fault one line.

// FindingLines returns a sentence for each kind of finding. Those about no
// entry, of which there are few, each have their own.
func FindingLines(findings []proxy.Finding) []string {
	kind := func(f proxy.Finding) string {
		if f.Entry == "" {
			return f.String()
		}
		return string(f.Code) + f.Problem
	}
	var lines []string
	for _, same := range Group(findings, kind) {
		line := same[0].String()
		if same[0].Entry != "" {
			line += Likewise(same[1:], func(f proxy.Finding) string { return strconv.Quote(f.Entry) })
		}
		lines = append(lines, line)
	}
	return lines
}

// Group gathers the items of each kind, in the order in which the kinds first occur.
func Group[T any](items []T, kind func(T) string) [][]T {
	var groups [][]T
	index := map[string]int{}
	for _, item := range items {
		k := kind(item)
		if _, known := index[k]; !known {
			index[k] = len(groups)
			groups = append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], item)
	}
	return groups
}

// Likewise returns the end of a line, which names the others that it goes for.
func Likewise[T any](others []T, name func(T) string) string {
	const most = 12
	if len(others) == 0 {
		return ""
	}
	var names []string
	for _, other := range others[:min(most, len(others))] {
		names = append(names, fmt.Sprintf("%.80s", name(other)))
	}
	if len(others) > most {
		names = append(names, fmt.Sprintf("and %d more", len(others)-most))
	}
	return " (likewise " + strings.Join(names, ", ") + ")"
}
