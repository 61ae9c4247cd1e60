package main

import (
	"context"
	"net/http"

	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/proxy"
)

// A route is one ShareDriver's way to its cloud. The operator and the driver take the
// same one, or else the operator's check would say nothing about the driver.
type route struct {
	client *http.Client // for the operator
	rules  *proxy.Rules // for the driver; a new pointer means new settings
}

// routeFor returns the cluster's route, with what the ShareDriver's own Secret changes.
// A missing or broken Secret is an error, so that traffic never goes another way by accident.
func (r *reconciler) routeFor(ctx context.Context, shares *ShareDriver) (route, error) {
	var secrets []map[string][]byte
	if name := shares.Spec.ProxySecret; name != "" {
		var secret corev1.Secret
		if err := r.client.Get(ctx, shares.key(name), &secret); err != nil {
			return route{}, err
		}
		secrets = append(secrets, secret.Data)
	}
	// wayout: call these on each reconcile. Equal settings share connections, and there is nothing to close.
	client, err := r.egress.HTTPClientFor(secrets...)
	if err != nil {
		return route{}, err
	}
	rules, err := r.egress.RulesFor(secrets...)
	return route{client, rules}, err
}
