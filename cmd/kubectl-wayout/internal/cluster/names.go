// Package cluster reads what a cluster says about its proxy and its own addresses.
package cluster

// These names are stored in clusters, so they stay.
const (
	// Namespace holds the webhook, and SettingsSecret.
	Namespace = "wayout-system"

	// SettingsSecret holds the cluster's proxy settings, under the keys that
	// kube.Watcher reads. Without it, OpenShift's Proxy/cluster applies.
	SettingsSecret = "wayout-proxy"

	// CompanionSecret is where the webhook keeps, in each namespace, what must
	// not be in a pod's spec.
	CompanionSecret = "wayout-injected"

	// InjectLabel is Enabled on a namespace that opts in, and Disabled on a pod
	// that opts out.
	InjectLabel = "wayout.dev/inject"
	Enabled     = "enabled"
	Disabled    = "disabled"

	// InjectorAnnotation is WebhookName on the pods that the webhook injected.
	InjectorAnnotation = "wayout.dev/injected-by"
	WebhookName        = "wayout-webhook"
)
