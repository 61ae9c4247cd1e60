package webhook

import (
	"fmt"
	"io"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

var (
	outcomes = []outcome{outcomeInjected, outcomeUnchanged, outcomeSkipped, outcomeRefused, outcomeFailed, outcomeMalformed}

	// durationBounds are the histogram's upper bounds, in seconds.
	durationBounds = [...]float64{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5}
)

// A task is work that goes on between reviews. It is the label of a metric.
type task string

const (
	taskSettings    task = "settings"
	taskCertificate task = "certificate"
	taskSecrets     task = "secrets"
	taskWatches     task = "watches"
)

var tasks = []task{taskSettings, taskCertificate, taskSecrets, taskWatches}

// metrics are what the webhook counts. No label comes from a request, so the
// number of series is fixed.
type metrics struct {
	secretWrites atomic.Uint64

	mu       sync.Mutex
	reviews  map[outcome]uint64
	errors   map[task]uint64
	buckets  [len(durationBounds)]uint64 // cumulative
	duration time.Duration
}

func newMetrics() *metrics {
	return &metrics{reviews: map[outcome]uint64{}, errors: map[task]uint64{}}
}

func (m *metrics) observe(result outcome, took time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.reviews[result]++
	m.duration += took
	for i, bound := range durationBounds {
		if took.Seconds() <= bound {
			m.buckets[i]++
		}
	}
}

func (m *metrics) countError(t task) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.errors[t]++
}

// write writes the metrics in Prometheus's text format. It holds the lock, so w
// must not block. A zero expiry is left out.
func (m *metrics) write(w io.Writer, expiry time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	declare := func(name, kind, help string) string {
		name = "wayout_webhook_" + name
		fmt.Fprintf(w, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
		return name
	}

	name := declare("reviews_total", "counter", "Admission reviews, by how they ended.")
	var count uint64
	for _, result := range outcomes {
		count += m.reviews[result]
		fmt.Fprintf(w, "%s{result=%q} %d\n", name, result, m.reviews[result])
	}

	name = declare("review_duration_seconds", "histogram", "Time to decide on a review.")
	for i, bound := range durationBounds {
		fmt.Fprintf(w, "%s_bucket{le=%q} %d\n", name, strconv.FormatFloat(bound, 'g', -1, 64), m.buckets[i])
	}
	fmt.Fprintf(w, "%s_bucket{le=\"+Inf\"} %d\n", name, count)
	fmt.Fprintf(w, "%s_sum %g\n", name, m.duration.Seconds())
	fmt.Fprintf(w, "%s_count %d\n", name, count)

	name = declare("secret_writes_total", "counter", "Secrets created, changed or deleted.")
	fmt.Fprintf(w, "%s %d\n", name, m.secretWrites.Load())

	name = declare("errors_total", "counter", "Failures of the work between reviews.")
	for _, t := range tasks {
		fmt.Fprintf(w, "%s{task=%q} %d\n", name, t, m.errors[t])
	}

	if !expiry.IsZero() {
		name = declare("certificate_expiration_timestamp_seconds", "gauge", "When the serving certificate expires.")
		fmt.Fprintf(w, "%s %d\n", name, expiry.Unix())
	}
}
