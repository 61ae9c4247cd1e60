// Package manifests describes the objects that run the webhook in a cluster.
package manifests

import "github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"

// These names are stored in clusters, so they stay.
const (
	// Name is shared by every object of the installation: the Deployment, its
	// Service, account and roles, and the MutatingWebhookConfiguration.
	Name = cluster.WebhookName

	// These are the entries of the MutatingWebhookConfiguration. The API server
	// quotes them in errors and metrics.
	WebhookName       = "inject.wayout.dev"
	SystemWebhookName = "inject-system.wayout.dev" // for the pods that a cluster cannot start without
	KeepWebhookName   = "keep-namespace.wayout.dev"

	// CertificateSecret holds the serving certificate. The webhook makes it, in
	// cluster.Namespace.
	CertificateSecret = "wayout-webhook-tls"

	// ServiceHost is the name that an API server expects in that certificate.
	ServiceHost = Name + "." + cluster.Namespace + ".svc"
)

// The server's bounds keep it under MemoryLimit, which the manifests set, provided
// that its garbage collector aims for MemoryTarget.
const (
	MemoryLimit  = 512 << 20
	MemoryTarget = 200 << 20
)

// The server listens where the manifests expect it.
const (
	// Port serves these paths over TLS.
	Port       = 9443
	MutatePath = "/mutate"
	KeepPath   = "/keep-namespace"

	// HealthPort serves the other paths over plain HTTP.
	HealthPort  = 8080
	LivePath    = "/healthz"
	ReadyPath   = "/readyz"
	MetricsPath = "/metrics"
)
