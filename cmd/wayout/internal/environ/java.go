package environ

import (
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/lazyregexp"
)

// JavaVariables give options to a JVM. A later one outranks an earlier one, and
// only the first reaches every JVM.
var JavaVariables = []string{"JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"}

// Quotes keep spaces in an option, and there are no escapes. A stray quote
// counts as text here, so that nothing of the user's is dropped.
var (
	javaOption = lazyregexp.New(`(?:'[^']*'|"[^"]*"|\S)+`)
	javaQuoted = lazyregexp.New(`'([^']*)'|"([^"]*)"`)
)

// SplitJavaOptions returns the options in a variable's value, with their quotes.
func SplitJavaOptions(value string) []string { return javaOption.FindAllString(value, -1) }

// QuoteJavaOption returns text as one option, whatever it holds.
func QuoteJavaOption(text string) string {
	if !strings.ContainsAny(text, "'\" \t\n\v\f\r") {
		return text
	}
	return `"` + strings.ReplaceAll(text, `"`, `"'"'"`) + `"`
}

// cutJavaProperty splits an option such as -Dkey=value. The key of any other
// option keeps its dash, and so equals no property's.
func cutJavaProperty(option string) (key, value string) {
	key, value, _ = strings.Cut(javaQuoted.ReplaceAllString(option, "$1$2"), "=")
	return strings.TrimPrefix(key, "-D"), value
}

// setsAny reports whether an option sets the same property as one of options.
func setsAny(option string, options []string) bool {
	key, _ := cutJavaProperty(option)
	return slices.ContainsFunc(options, func(other string) bool {
		otherKey, _ := cutJavaProperty(other)
		return otherKey == key
	})
}

// JavaProperty returns the value that the variables give a system property.
func (l List) JavaProperty(key string) string {
	var last string
	for _, name := range JavaVariables {
		for _, option := range SplitJavaOptions(l.Get(name)) {
			if k, value := cutJavaProperty(option); k == key {
				last = value
			}
		}
	}
	return last
}

// AddJavaOptions puts options after the user's own, where they win. They go in
// JAVA_TOOL_OPTIONS, and in any other variable that would override one of them.
func (l List) AddJavaOptions(options []string) List {
	return l.editJavaOptions(options, func(own string) string { return own })
}

// SetJavaOptions is [List.AddJavaOptions], but drops the options that are
// overridden, so that doing it again changes nothing.
func (l List) SetJavaOptions(options []string) List {
	return l.editJavaOptions(options, func(own string) string {
		return strings.Join(slices.DeleteFunc(SplitJavaOptions(own), func(o string) bool { return setsAny(o, options) }), " ")
	})
}

func (l List) editJavaOptions(options []string, keep func(own string) string) List {
	if len(options) == 0 {
		return l
	}
	for i, name := range JavaVariables {
		own := l.Get(name)
		if i == 0 || slices.ContainsFunc(SplitJavaOptions(own), func(o string) bool { return setsAny(o, options) }) {
			l = l.With(name, strings.TrimSpace(keep(own)+" "+strings.Join(options, " ")))
		}
	}
	return l
}

// RemoveJavaOptions undoes [List.AddJavaOptions], and keeps what was added since.
func (l List) RemoveJavaOptions(options []string) List {
	for _, name := range JavaVariables {
		all := SplitJavaOptions(l.Get(name))
		kept := slices.Clone(all)
		slices.Reverse(kept) // The user may have the same option earlier on.
		for _, option := range options {
			if i := slices.Index(kept, option); i >= 0 {
				kept = slices.Delete(kept, i, i+1)
			}
		}
		slices.Reverse(kept)
		if len(kept) < len(all) {
			l = l.With(name, strings.Join(kept, " "))
		}
	}
	return l
}
