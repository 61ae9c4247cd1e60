package relay

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/wayout/wayout/internal/fault"
)

const (
	maxBacklog = 256 << 10              // bytes of messages that wait for a reader
	writeTime  = 250 * time.Millisecond // for which anything waits for that reader
)

// A lossyWriter passes messages on to a writer that may block for good, as a pipe
// does that nobody reads. Past maxBacklog it drops them, and later says how many.
type lossyWriter struct {
	out io.Writer

	mu      sync.Mutex
	backlog []byte
	dropped int
	drained chan struct{} // closed when the backlog has been written; nil if there is none
}

// Write waits for a writer that keeps up, so that a message comes before whatever
// the client prints about the same failure.
func (w *lossyWriter) Write(message []byte) (int, error) {
	w.mu.Lock()
	if w.dropped == 0 && len(w.backlog) < maxBacklog {
		w.backlog = append(w.backlog, message...)
	} else {
		w.dropped++
	}
	keepsUp := w.drained == nil
	if keepsUp {
		w.drained = make(chan struct{})
		go w.drain()
	}
	w.mu.Unlock()
	if keepsUp {
		w.flush()
	}
	return len(message), nil
}

// flush waits until the backlog has been written, for writeTime at most.
func (w *lossyWriter) flush() {
	w.mu.Lock()
	drained := w.drained
	w.mu.Unlock()
	if drained == nil {
		return
	}
	select {
	case <-drained:
	case <-time.After(writeTime):
	}
}

func (w *lossyWriter) drain() {
	for text := w.take(); text != nil; text = w.take() {
		_, _ = w.out.Write(text) // there is nowhere to report a failure
	}
}

// take empties the backlog. If it was empty, take returns nil and the drain is over.
func (w *lossyWriter) take() []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	text := w.backlog
	if w.dropped > 0 {
		text = fmt.Appendf(text, "%s%d more messages were dropped, because nothing was reading them\n", fault.Prefix, w.dropped)
	}
	w.backlog, w.dropped = nil, 0
	if text == nil {
		close(w.drained)
		w.drained = nil
	}
	return text
}
