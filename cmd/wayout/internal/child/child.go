// Package child runs a command in place of this process: with its streams,
// terminal and signals, and for its exit status.
//
// Its functions take over process-wide state, so a program calls one of them
// once, and then exits with the status that it returns. An error means that the
// command never ran; the status is then 127 or 126, as in a shell, or 1 if its
// files could not be created.
package child

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// Files are temporary files that a command needs while it runs.
type Files interface {
	Create() error
	Remove() // It also follows a Create that failed.
}

// statusNoFiles is the exit status when a command's files cannot be created.
const statusNoFiles = 1

// These are a shell's exit statuses for a command that never ran.
const (
	statusCannotRun = 126
	statusNotFound  = 127
)

// lookPath looks for a command as a shell does.
func lookPath(name string) (string, error) {
	path, err := exec.LookPath(name)
	// Unix searches a relative directory only if PATH lists it, so it was asked
	// for. Windows searches the current directory unasked.
	if errors.Is(err, exec.ErrDot) && runtime.GOOS != "windows" {
		return path, nil
	}
	if errors.Is(err, exec.ErrNotFound) {
		// LookPath passes over a file that lacks only its x bit.
		for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
			if info, err := os.Stat(filepath.Join(dir, name)); err == nil && info.Mode().IsRegular() {
				return "", fs.ErrPermission
			}
		}
	}
	return path, err
}

// notStarted returns the exit status and the error for a command that could not start.
func notStarted(name string, err error) (int, error) {
	status := statusCannotRun
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		status = statusNotFound
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err) // each wrapper repeats the name
	}
	return status, fmt.Errorf("cannot run %q: %w", name, err)
}
