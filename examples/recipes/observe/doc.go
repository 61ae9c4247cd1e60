// Package observe turns a transport's events into Prometheus metrics and
// OpenTelemetry spans. Copy labels.go with metrics.go, spans.go or both,
// and set the hooks. In an operator they go in kube.EgressOptions, as Client.Transport,
// and then cover the Kubernetes clients too.
//
//	transport.Options{Observe: RecordMetrics, ObserveContext: RecordSpan}
//
// The metrics are the counter wayout_requests_total, with the labels route, reason, stage
// and status, and the histogram wayout_request_duration_seconds, by route. A
// controller-runtime manager serves them. This gives the failures through the proxy:
//
//	sum by (stage) (rate(wayout_requests_total{route="proxy", stage!="none"}[5m]))
//
// Each span is named wayout, and has the four labels as attributes. The recipe sends no
// traceparent header and records no URL. For those, put a tracing round tripper around
// the transport; its span then becomes the parent.
//
// Every label's value comes from a fixed list, so the series do not grow with the traffic.
// For hosts and errors, set the transport's Logger, which gets each event at debug level.
// [transport.Event] says what an event covers.
//
// It is a module of its own so that it can have the example operator's versions,
// and share its build of client-go. The SDKs in recipes would raise some of them.
package observe
