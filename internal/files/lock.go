package files

import (
	"errors"
	"fmt"
	"time"
)

// lockTime limits the wait for a lock, which wayout holds only to compare and rename.
const lockTime = 10 * time.Second

// errLocked is what tryLock returns while another holds the lock.
var errLocked = errors.New("another program holds its lock")

// lock is [LockWithin] for an update.
func lock(dir string) (unlock func(), err error) { return LockWithin(dir, lockTime) }

// LockWithin keeps other goroutines and processes that lock dir waiting until unlock is
// called, and itself waits for limit. The lock ends with the process, and leaves nothing behind.
func LockWithin(dir string, limit time.Duration) (unlock func(), err error) {
	for start := time.Now(); ; time.Sleep(time.Millisecond) {
		unlock, err = tryLock(dir)
		if !errors.Is(err, errLocked) {
			return unlock, err
		}
		if time.Since(start) >= limit {
			return nil, fmt.Errorf("waited %v for the directory %s: %w", limit, dir, err)
		}
	}
}
