//go:build soak

package relay

import "testing"

func TestSoakMemoryStaysFlatOverAGibibyte(t *testing.T) { expectFlatMemory(t, 1<<30) }
