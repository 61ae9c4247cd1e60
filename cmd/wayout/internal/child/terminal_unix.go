//go:build unix

package child

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// terminalSent reports whether the terminal has probably sent s to the child
// too, so that passing it on would deliver it twice. This is a guess, since Go
// does not reveal a signal's sender.
func terminalSent(s os.Signal, pid int) bool {
	switch s {
	case syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTSTP, syscall.SIGWINCH:
		ours, _ := unix.Getpgid(0)
		theirs, _ := unix.Getpgid(pid)
		return ours == theirs && inForeground(pid)
	}
	return false
}

// inForeground reports whether a process is in the foreground of this process's
// terminal, which need not be any of the standard streams.
func inForeground(pid int) bool {
	tty, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(tty)
	foreground, err := unix.IoctlGetInt(tty, unix.TIOCGPGRP)
	group, _ := unix.Getpgid(pid)
	// The kernel fills 32 bits, which are the upper half on a big-endian machine.
	return err == nil && (foreground == group || int64(foreground) == int64(group)<<32)
}
