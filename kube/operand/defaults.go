package operand

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// SetPodDefaults fills a template's empty fields as the API server would, so
// that a template that was built afresh equals the stored one. Call it last in
// the mutate function of controller-runtime's CreateOrUpdate, which otherwise
// sends such a template on every reconcile and reports "updated".
//
// It restarts no pod. It does not know the defaults of the iSCSI, RBD, ScaleIO,
// Azure disk and image volumes, nor what a webhook adds.
func SetPodDefaults(template *corev1.PodTemplateSpec) {
	pod := &template.Spec
	setDefault(&pod.DNSPolicy, corev1.DNSClusterFirst)
	setDefault(&pod.RestartPolicy, corev1.RestartPolicyAlways)
	setDefault(&pod.SchedulerName, corev1.DefaultSchedulerName)
	setDefault(&pod.SecurityContext, new(corev1.PodSecurityContext))
	setDefault(&pod.TerminationGracePeriodSeconds, ptr.To[int64](corev1.DefaultTerminationGracePeriodSeconds))
	setDefault(&pod.ServiceAccountName, pod.DeprecatedServiceAccount)
	pod.DeprecatedServiceAccount = pod.ServiceAccountName
	for _, list := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range list {
			setContainerDefaults(&list[i])
		}
	}
	for i := range pod.Volumes {
		setVolumeDefaults(&pod.Volumes[i].VolumeSource)
	}
}

func setDefault[T comparable](field *T, value T) { *field = cmp.Or(*field, value) }

func setContainerDefaults(c *corev1.Container) {
	setDefault(&c.ImagePullPolicy, defaultPullPolicy(c.Image))
	setDefault(&c.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	setDefault(&c.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
	for i := range c.Ports {
		setDefault(&c.Ports[i].Protocol, corev1.ProtocolTCP)
	}
	for _, v := range c.Env {
		if v.ValueFrom == nil {
			continue
		}
		setFieldRefDefaults(v.ValueFrom.FieldRef)
		if file := v.ValueFrom.FileKeyRef; file != nil {
			setDefault(&file.Optional, new(bool))
		}
	}
	for _, probe := range []*corev1.Probe{c.StartupProbe, c.LivenessProbe, c.ReadinessProbe} {
		if probe == nil {
			continue
		}
		setDefault(&probe.TimeoutSeconds, 1)
		setDefault(&probe.PeriodSeconds, 10)
		setDefault(&probe.SuccessThreshold, 1)
		setDefault(&probe.FailureThreshold, 3)
		setHTTPGetDefaults(probe.HTTPGet)
		if probe.GRPC != nil {
			setDefault(&probe.GRPC.Service, new(string))
		}
	}
	if c.Lifecycle != nil {
		for _, hook := range []*corev1.LifecycleHandler{c.Lifecycle.PostStart, c.Lifecycle.PreStop} {
			if hook != nil {
				setHTTPGetDefaults(hook.HTTPGet)
			}
		}
	}
}

// defaultPullPolicy is Always for the tag "latest", which is implied by an image
// with neither a tag nor a digest.
func defaultPullPolicy(image string) corev1.PullPolicy {
	name, _, hasDigest := strings.Cut(image, "@")
	_, tag, hasTag := strings.Cut(name[strings.LastIndex(name, "/")+1:], ":") // a registry may have a port
	if tag == "latest" || image != "" && !hasTag && !hasDigest {
		return corev1.PullAlways
	}
	return corev1.PullIfNotPresent
}

func setHTTPGetDefaults(get *corev1.HTTPGetAction) {
	if get != nil {
		setDefault(&get.Path, "/")
		setDefault(&get.Scheme, corev1.URISchemeHTTP)
	}
}

func setFieldRefDefaults(ref *corev1.ObjectFieldSelector) {
	if ref != nil {
		setDefault(&ref.APIVersion, "v1")
	}
}

func setVolumeDefaults(v *corev1.VolumeSource) {
	switch {
	case *v == corev1.VolumeSource{}:
		v.EmptyDir = new(corev1.EmptyDirVolumeSource)
	case v.Secret != nil:
		setDefault(&v.Secret.DefaultMode, ptr.To(corev1.SecretVolumeSourceDefaultMode))
	case v.ConfigMap != nil:
		setDefault(&v.ConfigMap.DefaultMode, ptr.To(corev1.ConfigMapVolumeSourceDefaultMode))
	case v.HostPath != nil:
		setDefault(&v.HostPath.Type, ptr.To(corev1.HostPathUnset))
	case v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil:
		setDefault(&v.Ephemeral.VolumeClaimTemplate.Spec.VolumeMode, ptr.To(corev1.PersistentVolumeFilesystem))
	case v.DownwardAPI != nil:
		setDefault(&v.DownwardAPI.DefaultMode, ptr.To(corev1.DownwardAPIVolumeSourceDefaultMode))
		for _, item := range v.DownwardAPI.Items {
			setFieldRefDefaults(item.FieldRef)
		}
	case v.Projected != nil:
		setDefault(&v.Projected.DefaultMode, ptr.To(corev1.ProjectedVolumeSourceDefaultMode))
		for _, source := range v.Projected.Sources {
			if source.ServiceAccountToken != nil {
				setDefault(&source.ServiceAccountToken.ExpirationSeconds, ptr.To[int64](3600))
			}
			if source.DownwardAPI != nil {
				for _, item := range source.DownwardAPI.Items {
					setFieldRefDefaults(item.FieldRef)
				}
			}
		}
	}
}
