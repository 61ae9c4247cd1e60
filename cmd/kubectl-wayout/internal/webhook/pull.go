package webhook

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	"github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/proxy/dialect"
)

// readPullSecrets tries until it has those of this replica's pod, which never change, or ctx ends.
// The pod has its service account's too.
func (w *Webhook) readPullSecrets(ctx context.Context, podName string) {
	_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) { // only ctx can fail it
		listCtx, cancel := context.WithTimeout(ctx, reviewTimeout)
		defer cancel()
		var names cluster.PullSecrets
		err := w.store.eachPod(listCtx, cluster.Namespace, func(pod *corev1.Pod) {
			if pod.Name == podName {
				names = cluster.PullSecretsOf(&pod.Spec, w.snapshots.relayImage)
			}
		})
		if err == nil {
			w.pullSecrets.Store(&names)
		} else if ctx.Err() == nil {
			w.reporter(taskSettings)(fmt.Errorf("reading this replica's pod: %w", err))
		}
		return err == nil, nil
	})
}

// missingPullSecret returns the name of one, if that is all that keeps the relay from the pod.
func (a admission) missingPullSecret(current *snapshot) string {
	names, labels := a.pullSecrets.Load(), a.namespace.GetLabels()
	if names == nil || !names.LackedBy(&a.pod.Spec, labels) ||
		labels[inject.RelayLabel] == inject.RelayDisabled || !a.pod.GetsRelay(current.plan) {
		return ""
	}
	return (*names)[0]
}

func pullOmission(name string) inject.Omission {
	return inject.Omission{Omission: dialect.Omission{
		Code: "pull-secret-missing", Entry: name,
		Why: "the pod gets variables alone, as it may be unable to pull the relay's image; give it this pull secret, " +
			"or label its namespace " + inject.RelayLabel + "=" + cluster.RelayEnabled,
	}}
}
