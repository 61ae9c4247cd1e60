package observe

import (
	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/wayout/wayout/transport"
)

var (
	requests = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "wayout_requests_total",
		Help: "Requests and dials, by route, the reason for it, the stage that failed and the class of the status.",
	}, []string{"route", "reason", "stage", "status"})

	durations = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "wayout_request_duration_seconds",
		Help:    "Time until the response's headers, the open connection or the failure.",
		Buckets: []float64{0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30},
	}, []string{"route"})
)

// The manager serves this registry at /metrics.
func init() { metrics.Registry.MustRegister(requests, durations) }

// RecordMetrics is for [transport.Options.Observe]. Any number of transports can share it.
func RecordMetrics(e transport.Event) {
	l := labelsOf(e)
	requests.WithLabelValues(l.route, l.reason, l.stage, l.status).Inc()
	durations.WithLabelValues(l.route).Observe(e.Duration.Seconds())
}
