package proxy

import (
	"fmt"

	"github.com/wayout/wayout/internal/redact"
)

// A Finding is something doubtful in the settings, with its fix. It holds no
// password. The wording of Problem and Fix may change between releases.
type Finding struct {
	Variable string `json:"variable"`        // such as "NO_PROXY"
	Entry    string `json:"entry,omitempty"` // the list entry at fault, if it is one
	Problem  string `json:"problem"`
	Fix      string `json:"fix"`
}

// String returns the finding as one sentence.
func (f Finding) String() string {
	subject := f.Variable
	if f.Entry != "" {
		subject = fmt.Sprintf("%s entry %q", f.Variable, redact.Line(f.Entry, 200))
	}
	return fmt.Sprintf("%s %s; %s", subject, f.Problem, f.Fix)
}
