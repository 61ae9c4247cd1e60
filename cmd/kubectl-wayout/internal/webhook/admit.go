package webhook

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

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
func (w *Webhook) admit(ctx context.Context, request *admissionv1.AdmissionRequest) verdict {
	switch {
	case request.Operation != admissionv1.Create || request.SubResource != "":
		return verdict{outcome: outcomeSkipped} // to refuse would let a wide registration block updates
	case request.Kind != podKind:
		return malformed("the review is of the kind %q, and this webhook takes only v1 Pods", request.Kind.Kind)
	case len(validation.IsDNS1123Label(request.Namespace)) > 0:
		return malformed("the review has no valid namespace")
	}
	var pod corev1.Pod
	if err := json.Unmarshal(request.Object.Raw, &pod); err != nil {
		return malformed("the review's object is not a pod: %w", err)
	}

	_, isMirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	_, isInjected := pod.Annotations[inject.RecordAnnotation]
	injectedHere := isInjected && pod.Annotations[cluster.InjectorAnnotation] == cluster.WebhookName
	current := w.snapshots.current()
	switch {
	case isMirror, request.Namespace == cluster.Namespace, pod.Labels[cluster.InjectLabel] == cluster.Disabled:
		return verdict{outcome: outcomeSkipped}
	case current == nil:
		return verdict{outcome: outcomeFailed, code: http.StatusServiceUnavailable, err: errNoSettings}
	case !injectedHere && current.empty:
		return verdict{outcome: outcomeUnchanged}
	case !injectedHere && isInjected:
		return skipped("an operator or kubectl wayout inject has given it settings")
	}
	return w.inject(ctx, request, &pod)
}

// inject works out the pod's patch, and sees to the Secret that it refers to.
// The patch comes first, so that a pod that gets nothing causes no write.
func (w *Webhook) inject(ctx context.Context, request *admissionv1.AdmissionRequest, pod *corev1.Pod) verdict {
	injectFrom := func(in inputs, read inject.KeyReader) (podinject.Result, error) {
		return podinject.Inject(request.Object.Raw, companionWithKey(request.Namespace, in.hmacKey), in.snapshot.rules, read)
	}
	expected := w.companions.expected(request.Namespace)
	result, err := injectFrom(expected, nil)
	if err != nil {
		return refused(err)
	}
	if result.Revision == "" {
		return admitted(pod, result)
	}

	mode := writeOrCreate
	if ptr.Deref(request.DryRun, false) {
		mode = writeNothing
	}
	actual, err := w.companions.ensure(ctx, request.Namespace, mode)
	if err != nil {
		return withoutCompanion(request.Namespace, err)
	}
	// ConfigMaps are read only now, so that no answer tells of those in a
	// namespace that never opted in.
	hasEnvFrom := func(c corev1.Container) bool { return len(c.EnvFrom) > 0 }
	if !actual.equal(expected) || slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), hasEnvFrom) {
		result, err = injectFrom(actual, w.keyReader(ctx, request.Namespace))
		if err != nil {
			return refused(err)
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
func admitted(pod *corev1.Pod, result podinject.Result) verdict {
	// A widened entry is not left out, and the cluster's own ranges would put
	// that warning on every pod.
	omissions := slices.DeleteFunc(result.Omissions, func(o inject.Omission) bool { return o.Code == dialect.OmissionEntryWidened })
	v := verdict{outcome: outcomeInjected, patch: result.Patch, omissions: omissions}
	marked := pod.Annotations[cluster.InjectorAnnotation] == cluster.WebhookName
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
