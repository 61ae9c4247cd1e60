// Package kube makes client-go follow a [proxy.Router].
//
// [Configure] is the one call: every client made from its result, for REST,
// watches, exec, attach or port-forward, takes the router's route and fails
// with a [transport.Error].
package kube
