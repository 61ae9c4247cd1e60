//go:build !(darwin || dragonfly || freebsd || linux || netbsd || openbsd)

package loginflags

import "os"

// Here no history is kept open. On Windows, that would keep the folder from being deleted.
const canLockOpen = false

func lockOpen(*os.File) bool { return false }

func unlockOpen(*os.File) {}
