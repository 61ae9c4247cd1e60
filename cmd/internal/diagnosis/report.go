// Package diagnosis holds the report that "wayout doctor" and "kubectl wayout
// doctor" both give, and prints it. The JSON field names are a promise:
// docs/doctor.md lists them.
package diagnosis

import "github.com/wayout/wayout/credentials/verify"

// A Status is how a check ended.
type Status string

// The statuses. Only Failed fails the command.
const (
	OK       Status = "ok"
	Failed   Status = "failed"
	Disabled Status = "disabled" // the cloud does not offer the service
	Skipped  Status = "skipped"
)

// A Result is one finished check.
type Result struct {
	Name         string        `json:"name"`
	Status       Status        `json:"status"`
	Cause        verify.Kind   `json:"cause,omitempty"`
	Code         string        `json:"code,omitempty"`
	Summary      string        `json:"summary"`
	Fix          string        `json:"fix,omitempty"`
	Facts        []verify.Fact `json:"facts,omitempty"`
	Steps        []Step        `json:"steps,omitempty"`
	Milliseconds int64         `json:"milliseconds"`

	Warnings []Warning `json:"-"` // the report gathers them
}

// A Step is a stage of a probe.
type Step struct {
	Stage        string  `json:"stage"`
	Milliseconds float64 `json:"milliseconds"`
	Failed       bool    `json:"failed,omitempty"`
}

// A Report is every result, in a fixed order.
type Report struct {
	OK         bool      `json:"ok"`
	FirstCause *Result   `json:"firstCause,omitempty"`
	Checks     []Result  `json:"checks"`
	Warnings   []Warning `json:"warnings,omitempty"`
}

// A Warning says that other clients will fail where doctor's own does not. It
// fails no check, since the user may run none of those clients.
type Warning struct {
	Code    string   `json:"code"`
	Clients []string `json:"clients"`
	Summary string   `json:"summary"`
	Fix     string   `json:"fix"`
}
