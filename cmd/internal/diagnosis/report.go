// Package diagnosis holds what "wayout doctor" and "kubectl wayout doctor" share:
// the report, its printing, the hiding of secrets, and the judging of a probe and of
// a kubeconfig's API server. The JSON field names are a promise: "wayout doctor --help" lists them.
//
// A new check goes in cmd/wayout/internal/doctor, which the plugin runs in pods too.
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

// SettingsFix is the fix for proxy variables that do not compile.
const SettingsFix = "correct the variable; nothing is contacted until then"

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

	Warnings   []Warning `json:"-"` // the report gathers them
	NotChecked []string  `json:"-"` // the parts that the check left out; the report gathers them too
}

// Pass returns the result of a check that found no fault.
func Pass(summary string) Result { return Result{Status: OK, Summary: summary} }

// Skip returns the result of a check that was not made. fix may be empty.
func Skip(summary, fix string) Result { return Result{Status: Skipped, Summary: summary, Fix: fix} }

// Fail returns the result of a check that found a fault. code and fix may be empty.
func Fail(cause verify.Kind, code, summary, fix string) Result {
	return Result{Status: Failed, Cause: cause, Code: code, Summary: summary, Fix: fix}
}

// AddFact adds a detail, which is printed below the summary.
func (r *Result) AddFact(name, value string) {
	r.Facts = append(r.Facts, verify.Fact{Name: name, Value: value})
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
	NotChecked []string  `json:"notChecked,omitempty"` // what OK does not speak for
}

// Conclude adds the skipped checks, and the parts that others left out, to NotChecked, and sets OK.
func (report *Report) Conclude() {
	for _, r := range report.Checks {
		if r.Status == Skipped {
			report.NotChecked = append(report.NotChecked, r.Name)
		}
		for _, part := range r.NotChecked {
			report.NotChecked = append(report.NotChecked, part+" ("+r.Name+")")
		}
	}
	report.OK = report.FirstCause == nil
}

// A Warning says that other clients will fail where doctor's own does not. It
// fails no check, since the user may run none of those clients.
type Warning struct {
	Code    string   `json:"code"`
	Clients []string `json:"clients"`
	Summary string   `json:"summary"`
	Fix     string   `json:"fix"`
}
