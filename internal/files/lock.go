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

// lock keeps other goroutines and processes from updating a file in dir until
// unlock is called. The lock ends with the process, and leaves nothing behind.
func lock(dir string) (unlock func(), err error) {
	for start := time.Now(); time.Since(start) < lockTime; time.Sleep(2 * time.Millisecond) {
		unlock, err = tryLock(dir)
		if !errors.Is(err, errLocked) {
			return unlock, err
		}
	}
	return nil, fmt.Errorf("waited %v for the directory %s: %w", lockTime, dir, errLocked)
}
