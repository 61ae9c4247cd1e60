package files

import (
	"errors"
	"time"
)

// LockWithin keeps other goroutines and processes that lock dir waiting until unlock
// is called, or this process ends. It is for a caller that can do without after limit.
func LockWithin(dir string, limit time.Duration) (unlock func(), err error) {
	for start := time.Now(); ; time.Sleep(time.Millisecond) {
		unlock, err = tryLock(dir)
		if !errors.Is(err, errLocked) || time.Since(start) >= limit {
			return unlock, err
		}
	}
}
