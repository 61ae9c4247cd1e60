package child

import "syscall"

// tiedToParent extends SIGKILL, which cannot be forwarded, to the child.
func tiedToParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
