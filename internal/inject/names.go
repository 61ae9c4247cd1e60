package inject

import "github.com/wayout/wayout/internal/sidecar"

// These names are stored in clusters, so they stay. Package sidecar has the relay's.
const (
	// RecordAnnotation lists what was injected into a pod.
	RecordAnnotation = "wayout.dev/injected"

	// RevisionAnnotation changes with the settings that a pod reads as it starts.
	RevisionAnnotation = "wayout.dev/revision"

	// SkipAnnotation names the containers of a pod that opt out, with commas between.
	SkipAnnotation = "wayout.dev/skip-containers"

	// RelayLabel is RelayDisabled on a pod, or a namespace, that takes variables alone.
	RelayLabel    = "wayout.dev/relay"
	RelayDisabled = "disabled"

	// AsidePrefix starts the name under which a container's own variable is kept,
	// while an injected one stands in for it.
	AsidePrefix = "WAYOUT_OWN_"

	// RevisionKey and CAKey are where a companion Secret has the key of the
	// revision's HMAC, and the extra CAs.
	RevisionKey = "hmac-key"
	CAKey       = sidecar.CAKey
	wgetKey     = sidecar.WgetFile

	// UnusedKey is in some stored companions, and no pod refers to it. A writer
	// that patches single keys must remove it.
	UnusedKey = "rendering"
)
