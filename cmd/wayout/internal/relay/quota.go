package relay

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/wayout/wayout/internal/fault"
)

// A service logs this many lines of each kind in a period.
const (
	quotaLines  = 100
	quotaPeriod = time.Minute
)

// A quotaWriter keeps a flood of messages from filling a disk. It passes on the
// first of each period, and at its end says how many more there were.
type quotaWriter struct {
	out  io.Writer
	what string // the messages are about, in the plural

	mu     sync.Mutex
	count  int
	period *time.Timer // nil until a message starts one
}

func (w *quotaWriter) Write(message []byte) (int, error) {
	w.mu.Lock()
	if w.period == nil {
		w.period = time.AfterFunc(quotaPeriod, w.endPeriod)
	}
	w.count++
	over := w.count > quotaLines
	w.mu.Unlock()
	if over {
		return len(message), nil
	}
	return w.out.Write(message)
}

func (w *quotaWriter) endPeriod() {
	w.mu.Lock()
	if w.period != nil {
		w.period.Stop()
	}
	dropped := w.count - quotaLines
	w.count, w.period = 0, nil
	w.mu.Unlock()
	if dropped > 0 {
		fmt.Fprintf(w.out, "%s%d more %s in the last minute were not logged\n", fault.Prefix, dropped, w.what)
	}
}
