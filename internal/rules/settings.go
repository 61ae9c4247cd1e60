package rules

// Settings are what [Compile] reads. proxy.Config describes each field.
type Settings struct {
	HTTPProxy, HTTPSProxy, AllProxy, NoProxy string
	TrustedCA                                []byte
	APIServer                                string
	CGI, Strict                              bool
	Source                                   string
	Origin                                   *Origin // nil unless they come from an environment
}

// An Origin records which variables the settings came from, so that messages
// can name them, and what was doubtful about them.
type Origin struct {
	HTTPVar, HTTPSVar, AllVar, ListVar string
	Findings                           []Finding

	// Declared says that the environment has HTTP_PROXY, HTTPS_PROXY or
	// NO_PROXY, in either case, even with no value.
	Declared bool

	// OLM says that the Operator Lifecycle Manager made the environment, and so
	// would have put the cluster's proxy in it.
	OLM bool

	// ResourceLogin says that a resource chose another proxy than the program's, or
	// another login, so that the program's credentials must not be added.
	ResourceLogin bool
}

// DefaultOrigin names the settings that were filled in by hand.
func DefaultOrigin() Origin {
	return Origin{HTTPVar: "HTTP_PROXY", HTTPSVar: "HTTPS_PROXY", AllVar: "ALL_PROXY", ListVar: "NO_PROXY"}
}

// AddFinding records something doubtful about a variable.
func (o *Origin) AddFinding(code, variable, problem, fix string) {
	o.Findings = append(o.Findings, Finding{Code: code, Variable: variable, Problem: problem, Fix: fix})
}

// A Finding is something doubtful in the settings, with its fix.
type Finding struct {
	Code     string // one of the values that proxy.FindingCode lists
	Variable string // left empty by [Parse]
	Entry    string // as typed, less any password; empty unless one entry is at fault
	Problem  string
	Fix      string
}
