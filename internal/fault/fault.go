// Package fault holds what wayout's packages tell each other about a failure,
// so that none of them has to read another's message.
package fault

import "fmt"

// Prefix starts the library's errors, so that a reader of an operator's log
// can tell where they come from.
const Prefix = "wayout: "

// Errorf is [fmt.Errorf] for an error that starts with [Prefix].
func Errorf(format string, args ...any) error {
	return prefixed{fmt.Errorf(format, args...)}
}

type prefixed struct{ err error }

func (p prefixed) Error() string   { return Prefix + p.Message() }
func (p prefixed) Message() string { return p.err.Error() }
func (p prefixed) Unwrap() error   { return p.err }

// Message returns an error's text without [Prefix], for a caller that names
// wayout itself or puts the text inside a sentence of its own. An error that
// has the prefix offers the rest through a Message method.
func Message(err error) string {
	// Only the outermost error counts, since a wrapper adds words of its own.
	if e, ok := err.(interface{ Message() string }); ok {
		return e.Message()
	}
	return err.Error()
}
