// Package proxy turns proxy settings into a decision for each URL: direct or
// through which proxy, and by which rule.
//
// A [Config] holds the settings as people write them. [Config.Compile] checks
// them once and gives immutable [Rules], whose [Rules.Route] gives a
// [Decision]. A [Router] holds the current rules for a long-running program.
//
// Wherever golang.org/x/net/http/httpproxy understands a NO_PROXY entry, the
// decision is the same. Where it ignores what a person plainly meant, such as
// "10.*" or a list separated by spaces, this package does what they meant and
// adds a [Finding]. An entry whose meaning is in doubt matches nothing.
// docs/reference/no-proxy.md in the repository has the full syntax.
//
// A host's length is not limited, and routing takes linear time.
//
// The package does no I/O and starts no goroutines. Printing, logging or
// marshalling any of its values shows no password.
package proxy
