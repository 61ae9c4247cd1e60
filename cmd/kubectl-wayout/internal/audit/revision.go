package audit

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	"github.com/wayout/wayout/internal/inject"
)

// This file checks the webhook's pods for what their variables cannot show: the webhook
// updates its Secrets in place, and a process keeps the values that it started with.
//
// An operator and the inject command have other keys and options, so their pods'
// revisions cannot be compared. Their pods are replaced when a revision changes.

func isWebhooks(pod *corev1.Pod) bool {
	return pod.Annotations[cluster.InjectorAnnotation] == cluster.WebhookName
}

const makeAnew = "make the pod anew, as kubectl rollout restart does"

// isOutdated reports whether the webhook injected the container's pod, and would do so differently today.
func (c *container) isOutdated() bool {
	return slices.ContainsFunc(checkRevision(c.namespace, c.pod), func(f Finding) bool { return f.Code == ProxyStale })
}

// checkRevision reports a pod that the webhook would inject differently today.
func checkRevision(n *namespace, pod *corev1.Pod) []Finding {
	if !isWebhooks(pod) || n.settings() == nil || n.preview {
		return nil
	}
	f := Finding{Code: ProxyStale, Severity: Warning, Fix: makeAnew}
	current, err := n.isCurrent(pod)
	switch {
	case apierrors.IsNotFound(err):
		f.Problem = "the Secret " + cluster.CompanionSecret + " has been deleted since the webhook injected it"
	case err != nil:
		f = unreadable("whether the cluster's settings have changed since the webhook injected it is not checked", err)
	case current || n.hasCaughtUp(pod):
		return nil
	default:
		f.Problem = "the cluster's settings, or the way that the webhook gives them, have changed since it injected the pod"
	}
	return []Finding{f}
}

// planOf returns today's plan in the form that a pod has: with the relay, or variables alone.
func (n *namespace) planOf(pod *corev1.Pod) (*inject.Plan, error) {
	plan, err := n.settings().plan(findRelay(pod) != nil)
	if err != nil {
		return nil, err
	}
	return plan.For(&corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec})
}

// isCurrent reports whether a pod has the revision that the webhook would give it today.
func (n *namespace) isCurrent(pod *corev1.Pod) (bool, error) {
	companion, err := n.read(secret(cluster.CompanionSecret))
	if err != nil {
		return false, err
	}
	plan, err := n.planOf(pod)
	if err != nil {
		return false, err
	}
	revision, _ := n.revisions.get(plan, func() (string, error) { return plan.Revision(&corev1.Secret{Data: companion.data}), nil })
	return pod.Annotations[inject.RevisionAnnotation] == revision, nil
}

// hasCaughtUp reports whether a pod of an old revision is as good as new: all that changed
// is in the Secret, and each container has started since.
func (n *namespace) hasCaughtUp(pod *corev1.Pod) bool {
	companion, _ := n.read(secret(cluster.CompanionSecret)) // isCurrent has read it
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	predates := func(s corev1.ContainerStatus) bool { return startedBefore(s, companion.written) }
	if len(statuses) == 0 || companion.written.IsZero() || slices.ContainsFunc(statuses, predates) {
		return false
	}
	plan, _ := n.planOf(pod)
	fresh := &corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
	_, err := plan.Apply(fresh, n.emptyCompanion(), inject.Surroundings{Namespace: n.name, Read: n.configMapKeys})
	return err == nil && maps.Equal(routeInSpec(&pod.Spec), routeInSpec(&fresh.Spec))
}

// routeInSpec returns the volumes' names, and each proxy variable up to its first reference. What
// follows that in a list is the names of the pod and of Services, which no revision covers.
func routeInSpec(spec *corev1.PodSpec) map[string]string {
	route := map[string]string{}
	for _, volume := range spec.Volumes {
		route[volume.Name] = ""
	}
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		for _, v := range c.Env {
			if inject.IsProxyVariable(v.Name) {
				route[c.Name+"/"+v.Name], _, _ = strings.Cut(v.Value, "$(")
			}
		}
	}
	return route
}

// startedBefore reports whether a container runs, and has since before a change. Both times
// are in whole seconds, and within the same one it is a restart that follows a change.
func startedBefore(status corev1.ContainerStatus, change time.Time) bool {
	running := status.State.Running
	return running != nil && (running.StartedAt.Time.Before(change) || running.StartedAt.Time.Equal(change) && status.RestartCount == 0)
}

// checkPasswordInProcess reports a container that started before its Secret's login was
// replaced. One that is not running will start with the new login.
func (c *container) checkPasswordInProcess() {
	for _, name := range urlVariables {
		v := c.variables[name]
		if v == nil || v.from.kind != inject.Secret {
			continue
		}
		object, err := c.namespace.read(v.from)
		if err != nil || !startedBefore(c.status(), object.loginChanged) {
			continue
		}
		// A login may have been changed, and changed back.
		if isWebhooks(c.pod) && c.namespace.settings() != nil && c.status().RestartCount == 0 {
			if current, _ := c.namespace.isCurrent(c.pod); current {
				return
			}
		}
		c.add(Finding{
			Code: ProxyStale, Severity: Error,
			Problem: "it has run since before the proxy's login changed at " + object.loginChanged.Format(time.RFC3339) +
				", so it still sends the old one, which may lock the account",
			Fix: makeAnew,
		})
		return
	}
}
