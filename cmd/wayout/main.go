// Command wayout brings the library's decisions to programs that cannot import
// it, and merges credentials into cloud configs. See "wayout help".
//
// It exits with 0 if all is well, 1 if a check failed or the input was
// refused, and 2 on wrong usage.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wayout/wayout/internal/fault"
)

// version can be set with -ldflags "-X main.version=...".
var version string

// A usageError is a mistake on the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// An exitCode ends the command with no message, since it has said its piece.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprint("exit status ", int(c)) }

func main() {
	root := rootCommand()
	if strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe") == injectorName {
		root = injectorCommand()
	}
	// Cobra's own errors, about commands, flags and arguments, come before this.
	started := false
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }
	root.SilenceErrors, root.SilenceUsage = true, true

	cmd, err := root.ExecuteC()
	var code exitCode
	switch {
	case err == nil, errors.As(err, &code):
	case !started, errors.As(err, new(usageError)):
		fmt.Fprintf(os.Stderr, "wayout: %s\nSee '%s --help'.\n", escapeLines(err.Error()), cmd.CommandPath())
		code = 2
	default:
		fmt.Fprintln(os.Stderr, "wayout:", escapeLines(fault.Message(err)))
		code = 1
	}
	os.Exit(int(code))
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:     "wayout",
		Short:   "Get programs through a corporate proxy, and say why when that fails",
		Version: versionText(),
	}
	root.SetVersionTemplate("wayout {{.Version}}\n")
	root.AddCommand(explainCommand(), envCommand(), execCommand(), connectCommand(), doctorCommand(), mergeCommand(), &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run:   func(*cobra.Command, []string) { fmt.Println("wayout", versionText()) },
	})
	return root
}

func versionText() string {
	v := version
	if info, ok := debug.ReadBuildInfo(); ok && v == "" {
		v = info.Main.Version
	}
	return fmt.Sprintf("%s %s %s/%s", v, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
