package credentials

import (
	"cmp"
	"slices"
	"strings"
)

// A Result is a merged config. It prints, logs and marshals as a summary of the
// changes, with no values. The zero Result is empty.
type Result struct {
	merged   Secret
	redacted func() string
	changes  []Change
	warnings []string

	source      string
	sourceIndex int
}

// Bytes returns a copy of the merged config, secrets included.
func (r Result) Bytes() []byte { return []byte(r.merged.Reveal()) }

// Changes returns the fields that changed. It is empty when the config held
// these credentials already.
func (r Result) Changes() []Change { return slices.Clone(r.changes) }

// Warnings returns, as sentences that hold no secret, what else in the config or the
// Secret may keep its consumer from working. Show or log them.
func (r Result) Warnings() []string { return slices.Clone(r.warnings) }

// Source names the source that supplied the credentials.
func (r Result) Source() string { return r.source }

// Redacted returns the merged settings for display, as indented JSON with
// sorted keys. Comments are left out, since they often hold old credentials.
//
// A value is hidden, at any depth and whether or not the merge wrote it, if its
// field is named like a secret, password, token or key, if it repeats such a
// value, old or new, or if it is a URL with a password. Identifiers such as the
// client's and the tenant's are shown, except that [Custom] hides all it maps.
//
// Each call parses the config again.
func (r Result) Redacted() string {
	if r.redacted == nil {
		return ""
	}
	return r.redacted()
}

// String returns a summary on one line.
func (r Result) String() string {
	if r.source == "" {
		return "nothing merged"
	}
	var list []string
	for _, c := range r.changes {
		list = append(list, c.String())
	}
	return "from " + r.source + ": " + cmp.Or(strings.Join(list, ", "), "no change")
}

// MarshalText returns the same summary as String.
func (r Result) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// A Change names a field that a merge changed.
type Change struct {
	Field  string // as the cloud's documentation spells it; a nested path has dots
	Action Action
}

// String returns the change as in "added aadClientId".
func (c Change) String() string { return string(c.Action) + " " + c.Field }

// An Action is what a merge did to a field.
type Action string

// The actions of a merge.
const (
	Added    Action = "added"
	Replaced Action = "replaced"
	Cleared  Action = "cleared"
)
