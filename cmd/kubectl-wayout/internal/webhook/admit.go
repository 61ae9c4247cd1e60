package webhook

import (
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
	"github.com/wayout/wayout/proxy/dialect"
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
	pod, err := podinject.Read(request.Object.Raw)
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
	case !injectedHere && isInjected:
		return skipped("an operator or kubectl wayout inject has given it settings")
	case isTooLarge:
		return refused(fmt.Errorf("the pod is too large to inject: %w", tooLarge))
	}
	return w.inject(ctx, request, pod)
}

func isMarked(pod *podinject.Pod) bool {
	return pod.Annotations()[cluster.InjectorAnnotation] == cluster.WebhookName
}

// inject works out the pod's patch, and sees to the Secret that it refers to.
// The patch comes first, so that a pod that gets nothing causes no write.
func (w *Webhook) inject(ctx context.Context, request *request, pod *podinject.Pod) verdict {
	injectFrom := func(in inputs, read inject.KeyReader) (podinject.Result, error) {
		return pod.Inject(in.snapshot.plan, companionWithKey(request.Namespace, in.hmacKey), inject.Surroundings{Read: read})
	}
	expected := w.companions.expected(request.Namespace)
	result, err := injectFrom(expected, nil)
	if err != nil {
		return refused(err)
	}
	if result.Revision == "" {
		return admitted(pod, result)
	}

	sources := envFromSources(&pod.Spec)
	if sources > maxSources {
		return refused(fmt.Errorf("its envFrom names %d objects, and the limit is %d", sources, maxSources))
	}

	mode := writeOrCreate
	if request.DryRun {
		mode = writeNothing
	}
	actual, err := w.companions.ensure(ctx, request.Namespace, mode)
	if err != nil {
		return withoutCompanion(request.Namespace, err)
	}
	// ConfigMaps are read only now, so that no answer tells of those in a
	// namespace that never opted in.
	if !actual.equal(expected) || sources > 0 {
		result, err = injectFrom(actual, w.keyReader(ctx, request.Namespace))
		if err != nil {
			return refused(err)
		}
		if ctx.Err() != nil { // or the pod's own variables would be overridden
			err = fmt.Errorf("reading the ConfigMaps of its envFrom: %w", ctx.Err())
			return verdict{outcome: outcomeFailed, code: http.StatusInternalServerError, err: err}
		}
	}
	return admitted(pod, result)
}

// withoutCompanion decides on a pod whose Secret could not be made ready.
func withoutCompanion(namespace string, err error) verdict {
	if errors.Is(err, errNotOptedIn) {
		return skipped(err.Error())
	}
	err = fmt.Errorf("preparing the Secret %s/%s: %w", namespace, cluster.CompanionSecret, err)
	if errors.Is(err, errForeign) {
		return refused(err)
	}
	return verdict{outcome: outcomeFailed, code: http.StatusInternalServerError, err: err}
}

// admitted turns an injection into a verdict, and marks the pod as the
// webhook's for as long as it has a revision.
func admitted(pod *podinject.Pod, result podinject.Result) verdict {
	// A widened entry is not left out, and the cluster's own ranges would put
	// that warning on every pod.
	omissions := slices.DeleteFunc(result.Omissions, func(o inject.Omission) bool { return o.Code == dialect.OmissionEntryWidened })
	for i, o := range omissions {
		if o.Code == "login-unsupported" {
			omissions[i].Why = javaLogin
		}
	}
	v := verdict{outcome: outcomeInjected, patch: result.Patch, omissions: omissions}
	marked := isMarked(pod)
	switch {
	case result.Secret == nil:
		v.outcome = outcomeSkipped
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
