package webhook

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/wayout/wayout/internal/inject"
)

// keyReader returns the reader of one pod's envFrom. It asks for each ConfigMap
// once, and for no Secret, which the webhook's role does not allow.
func (w *Webhook) keyReader(ctx context.Context, namespace string) inject.KeyReader {
	type answer struct {
		keys []string
		err  error
	}
	answers := map[string]answer{}
	return func(source inject.Source) ([]string, bool) {
		if source.Kind != inject.ConfigMap {
			return nil, false
		}
		a, asked := answers[source.Name]
		if !asked {
			a.keys, a.err = w.store.configMapKeys(ctx, namespace, source.Name)
			answers[source.Name] = a
			if a.err != nil && !apierrors.IsNotFound(a.err) {
				w.log.Warn("a ConfigMap of envFrom could not be read", "namespace", namespace, "name", source.Name, "error", message(a.err))
			}
		}
		// A pod starts without an optional ConfigMap. It waits for a required one,
		// which may then have any key.
		return a.keys, a.err == nil || source.Optional && apierrors.IsNotFound(a.err)
	}
}
