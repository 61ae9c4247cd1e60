package manifests

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
)

// The namespace holds the administrator's Secret, so it must outlive the installation.
// But kubectl deletes whatever it is given, and prunes whatever it is not. So:
//
//   - Output for kubectl leaves out a namespace that exists. See [NeedsNamespace].
//   - Argo CD, Flux and Helm are told to keep it, by annotations.
//   - Any other deletion is refused while the webhook is installed. See [KeepNamespace].

// trackingKey matches the labels and annotations by which a tool knows what it may prune.
var trackingKey = regexp.MustCompile(`^(argocd\.argoproj\.io/(tracking-id|instance)|app\.kubernetes\.io/instance|` +
	`kustomize\.toolkit\.fluxcd\.io/name|applyset\.kubernetes\.io/part-of)$`)

// NeedsNamespace reports whether manifests for a cluster must have the namespace: if it
// is missing or cannot be read, or if a tool would prune it from manifests that lack it.
func NeedsNamespace(ctx context.Context, client corev1client.NamespacesGetter) bool {
	live, err := client.Namespaces().Get(ctx, cluster.Namespace, metav1.GetOptions{})
	if err != nil || live.DeletionTimestamp != nil {
		return true
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(live.Labels)), maps.Keys(live.Annotations))
	return slices.ContainsFunc(keys, trackingKey.MatchString)
}

// KeepNamespace serves [KeepPath]: it refuses each review, which is of the namespace's deletion.
func KeepNamespace(w http.ResponseWriter, r *http.Request) {
	const maxReview = 1 << 20
	var review struct{ Request *struct{ UID types.UID } }
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxReview)).Decode(&review); err != nil || review.Request == nil {
		http.Error(w, "the body is not an AdmissionReview", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{ // the API server may have gone
		TypeMeta: metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "AdmissionReview"},
		Response: &admissionv1.AdmissionResponse{UID: review.Request.UID, Result: &metav1.Status{
			Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden,
			Message: "the namespace " + cluster.Namespace + " is kept, for your Secret " + cluster.SettingsSecret +
				"; to remove both, delete the namespace once the webhook is uninstalled",
		}},
	})
}
