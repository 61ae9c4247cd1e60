package credentials

import (
	"fmt"
	"io"
	"log/slog"
)

const hidden = "[hidden]"

// A Secret is a value that prints, logs and marshals as "[hidden]". In an
// unexported field, where fmt calls no methods, it prints as an address.
// The zero Secret is empty.
type Secret struct {
	// Reflection can follow a pointer but cannot look into a closure, so this
	// also holds against dumpers and the diffs that tests print.
	reveal func() string
}

// NewSecret hides value.
func NewSecret(value string) Secret {
	return Secret{func() string { return value }}
}

// Reveal returns the value.
func (s Secret) Reveal() string {
	if s.reveal == nil {
		return ""
	}
	return s.reveal()
}

// String returns "[hidden]".
func (Secret) String() string { return hidden }

// Format writes "[hidden]" for every verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, hidden) }

// LogValue returns "[hidden]".
func (Secret) LogValue() slog.Value { return slog.StringValue(hidden) }

// MarshalText returns "[hidden]", for JSON, YAML and the like.
func (Secret) MarshalText() ([]byte, error) { return []byte(hidden), nil }

// Values is the content of one Secret, by key.
type Values map[string]Secret
