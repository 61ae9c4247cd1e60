package inject

// These names are stored in clusters, so they stay.
const (
	// RecordAnnotation lists what was injected into a pod.
	RecordAnnotation = "wayout.dev/injected"

	// RevisionAnnotation changes with the settings that were injected into a pod.
	RevisionAnnotation = "wayout.dev/revision"

	// RevisionKey and CAKey are where a companion Secret has the key of the
	// revision's HMAC, and the extra CAs.
	RevisionKey = "hmac-key"
	CAKey       = "ca-bundle.crt"
	wgetKey     = "wgetrc"

	// UnusedKey is in some stored companions, and no pod refers to it. A writer
	// that patches single keys must remove it.
	UnusedKey = "rendering"
)
