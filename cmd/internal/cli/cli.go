// Package cli holds what wayout's two commands have in common: their exit
// codes, their version, and printing that cannot control a terminal.
package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/wayout/wayout/internal/fault"
)

// A UsageError is a mistake on the command line.
type UsageError struct{ error }

// Usagef returns a [UsageError].
func Usagef(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

// An ExitCode ends the command with no message, since it has said its piece.
type ExitCode int

func (c ExitCode) Error() string { return fmt.Sprint("exit status ", int(c)) }

// Run runs a command, prints its error, and returns the exit code: 0 if all is
// well, 1 if a check failed or the input was refused, and 2 on wrong usage.
func Run(root *cobra.Command) int {
	// Cobra's own errors, about commands, flags and arguments, come before this.
	started := false
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }
	root.SilenceErrors, root.SilenceUsage = true, true
	// Left alone, help prints an unknown topic itself, even one that is a login.
	root.InitDefaultHelpCmd()
	for _, cmd := range root.Commands() {
		if cmd.Name() == "help" {
			cmd.Args = func(_ *cobra.Command, topic []string) error {
				_, _, err := root.Find(topic)
				return err
			}
		}
	}

	cmd, err := root.ExecuteC()
	var code ExitCode
	switch {
	case err == nil, errors.As(err, &code):
		return int(code)
	case !started, errors.As(err, new(UsageError)):
		fmt.Fprintf(os.Stderr, "wayout: %s\nSee '%s --help'.\n", EscapeLines(HideTypedLogins(err.Error())), cmd.CommandPath())
		return 2
	default:
		fmt.Fprintln(os.Stderr, "wayout:", EscapeLines(HideTypedLogins(fault.Message(err))))
		return 1
	}
}
