package transport

import (
	"crypto/x509"
	"sync"
	"time"
)

type stopwatchKey struct{}

// A stopwatch adds up the time spent in each stage.
type stopwatch struct {
	mu    sync.Mutex
	stage Stage
	since time.Time
	spent map[Stage]time.Duration
	chain []*x509.Certificate
}

func (w *stopwatch) enter(next Stage) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.spent[w.stage] += time.Since(w.since)
	w.stage, w.since = next, time.Now()
}

func (w *stopwatch) stop(failed Stage) (steps []Step, chain []*x509.Certificate) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// The proxy's verdict on credentials comes with its answer to CONNECT, so
	// the last stretch counts towards whichever stage failed.
	if failed != "" {
		w.stage = failed
	}
	w.spent[w.stage] += time.Since(w.since)
	for _, stage := range []Stage{StageRoute, StageResolve, StageDial, StageProxyTLS, StageProxyAuth, StageConnect, StageTargetTLS, StageRequest} {
		if spent, ok := w.spent[stage]; ok {
			steps = append(steps, Step{stage, spent, stage == failed})
		}
		if stage == failed {
			break
		}
	}
	return steps, w.chain
}
