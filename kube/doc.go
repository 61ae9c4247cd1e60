// Package kube makes client-go follow a [proxy.Router], and the router follow
// the cluster.
//
// [NewEgress] is an operator's one call. It gives a config for Kubernetes
// clients and an HTTP client for clouds, and keeps both on the cluster's own
// settings. [Requeue] tells a controller when those change.
// docs/guide/operator.md walks through both.
//
// Its parts also work alone. Every client made from the result of [Configure],
// for REST, watches, exec, attach or port-forward, takes the router's route and
// fails with a [transport.Error]. A [Watcher] keeps the router current, and
// [SecretSource] reads cloud credentials from the API.
package kube
