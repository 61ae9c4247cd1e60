//go:build unix

package child

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// inheritedDescriptors lists the file descriptors above standard error that a
// child will get. Go marks all of its own close-on-exec.
func inheritedDescriptors() (fds []int) {
	entries, _ := os.ReadDir("/dev/fd") // without it, they stay open until the child ends
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > 2 && err == nil && flags&unix.FD_CLOEXEC == 0 {
			fds = append(fds, fd)
		}
	}
	return fds
}

// closeInherited closes fds and our standard input and output, so that the far
// end of a pipe notices when the child closes it.
func closeInherited(fds []int) {
	for _, fd := range fds {
		unix.Close(fd)
	}
	if null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0); err == nil {
		_ = unix.Dup2(null, 0)
		_ = unix.Dup2(null, 1)
		unix.Close(null)
	}
}
