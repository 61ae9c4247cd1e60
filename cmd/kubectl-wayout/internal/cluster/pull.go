package cluster

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/internal/inject"
)

// RelayEnabled is the value of [inject.RelayLabel] for a namespace whose pods can pull the image.
const RelayEnabled = "enabled"

// PullSecrets name the Secrets with which the webhook pulls the relay's image.
type PullSecrets []string

// PullSecretsOf returns those of the webhook's pod, if it runs relayImage itself.
func PullSecretsOf(webhook *corev1.PodSpec, relayImage string) (names PullSecrets) {
	if !slices.ContainsFunc(webhook.Containers, func(c corev1.Container) bool { return c.Image == relayImage }) {
		return nil
	}
	for _, secret := range webhook.ImagePullSecrets {
		if !strings.HasPrefix(secret.Name, WebhookName+"-dockercfg-") { // OpenShift gives one to every account
			names = append(names, secret.Name)
		}
	}
	return names
}

// LackedBy reports whether a pod may be unable to pull the relay's image, and so would never start with it.
// Only names can be compared, since the webhook may read none of these Secrets.
func (p PullSecrets) LackedBy(pod *corev1.PodSpec, namespaceLabels map[string]string) bool {
	return len(p) > 0 && namespaceLabels[inject.RelayLabel] != RelayEnabled &&
		!slices.ContainsFunc(pod.ImagePullSecrets, func(s corev1.LocalObjectReference) bool { return slices.Contains(p, s.Name) })
}
