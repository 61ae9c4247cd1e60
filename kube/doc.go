// Package kube makes client-go follow a [proxy.Router], and the router follow
// the cluster.
//
// [Configure] is the one call: every client made from its result, for REST,
// watches, exec, attach or port-forward, takes the router's route and fails
// with a [transport.Error]. A [Watcher] keeps the router current from the
// cluster's own settings, and [SecretSource] reads cloud credentials from the API.
package kube
