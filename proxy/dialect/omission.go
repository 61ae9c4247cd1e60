package dialect

// An Omission is an entry or a target that a [Translation] does not cover
// exactly. Programs decide on Code; the wording of Why may change between releases.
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
//   - "entry-widened": the entry is kept, and the runtime reads it more widely, as .svc covers svc in curl.
//   - "address-unsupported": it cannot name the address, or the block's addresses, without covering others.
//   - "target-unsupported": it cannot be told to reach a target directly, and nothing more.
//   - "entry-partial": it follows the entry for only some spellings of a URL.
//   - "over-budget": the block has more addresses than [Options.Budget] has left.
//   - "list-too-long": the entry does not fit in Linux's 128 KiB for a variable.
//   - "api-server-name": the API server is a name, and listing it covers its subdomains too.
//   - "https-proxy-unset": the runtime sends https through the http proxy, where the rules go direct.
//   - "http-proxy-unset": the runtime sends http through the SOCKS proxy, where the rules go direct.
//   - "login-unsupported": the runtime cannot be given the proxy's login.
//   - "entry-dropped": with [Options.Shared], the runtime would misread the entry or ALL_PROXY, so no program gets it.
//   - "java-8-partial": the entry does not fit in [Options.JavaBytes], so Java 8 and embedded JVMs miss it.
//   - "socks-partial": some of the runtime's clients ignore a SOCKS proxy.
//
// Only package operand reports these:
//
//   - "trusted-ca-unsupported": the runtime cannot be told to trust the mounted CAs.
//   - "variable-overridden": a container has a variable of its own, with a value that the settings do not give.
//   - "proxy-unsupported": Java cannot use the rules' kind of proxy, and is given none.
//   - "java-route-withheld": Java is given no proxy, since its container has proxy variables of its own.
//   - "java-options-moved": a container may take JAVA_TOOL_OPTIONS from another object, so Java's
//     settings are in JDK_JAVA_OPTIONS, which Java 8 ignores.
type OmissionCode string

// The codes that a program which writes another's environment has to handle.
const (
	OmissionListTooLong   OmissionCode = "list-too-long"
	OmissionAPIServerName OmissionCode = "api-server-name"
	OmissionEntryWidened  OmissionCode = "entry-widened"
	OmissionEntryDropped  OmissionCode = "entry-dropped"
	OmissionTrustedCA     OmissionCode = "trusted-ca-unsupported"
)
