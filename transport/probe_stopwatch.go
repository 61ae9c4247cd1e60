package transport

import (
	"crypto/tls"
	"crypto/x509"
	"sync"
	"time"
)

// A stopwatch adds up the time that a probe spends in each stage, and keeps the
// certificates that it saw. A dial may still write to it after the probe ends.
type stopwatch struct {
	mu    sync.Mutex
	stage Stage
	since time.Time
	spent map[Stage]time.Duration
	chain []*x509.Certificate
}

// enter ends the present stage and starts the next.
func (w *stopwatch) enter(next Stage) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.spent[w.stage] += time.Since(w.since)
	w.stage = next
	w.since = time.Now()
}

// handshakeDone is the trace hook that keeps the target's certificates.
func (w *stopwatch) handshakeDone(state tls.ConnectionState, _ error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.chain = state.PeerCertificates
}

// stop returns the steps up to the failed stage, which is empty after a success.
func (w *stopwatch) stop(failed Stage) (steps []Step, chain []*x509.Certificate) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// The proxy's verdict on credentials comes with its answer to CONNECT, so
	// the last stretch counts towards whichever stage failed.
	if failed != "" {
		w.stage = failed
	}
	w.spent[w.stage] += time.Since(w.since)
	order := []Stage{StageRoute, StageResolve, StageDial, StageProxyTLS, StageProxyAuth, StageConnect, StageTargetTLS, StageRequest}
	for _, stage := range order {
		if spent, ok := w.spent[stage]; ok {
			steps = append(steps, Step{stage, spent, stage == failed})
		}
		if stage == failed {
			break
		}
	}
	return steps, w.chain
}
