// Package environ reads and changes the environment that is meant for another
// program, including the options that it gives to Java.
package environ

import (
	"slices"
	"strings"
)

// A List holds "NAME=value" pairs, as [os.Environ] gives them. Its methods
// return a new list, and take an empty value for an unset variable.
type List []string

// Get returns a variable's value. Of two pairs with one name the last counts.
func (l List) Get(name string) string {
	for _, pair := range slices.Backward(l) {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

// With returns the list with a variable set, or removed if value is empty.
func (l List) With(name, value string) List {
	out := slices.DeleteFunc(slices.Clone(l), func(pair string) bool { return strings.HasPrefix(pair, name+"=") })
	if value == "" {
		return out
	}
	return append(out, name+"="+value)
}

// Merge returns the list with each of other's variables set.
func (l List) Merge(other List) List {
	for _, pair := range other {
		name, value, _ := strings.Cut(pair, "=")
		l = l.With(name, value)
	}
	return l
}
