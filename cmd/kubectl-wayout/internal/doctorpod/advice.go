package doctorpod

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	"github.com/wayout/wayout/internal/inject"
)

// whereToMend returns notes for a failed check. Doctor cannot see the pod's spec, so
// its fixes are those for a host, and do not say where the settings came from.
func whereToMend(pod *corev1.Pod, t target) []string {
	audit := fmt.Sprintf(`"kubectl wayout audit -n %s"`, pod.Namespace)
	var notes []string
	switch {
	case len(inject.Variables(pod.Annotations, t.Name)) == 0 && !inject.IsRelay(t.Container):
		return []string{"wayout has not injected this container; " + audit + " compares it with the cluster's settings"}
	case pod.Annotations[cluster.InjectorAnnotation] == cluster.WebhookName:
		notes = append(notes, fmt.Sprintf("the webhook gave this pod its proxy, login and CA; change them in the Secret %s/%s, "+
			"the CA as %s, and %s says whether to make the pod anew", cluster.Namespace, cluster.SettingsSecret, inject.CAKey, audit))
	default:
		notes = append(notes, `an operator or "kubectl wayout inject" gave this pod its proxy, login and CA; change them there`)
	}
	if !hasRelay(pod) {
		notes = append(notes, "the pod has variables alone, with which most clients cannot log in by NTLM or Kerberos")
	}
	return notes
}

func hasRelay(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.InitContainers, inject.IsRelay)
}
