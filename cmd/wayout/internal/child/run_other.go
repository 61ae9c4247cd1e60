//go:build !unix

package child

import (
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// Replace is [Supervise], since only Unix can replace a process.
func Replace(argv, environ []string) (int, error) { return Supervise(argv, environ) }

// Supervise runs a command to its end.
func Supervise(argv, environ []string) (int, error) {
	path, err := lookPath(argv[0])
	if err != nil {
		return notStarted(argv[0], err)
	}
	// The console tells the child too, which decides whether to end.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM)
	cmd := &exec.Cmd{Path: path, Args: argv, Env: environ, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	if err := cmd.Run(); cmd.ProcessState == nil {
		return notStarted(argv[0], err)
	}
	return cmd.ProcessState.ExitCode(), nil
}
