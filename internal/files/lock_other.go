//go:build !(darwin || dragonfly || freebsd || linux || netbsd || openbsd || windows)

package files

// tryLock has no lock to take on this system.
func tryLock(string) (unlock func(), err error) { return func() {}, nil }
