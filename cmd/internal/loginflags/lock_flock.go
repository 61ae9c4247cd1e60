//go:build darwin || dragonfly || freebsd || linux || netbsd || openbsd

package loginflags

import (
	"os"
	"syscall"
)

const canLockOpen = true

// lockOpen takes the lock of files.LockWithin on an open folder, if it is free.
func lockOpen(dir *os.File) bool {
	return syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil
}

func unlockOpen(dir *os.File) {
	_ = syscall.Flock(int(dir.Fd()), syscall.LOCK_UN) // Closing the folder unlocks it too.
}
