package edit

import (
	"cmp"
	"slices"
)

// A splice replaces the bytes from start up to end.
type splice struct {
	start, end int
	text       string
}

// spliced applies all splices in one pass. Insertions at the same place keep
// their order, and deletions may overlap.
func spliced(text []byte, splices []splice) []byte {
	slices.SortStableFunc(splices, func(a, b splice) int { return cmp.Compare(a.start, b.start) })
	out := make([]byte, 0, len(text))
	done := 0
	for _, s := range splices {
		out = append(out, text[done:max(done, s.start)]...)
		out = append(out, s.text...)
		done = max(done, s.end)
	}
	return append(out, text[done:]...)
}
