package sidecar

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"strings"
)

// LimitMemory keeps the garbage collector's goal under the container's limit, which Go does not read.
// It returns how many connections fit, or 0 for any number. Pipes, sockets and the volumes count too.
func LimitMemory() (maxClients int) {
	const (
		reserved  = 16 << 20
		perClient = 40 << 10 // a tunnel takes that while it carries data, and far less asleep
		unlimited = 1 << 40
	)
	for _, path := range []string{"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"} {
		text, _ := os.ReadFile(path) // A system has one of them at most.
		limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
		if err != nil || limit >= unlimited {
			continue
		}
		if os.Getenv("GOMEMLIMIT") == "" {
			debug.SetMemoryLimit(limit / 4 * 3)
		}
		return int(max(limit-reserved, limit/4) / perClient)
	}
	return 0
}

// A trimmer gives memory back to the system after a spell of work. Left alone,
// Go keeps megabytes for minutes, and each pod of a node has a relay.
type trimmer struct {
	allocated uint64 // bytes, by the last call
	trimmedAt uint64 // the same, by the last trim
	clients   int    // the most since the last trim
}

// trimIfQuiet is to be called at intervals, with the number of open connections.
func (t *trimmer) trimIfQuiet(clients int) {
	const (
		quiet       = 64 << 10 // bytes allocated in an interval
		worthwhile  = 1 << 20  // bytes allocated since the last trim
		connections = 16       // that have ended, which frees memory and allocates little
	)
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	before := t.allocated
	t.allocated, t.clients = sample[0].Value.Uint64(), max(t.clients, clients)
	if before > 0 && t.allocated-before > quiet || t.allocated-t.trimmedAt < worthwhile && t.clients-clients < connections {
		return
	}
	runtime.GC() // Pooled buffers outlast one collection.
	debug.FreeOSMemory()
	t.trimmedAt, t.clients = t.allocated, clients
}
