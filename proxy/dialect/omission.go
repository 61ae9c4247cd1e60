package dialect

// An Omission is an entry or a target that a [Translation] does not cover, or
// not in full. Programs decide on Code; the wording of Why may change between
// releases.
type Omission struct {
	Code  OmissionCode `json:"code"`
	Entry string       `json:"entry"`
	Why   string       `json:"why"`
}

// An OmissionCode says what kind of thing a runtime cannot be told. The values
// are stable, and later releases may add more:
//
//   - "pattern-unsupported": the entry has a scheme, a zone or a star inside, or is <local>.
//   - "port-unsupported": the runtime cannot limit the entry to its port.
//   - "subdomains-unsupported": it cannot cover subdomains without the domain itself.
//   - "address-unsupported": it cannot name the address, or the block's addresses, without covering others.
//   - "target-unsupported": it cannot be told to reach a target directly, and nothing more.
//   - "entry-partial": it follows the entry for only some spellings of a URL.
//   - "over-budget": the block has more addresses than [Options.Budget] has left.
//   - "list-too-long": the entry does not fit in Linux's 128 KiB for a variable.
//   - "api-server-name": the API server is a name, which is listed only if it is a target.
//   - "https-proxy-unset": the runtime sends https through the http proxy, where the rules go direct.
//   - "trusted-ca-unsupported": it cannot be told to add roots to its own. Only package operand reports this.
type OmissionCode string

// The codes that a program which writes a pod's environment has to handle.
const (
	OmissionListTooLong   OmissionCode = "list-too-long"
	OmissionAPIServerName OmissionCode = "api-server-name"
	OmissionTrustedCA     OmissionCode = "trusted-ca-unsupported"
)
