package proxy

import "fmt"

// A Finding is something doubtful in the settings, with its fix. It holds no
// password. Programs decide on Code; the wording of Problem and Fix may change
// between releases.
type Finding struct {
	Code     FindingCode `json:"code"`
	Variable string      `json:"variable"`        // such as "NO_PROXY"
	Entry    string      `json:"entry,omitempty"` // the list entry at fault, if it is one
	Problem  string      `json:"problem"`
	Fix      string      `json:"fix"`
}

// A FindingCode says what kind of fault a [Finding] reports. The values are
// stable, and later releases may add more.
//
// These are about a variable:
//
//   - "cases-differ": its upper-case and lower-case forms differ, and lower case wins.
//   - "juju-unused": a Juju variable is ignored, because an ordinary proxy variable is set.
//   - "no-proxy-unused": NO_PROXY is ignored, because the proxy comes from Juju's variables.
//   - "https-proxy-unset": http has a proxy, and https has none.
//   - "all-proxy-unportable": ALL_PROXY is used, though some programs ignore it.
//   - "all-proxy-unused": ALL_PROXY is ignored, because both schemes have a proxy.
//   - "all-proxy-strict": ALL_PROXY is ignored, because of [Config.Strict].
//   - "proxy-credentials-unescaped": a proxy's user name or password needs percent-encoding.
//   - "proxy-url-quoted": a proxy's URL has quotes or white space around it.
//   - "proxy-url-invalid": a proxy's URL is broken. Outside strict mode that is an error.
//   - "api-server-invalid": [Config.APIServer] is not one host and port.
//   - "api-server-unlisted": https has a proxy, and the list does not cover [Config.APIServer].
//
// These are about a NO_PROXY list or entry that works here, though other
// programs may misread it:
//
//   - "list-separators": the list has quotes, brackets or separators other than commas.
//   - "list-comment": the list has a # comment.
//   - "list-escapes": the list has backslashes before commas or dots, as for helm --set.
//   - "list-has-assignment": the list has a variable's name in it, such as its own NO_PROXY=.
//   - "entry-unportable": the entry has a spelling that most programs ignore, such as 10.*,
//     or is listed only with a final dot.
//   - "entry-host-bits": the block has bits set past its length, as 10.1.2.3/8 has.
//
// These are about an entry that matches nothing:
//
//   - "entry-split": it may be part of an entry that a space, or a comma typed for a dot, has split.
//   - "entry-too-wide": it has a star that would cover other people's domains.
//   - "entry-has-user": it has a user name.
//   - "entry-has-path": it has a path.
//   - "entry-bad-port": its port is not a number from 1 to 65535.
//   - "entry-bad-name": it is not a host name, an address or a block.
//   - "entry-bad-address": it looks like an address, but is no whole address, block or range.
//   - "entry-bad-mask": its netmask is inverted or broken.
//   - "entry-bad-range": it is a range that ends before it starts.
//
// In strict mode a list gets the same codes, but httpproxy's reading decides
// what each entry matches.
type FindingCode string

// String returns the finding as one sentence.
func (f Finding) String() string {
	subject := f.Variable
	if f.Entry != "" {
		subject = fmt.Sprintf("%s entry %.200q", f.Variable, f.Entry) // shows invisible characters, which may be the fault
	}
	return fmt.Sprintf("%s %s; %s", subject, f.Problem, f.Fix)
}
