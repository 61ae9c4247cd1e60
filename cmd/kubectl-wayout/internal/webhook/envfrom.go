package webhook

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/wayout/wayout/internal/inject"
)

const (
	// maxSources bounds the requests that one review can cause.
	maxSources = 256

	// configMapReads is how many are read at once. One can take 10 MB to decode.
	configMapReads = 4
)

// envFromSources counts the different objects that a pod's envFrom names.
func envFromSources(pod *corev1.PodSpec) int {
	sources := map[inject.Source]bool{}
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, from := range c.EnvFrom {
			sources[inject.SourceOf(from)] = true
		}
	}
	return len(sources)
}

// readKeys is an [inject.KeyReader]. It asks for no Secret, which the webhook's role does not allow.
func (w *Webhook) readKeys(ctx context.Context, namespace string, source inject.Source) ([]string, bool) {
	if source.Kind != inject.ConfigMap || w.reading.Acquire(ctx, 1) != nil {
		return nil, false
	}
	defer w.reading.Release(1)
	keys, err := w.store.configMapKeys(ctx, namespace, source.Name)
	if err != nil && !apierrors.IsNotFound(err) {
		w.log.Warn("a ConfigMap of envFrom could not be read",
			"namespace", namespace, "name", safeLine(source.Name, maxMessage), "error", message(err))
	}
	// A pod starts without an optional ConfigMap. It waits for a required one,
	// which may then have any key.
	return keys, err == nil || source.Optional && apierrors.IsNotFound(err)
}
