package diagnosis

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/wayout/wayout/cmd/internal/cli"
	"github.com/wayout/wayout/internal/redact"
)

// NoFault is the closing line of a report in which all is well.
const NoFault = "No fault found."

// A Printer prints a report on standard output: check by check, or as JSON at the end.
type Printer struct{ JSON bool }

// paint gives text the colour of a status, if the output may have colour.
func paint(status Status, text string) string {
	if !term.IsTerminal(int(os.Stdout.Fd())) || os.Getenv("NO_COLOR") != "" || os.Getenv("TERM") == "dumb" {
		return text
	}
	code := map[Status]string{OK: "32", Failed: "31", Disabled: "33", Skipped: "33"}[status]
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

func detail(name, value string) { cli.PrintLine("%11s%s: %s", "", name, value) }

// Result prints one check, with its details below it.
func (p Printer) Result(r Result) {
	if p.JSON {
		return
	}
	fmt.Printf("%s %s: %s\n", paint(r.Status, fmt.Sprintf("%-8s", r.Status)), redact.Escape(r.Name), redact.Escape(r.Summary))
	var steps []string
	for _, step := range r.Steps {
		steps = append(steps, fmt.Sprintf("%s %.0f ms", step.Stage, step.Milliseconds))
	}
	if len(steps) > 0 {
		detail("steps", strings.Join(steps, ", "))
	}
	for _, fact := range r.Facts {
		detail(fact.Name, fact.Value)
	}
	if r.Fix != "" {
		detail("fix", r.Fix)
	}
}

// Finish prints the warnings and the closing lines: the first cause, else the first
// warning, else closing, which may be empty. They name what was not checked, and then
// never say [NoFault]. If a check failed, it returns exit code 1.
func (p Printer) Finish(report Report, closing string) error {
	if !p.JSON {
		printVerdict(report, closing)
	} else if err := cli.PrintJSON(report); err != nil {
		return err
	}
	if !report.OK {
		return cli.ExitCode(1)
	}
	return nil
}

func printVerdict(report Report, closing string) {
	for _, w := range report.Warnings {
		fmt.Printf("%s %s: %s\n", paint(Skipped, "warning "), w.Code, redact.Escape(w.Summary))
		detail("clients", strings.Join(w.Clients, ", "))
		detail("fix", w.Fix)
	}
	verdict := func(heading, text, fix string) {
		fmt.Printf("\n%s %s\n", heading, redact.Escape(text))
		if fix != "" {
			cli.PrintLine("Fix: %s", fix)
		}
	}
	var notChecked string
	if len(report.NotChecked) > 0 {
		notChecked = "Not checked: " + redact.Escape(strings.Join(report.NotChecked, ", ")) + "."
		if closing == NoFault {
			closing = "No check failed."
		}
	}
	switch first := report.FirstCause; {
	case first != nil:
		verdict(paint(Failed, "First cause:"), fmt.Sprintf("%s (%s): %s", first.Name, first.Cause, first.Summary), first.Fix)
	case len(report.Warnings) > 0:
		verdict(paint(Skipped, "No check failed, but other clients will:"), report.Warnings[0].Summary, report.Warnings[0].Fix)
	case closing == NoFault:
		fmt.Printf("\n%s\n", paint(OK, closing))
	case closing != "":
		fmt.Printf("\n%s\n", strings.TrimSpace(closing+" "+notChecked))
		return
	}
	if notChecked != "" {
		fmt.Println(notChecked)
	}
}
