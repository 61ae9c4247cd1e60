package webhook

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/podinject"
	"github.com/wayout/wayout/internal/inject"
)

// injectorPath is where a patch finds [cluster.InjectorAnnotation].
const injectorPath = "/metadata/annotations/wayout.dev~1injected-by"

var podKind = metav1.GroupVersionKind{Version: "v1", Kind: "Pod"}

// An outcome is how a review ended. It is the label of a metric.
type outcome string

const (
	outcomeInjected  outcome = "injected"
	outcomeUnchanged outcome = "unchanged" // the pod needs nothing, or has it already
	outcomeSkipped   outcome = "skipped"   // the pod is not the webhook's to change
	outcomeRefused   outcome = "refused"   // the pod or its namespace must be changed first
	outcomeFailed    outcome = "failed"    // a fault of the webhook or the API server
	outcomeMalformed outcome = "malformed"
)

// A verdict is the answer to a review.
type verdict struct {
	outcome   outcome
	patch     podinject.Patch
	omissions []inject.Omission

	// If the pod is not admitted, these are the reason and its HTTP status.
	err  error
	code int32
}

func malformed(format string, args ...any) verdict {
	return verdict{outcome: outcomeMalformed, code: http.StatusBadRequest, err: fmt.Errorf(format, args...)}
}

func refused(err error) verdict {
	err = fmt.Errorf("%w; or label the pod %s=%s", err, cluster.InjectLabel, cluster.Disabled)
	return verdict{outcome: outcomeRefused, code: http.StatusForbidden, err: err}
}

func failed(err error) verdict {
	return verdict{outcome: outcomeFailed, code: http.StatusInternalServerError, err: err}
}

func skipped(why string) verdict {
	return verdict{outcome: outcomeSkipped, omissions: podinject.Skipped(why)}
}

// admit decides on one request.
func (w *Webhook) admit(ctx context.Context, request *request) verdict {
	switch {
	case request.Operation != admissionv1.Create || request.SubResource != "":
		return verdict{outcome: outcomeSkipped} // to refuse would let a wide registration block updates
	case request.Kind != podKind:
		return malformed("the review is of the kind %.100q, and this webhook takes only v1 Pods", request.Kind.Kind)
	case len(validation.IsDNS1123Label(request.Namespace)) > 0:
		return malformed("the review has no valid namespace")
	}
	current := w.snapshots.current()
	pod, err := request.pod.Read()
	tooLarge, isTooLarge := errors.AsType[podinject.TooLargeError](err)
	if isTooLarge {
		pod = new(podinject.Pod) // it is refused only if there is something to give it
	} else if err != nil {
		return malformed("the review's object is not a pod: %w", cmp.Or(errors.Unwrap(err), err))
	}

	_, isMirror := pod.Annotations()[corev1.MirrorPodAnnotationKey]
	_, isInjected := pod.Annotations()[inject.RecordAnnotation]
	injectedHere := isInjected && isMarked(pod)
	switch {
	case isMirror, request.Namespace == cluster.Namespace, pod.OptedOut:
		return verdict{outcome: outcomeSkipped}
	case current == nil:
		return verdict{outcome: outcomeFailed, code: http.StatusServiceUnavailable, err: errNoSettings}
	case !injectedHere && current.plan.Empty():
		return verdict{outcome: outcomeUnchanged}
	case !injectedHere && isInjected: // by an operator or kubectl wayout inject, so nothing will fail
		return verdict{outcome: outcomeSkipped}
	case isTooLarge:
		return refused(fmt.Errorf("the pod is too large to inject: %w", tooLarge))
	}
	if why, alone := pod.LeftAlone(); alone {
		return verdict{outcome: outcomeSkipped, omissions: why}
	}
	if sources := envFromSources(&pod.Spec); sources > maxSources {
		return refused(fmt.Errorf("its envFrom names %d objects, and the limit is %d", sources, maxSources))
	}
	// This comes first, so that no answer tells of a namespace that never opted in.
	namespace, err := w.namespace(ctx, request.Namespace)
	if err != nil {
		return verdictOf(fmt.Errorf("reading the namespace: %w", err))
	}
	return admission{w, request, pod, namespace}.decide(ctx)
}

func isMarked(pod *podinject.Pod) bool {
	return pod.Annotations()[cluster.InjectorAnnotation] == cluster.WebhookName
}

