package relay

import (
	"context"
	"sync"
	"time"
)

// A watch has a context that ends once a client has left. That is asked after a while,
// and then ever more rarely, so that a request which is answered soon costs only a timer.
// It can serve one request after another, for as long as its context lasts.
type watch struct {
	ctx    context.Context
	cancel context.CancelFunc

	mu      sync.Mutex
	hasLeft func() bool // nil between requests
	pause   time.Duration
	timer   *time.Timer
}

func newWatch(ctx context.Context) *watch {
	w := new(watch)
	w.ctx, w.cancel = context.WithCancel(ctx)
	return w
}

func (w *watch) start(hasLeft func() bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.hasLeft, w.pause = hasLeft, 50*time.Millisecond
	if w.timer == nil {
		w.timer = time.AfterFunc(w.pause, w.look)
	} else {
		w.timer.Reset(w.pause)
	}
}

func (w *watch) look() {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.hasLeft == nil || w.ctx.Err() != nil:
	case w.hasLeft():
		w.cancel()
	default:
		w.pause = min(2*w.pause, time.Second)
		w.timer.Reset(w.pause)
	}
}

// stop stops asking, and leaves the context as it is.
func (w *watch) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.hasLeft = nil
	w.timer.Stop()
}

// untilLeft returns a context that ends once hasLeft says so.
func untilLeft(ctx context.Context, hasLeft func() bool) (context.Context, context.CancelFunc) {
	w := newWatch(ctx)
	w.start(hasLeft)
	return w.ctx, func() {
		w.stop()
		w.cancel()
	}
}
