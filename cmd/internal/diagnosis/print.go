package diagnosis

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/wayout/wayout/cmd/internal/cli"
	"github.com/wayout/wayout/internal/redact"
)

// A Palette is true if the output may have colour.
type Palette bool

// StdoutPalette returns the palette that suits standard output.
func StdoutPalette() Palette {
	return Palette(term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb")
}

// paint gives text the colour of a status.
func (p Palette) paint(status Status, text string) string {
	if !p {
		return text
	}
	code := map[Status]string{OK: "32", Failed: "31", Disabled: "33", Skipped: "33"}[status]
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

// PrintResult prints one check, with its details below it.
func (p Palette) PrintResult(r Result) {
	fmt.Printf("%s %s: %s\n", p.paint(r.Status, fmt.Sprintf("%-8s", r.Status)), redact.Escape(r.Name), redact.Escape(r.Summary))
	detail := func(name, value string) { cli.PrintLine("%11s%s: %s", "", name, value) }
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

// PrintWarnings prints each warning, with its clients and its fix.
func (p Palette) PrintWarnings(warnings []Warning) {
	for _, w := range warnings {
		fmt.Printf("%s %s: %s\n", p.paint(Skipped, "warning "), w.Code, redact.Escape(w.Summary))
		cli.PrintLine("%11sclients: %s", "", strings.Join(w.Clients, ", "))
		cli.PrintLine("%11sfix: %s", "", w.Fix)
	}
}

// PrintVerdict prints the closing lines: the first cause, the first warning, or
// that there is neither.
func (p Palette) PrintVerdict(report Report) {
	switch first := report.FirstCause; {
	case first != nil:
		fmt.Printf("\n%s %s (%s): %s\n", p.paint(Failed, "First cause:"), redact.Escape(first.Name), first.Cause, redact.Escape(first.Summary))
		if first.Fix != "" {
			cli.PrintLine("Fix: %s", first.Fix)
		}
	case len(report.Warnings) > 0:
		w := report.Warnings[0]
		fmt.Printf("\n%s %s\n", p.paint(Skipped, "No check failed, but other clients will:"), redact.Escape(w.Summary))
		cli.PrintLine("Fix: %s", w.Fix)
	case !slices.ContainsFunc(report.Checks[1:], func(r Result) bool { return r.Status != Skipped }):
		fmt.Println("\nOnly the settings were checked. Give a URL, or --cloud-config-file-path.")
	default:
		fmt.Printf("\n%s\n", p.paint(OK, "No fault found."))
	}
}
