// Package cluster reads and follows a cluster's proxy settings and its own
// networks, for operators and for the kubectl plugin alike.
//
// [Read] reads the settings once, and a [Follower] reads them again whenever an
// object that they came from changes. [Addresses] lists the networks alone.
//
// A new place for settings is a [Source], in settings_sources.go. A new place for
// networks is a row in network_sources.go. Either is then watched with no more code.
//
// Operators link this package, so it must not import k8s.io/api.
package cluster
