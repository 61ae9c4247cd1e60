package rules

import (
	"encoding/json"
	"slices"
	"strings"
)

// Prepend adds entries to a NO_PROXY list. They go in front, where no comment
// can swallow them. A list that is a JSON array is unpacked first, since its
// escapes are read only while it stands alone.
func Prepend(entries []string, list string) string {
	var items []string
	if json.Unmarshal([]byte(list), &items) != nil {
		items = []string{list}
	}
	return strings.TrimSuffix(strings.Join(slices.Concat(entries, items), ","), ",")
}
