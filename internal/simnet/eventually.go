package simnet

import "time"

// Eventually polls until done says so, for what real sockets give no signal
// of. It gives up after 10 seconds, which only a failing test should reach.
func Eventually(done func() bool) bool {
	for deadline := time.Now().Add(10 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}
