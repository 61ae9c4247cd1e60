package operand

import (
	"context"
	"encoding/base64"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/proxy"
)

// Inject is the function [Inject], and also reads and applies the companion Secret,
// whose Outcome it returns. companion gives that Secret's namespace and name, and any
// labels, annotations and owner references. Apply the workload next, unless there is
// an error.
//
// When nothing has changed it writes nothing, and does not fetch the Secret's data.
// If the Secret is deleted, this Client restores it as it was, which restarts no pod.
func (c *Client) Inject(
	ctx context.Context, template *corev1.PodTemplateSpec, companion metav1.ObjectMeta, rules *proxy.Rules, options InjectOptions,
) (Injection, Outcome, error) {
	target, err := c.locate("applying", &corev1.Secret{ObjectMeta: companion})
	if err != nil {
		return Injection{}, "", err
	}
	injectWith := func(key []byte) (Injection, error) {
		stored := &corev1.Secret{ObjectMeta: companion, Data: map[string][]byte{inject.RevisionKey: key}}
		injection, err := Inject(template, stored, rules, options)
		if err == nil {
			injection.Secret.ObjectMeta = *companion.DeepCopy()
		}
		return injection, err
	}

	remembered, _ := c.memory.revisionKeys.Load(target.Ref)
	key, known := remembered.([]byte)
	if known {
		if injection, err := injectWith(key); err == nil && c.isSettled(ctx, target, injection.Secret) {
			return injection, Unchanged, nil
		}
	}

	// The cluster's key wins, or two replicas could restart the pods by turns.
	if live, err := target.resource.Get(ctx, target.Name, metav1.GetOptions{}); err == nil {
		encoded, _ := keysIn(live, "data")[inject.RevisionKey].(string)
		if stored, err := base64.StdEncoding.DecodeString(encoded); err == nil && len(stored) > 0 {
			key = stored
		}
	} else if !apierrors.IsNotFound(err) {
		return Injection{}, "", wrapError("reading", target.Ref, err)
	}
	injection, err := injectWith(key)
	if err != nil {
		return Injection{}, "", err
	}
	result, err := c.apply(ctx, "applying", target, injection.Secret, c.ownerID)
	if err != nil {
		return Injection{}, "", err
	}
	if !c.isDryRun() {
		c.memory.revisionKeys.Store(target.Ref, slices.Clone(injection.Secret.Data[inject.RevisionKey]))
	}
	return injection, result.outcome, nil
}
