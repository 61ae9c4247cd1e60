package relay

import (
	"net"
	"sync"
	"time"
)

// limits bound what the relay spends on connections that may be of no use.
type limits struct {
	unadmitted int           // connections that have had no request admitted
	request    time.Duration // for the head of a connection's first request
	halfClosed int           // tunnels whose client has nothing more to send
	silence    time.Duration // of a target whose client may have left
}

// maxDescriptors is the most that the limits reckon with, to bound memory too.
const maxDescriptors = 8192

// defaultLimits leave some descriptors free, though a tunnel takes two and the pools take theirs.
// A burst of good clients are all unadmitted for a moment, so those get the most.
func defaultLimits() limits {
	n := descriptorLimit()
	return limits{unadmitted: n / 2, request: 10 * time.Second, halfClosed: n / 8, silence: 30 * time.Second}
}

// headStart ranks a connection that has just carried data above newer ones that
// have carried none.
const headStart = 5 * time.Second

// A waitlist holds a limited number of connections. To make room, it drops the
// one that has been silent longest.
type waitlist struct {
	limit int

	mu      sync.Mutex
	waiting map[net.Conn]*waiter
}

type waiter struct {
	since time.Time
	drop  func()
}

func newWaitlist(limit int) *waitlist {
	return &waitlist{limit: max(limit, 1), waiting: map[net.Conn]*waiter{}}
}

// add puts conn on the list, with the function that ends it.
func (l *waitlist) add(conn net.Conn, drop func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waiting) >= l.limit {
		l.dropOldest()
	}
	l.waiting[conn] = &waiter{time.Now(), drop}
}

func (l *waitlist) dropOldest() {
	var oldest net.Conn
	var since time.Time
	for conn, w := range l.waiting {
		if oldest == nil || w.since.Before(since) {
			oldest, since = conn, w.since
		}
	}
	l.waiting[oldest].drop()
	delete(l.waiting, oldest)
}

// touch records that conn has carried data.
func (l *waitlist) touch(conn net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if w := l.waiting[conn]; w != nil {
		w.since = time.Now().Add(headStart)
	}
}

func (l *waitlist) remove(conn net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.waiting, conn)
}
