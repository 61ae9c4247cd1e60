// Package observe turns a transport's events into Prometheus metrics and
// OpenTelemetry spans. Copy labels.go with metrics.go, spans.go or both.
//
// It is a module of its own so that it can have the example operator's versions,
// and share its build of client-go. The SDKs in recipes would raise some of them.
package observe
