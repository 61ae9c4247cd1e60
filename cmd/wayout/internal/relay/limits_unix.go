//go:build unix

package relay

import "syscall"

// descriptorLimit returns how many descriptors the relay may count on.
func descriptorLimit() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return maxDescriptors
	}
	return int(min(limit.Cur, maxDescriptors))
}
