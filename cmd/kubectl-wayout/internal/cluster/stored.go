package cluster

// These names are on the webhook's Secrets, so they stay.
const (
	// ManagedByLabel is WebhookName on the Secrets that the webhook made.
	ManagedByLabel = "app.kubernetes.io/managed-by"

	// LoginChangedAnnotation is when the webhook last replaced the login in a Secret, in
	// RFC 3339. A container that took it as a variable before then still has the old one.
	LoginChangedAnnotation = "wayout.dev/login-changed"
)
