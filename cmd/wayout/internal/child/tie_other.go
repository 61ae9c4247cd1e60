//go:build unix && !linux

package child

import "syscall"

// tiedToParent asks for nothing, since the parent-death signal is not portable.
func tiedToParent() *syscall.SysProcAttr { return nil }