// namespace returns the metadata of a namespace that has opted in, or errNotOptedIn.
func (w *Webhook) namespace(ctx context.Context, name string) (metav1.Object, error) {
	if watched := w.store.watchedNamespace(name); watched != nil {
		return watched, nil
	}
	return optedIn(w.store.getNamespace(ctx, name)) // it may be new
}

// An admission is the work on one pod that is to be injected.
type admission struct {
	*Webhook
	request   *request
	pod       *podinject.Pod
	namespace metav1.Object
}

// decide works out the pod's patch, and sees to the Secrets that it refers to.
// The patch comes first, so that a pod that gets nothing causes no write.
func (a admission) decide(ctx context.Context) verdict {
	in := a.secrets.expected(a.request.Namespace)
	for range maxAttempts {
		result, err := a.inject(ctx, in)
		switch {
		case err != nil:
			return refused(err)
		case ctx.Err() != nil: // or the pod's own variables might be overridden
			return failed(fmt.Errorf("reading the Services, and the ConfigMaps of its envFrom: %w", ctx.Err()))
		case result.Revision == "":
			return a.admitted(result, in.snapshot)
		}
		actual, err := a.secrets.ensure(ctx, a.request.Namespace, needsOf(result), a.request.DryRun)
		if err != nil {
			return verdictOf(err)
		}
		if actual.snapshot != in.snapshot { // the pod may now need other keys
			in = actual
			continue
		}
		if !bytes.Equal(actual.hmacKey, in.hmacKey) {
			if result, err = a.inject(ctx, actual); err != nil {
				return refused(err)
			}
		}
		return a.admitted(result, in.snapshot)
	}
	return failed(errors.New("the cluster's settings keep changing"))
}

func (a admission) inject(ctx context.Context, in inputs) (_ podinject.Result, err error) {
	plan := in.snapshot.plan
	if a.namespace.GetLabels()[inject.RelayLabel] == inject.RelayDisabled || a.missingPullSecret(in.snapshot) != "" {
		if plan, err = plan.Alone(); err != nil {
			return podinject.Result{}, err
		}
	}
	around := inject.Surroundings{Namespace: a.request.Namespace, Read: func(source inject.Source) ([]string, bool) {
		return a.readKeys(ctx, a.request.Namespace, source)
	}}
	if a.pod.GetsRelay(plan) {
		around.Services = a.nearServices(around.Namespace)
	} else if in.snapshot.hasProxy {
		around.Services = a.allServices(ctx, a.request, a.pod.Owner())
	}
	return a.pod.Inject(plan, in.companion(around.Namespace), around)
}

// verdictOf decides on a pod whose namespace or Secrets are not ready for it.
func verdictOf(err error) verdict {
	switch {
	case errors.Is(err, errNotOptedIn):
		return skipped(errNotOptedIn.Error())
	case errors.Is(err, errForeign):
		return refused(err)
	}
	return failed(err)
}

// admitted turns an injection into a verdict, and marks the pod as the
// webhook's for as long as it has a revision.
func (a admission) admitted(result podinject.Result, current *snapshot) verdict {
	v := verdict{outcome: outcomeInjected, patch: result.Patch, omissions: explainLogin(result.Omissions, a.whyNoRelay(current))}
	if name := a.missingPullSecret(current); name != "" && result.Revision != "" {
		v.omissions = append(v.omissions, pullOmission(name))
	}
	marked := isMarked(a.pod)
	switch {
	case result.Revision != "" && !marked:
		// It comes last, when the pod is sure to have annotations.
		v.patch = append(v.patch, podinject.Operation{Op: podinject.Add, Path: injectorPath, Value: cluster.WebhookName})
	case result.Revision == "" && marked:
		v.patch = slices.Insert(v.patch, 0, podinject.Operation{Op: podinject.Remove, Path: injectorPath})
	case len(v.patch) == 0:
		v.outcome = outcomeUnchanged
	}
	return v
}

// whyNoRelay returns the reason, if the pod has variables alone.
func (a admission) whyNoRelay(current *snapshot) string {
	const label = "the label " + inject.RelayLabel + "=" + inject.RelayDisabled
	switch {
	case a.pod.Spec.HostNetwork:
		return "it has hostNetwork"
	case a.snapshots.relayImage == "":
		return "the webhook has no --relay-image"
	case !current.settings.NativeSidecars:
		return "the cluster has no native sidecars"
	case a.namespace.GetLabels()[inject.RelayLabel] == inject.RelayDisabled:
		return "its namespace has " + label
	case a.missingPullSecret(current) != "":
		return "it lacks the image's pull secret"
	}
	return "it has " + label
}
