package cloudconfig

import "errors"

// LoginOptions hold what a config's consumer knows besides the config.
type LoginOptions struct {
	Entry string // the entry to use, where the consumer uses only one
	Home  string // the directory that "~" stands for
}

// A Login is one account at one endpoint.
type Login struct {
	Entry   string // its name in a config that can hold several logins, else empty
	Repeats string // an earlier entry with the same endpoint and credentials, if any
	TLS     TLS
}

// TLS holds the TLS settings that a config gives its consumer.
type TLS struct {
	Insecure  bool
	CAs       []PEM // if there are any, no other CA is trusted
	Cert, Key PEM   // the client's certificate, which counts only with its key

	// Thumbprint makes up for an unknown issuer or a wrong name, but only on a
	// direct connection to Host and Port.
	Thumbprint, Host, Port string

	// These say, in the config's own words, what to change when the server's
	// certificate is refused: with no thumbprint, with one that does not match,
	// and with one that a proxy makes useless.
	CAAdvice, ThumbprintAdvice, ProxiedThumbprintAdvice string
	// ThumbprintOnlyNote, if set, is what to say when only the thumbprint lets the
	// certificate pass.
	ThumbprintOnlyNote string
}

// A PEM is the path of a PEM file, or the text itself. The zero PEM is not set.
type PEM struct{ Path, Text string }

// A LoginProblem says why a config gives no login that can be tried.
type LoginProblem struct {
	Problem, Fix string
	// Unsupported is set if the config may well work, in a way that wayout cannot check.
	Unsupported bool
	// NeedsEntry is set if the config may be sound, but the caller must name one of its entries.
	NeedsEntry bool
}

// An entryError refuses a config because the entry to use is not known.
type entryError struct{ error }

func (e entryError) Unwrap() error { return e.error }

// unusable describes a config that cannot be parsed.
func unusable(title string, err error) *LoginProblem {
	problem := "the " + title + " config cannot be used: " + err.Error()
	return &LoginProblem{Problem: problem, Fix: "correct the file", NeedsEntry: errors.As(err, new(entryError))}
}

// A MetadataError says that only a cloud's metadata service has the credentials,
// and that the caller did not allow contacting it. It lets a command name its own
// flag where the library names a Go option. It matches [errors.ErrUnsupported].
type MetadataError struct {
	Alternative string // another way to supply credentials; may be empty
}

func (MetadataError) Error() string { return "the metadata service may not be contacted" }
func (MetadataError) Unwrap() error { return errors.ErrUnsupported }

// Fix says what to do, given the caller's name for the option that allows it.
func (e MetadataError) Fix(option string) string {
	if e.Alternative == "" {
		return "allow that with " + option
	}
	return "allow that with " + option + ", or " + e.Alternative
}
