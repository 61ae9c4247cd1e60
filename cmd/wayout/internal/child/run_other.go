//go:build !unix

package child

import (
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// Replace is [Supervise], since only Unix can replace a process.
func Replace(argv, environ []string) (int, error) { return Supervise(argv, environ, nil) }

// Supervise runs a command to its end. files, unless nil, exist while it runs.
func Supervise(argv, environ []string, files Files) (int, error) {
	path, err := lookPath(argv[0])
	if err != nil {
		return notStarted(argv[0], err)
	}
	// The console tells the child too, which decides whether to end.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)
	if files != nil {
		defer files.Remove()
		if err := files.Create(); err != nil {
			return statusNoFiles, err
		}
	}
	cmd := &exec.Cmd{Path: path, Args: argv, Env: environ, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	if err := cmd.Run(); cmd.ProcessState == nil {
		return notStarted(argv[0], err)
	}
	return cmd.ProcessState.ExitCode(), nil
}
