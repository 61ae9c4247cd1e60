package main

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// driverDeployment is the driver as it would be with no proxy and no Secret.
func (o options) driverDeployment(shares *ShareDriver) *appsv1.Deployment {
	container := func(name, image string, args ...string) corev1.Container {
		return corev1.Container{
			Name: name, Image: image, Args: args,
			VolumeMounts: []corev1.VolumeMount{{Name: "socket", MountPath: "/csi"}},
			SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: ptr.To(false),
				Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			},
		}
	}
	metadata := shares.child("driver")
	labels := map[string]string{"app": metadata.Name}
	return &appsv1.Deployment{
		ObjectMeta: metadata,
		Spec: appsv1.DeploymentSpec{
			Replicas: ptr.To[int32](1),
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec: corev1.PodSpec{
					ServiceAccountName: "controller", // from the driver's deploy/rbac.yaml
					SecurityContext: &corev1.PodSecurityContext{
						RunAsNonRoot:   ptr.To(true),
						SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
					},
					Containers: []corev1.Container{
						// wayout: the init container writes this file. The CAs need no flag.
						container("driver", o.driverImage, "--name="+shares.Name+".wayout.example",
							"--endpoint=unix:///csi/csi.sock", "--cloud-config=/etc/wayout/merged/cloud.conf"),
						container("provisioner", o.provisionerImage, "--csi-address=/csi/csi.sock", "--leader-election", "--timeout=2m"),
					},
					Volumes: []corev1.Volume{{Name: "socket", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}},
				},
			},
		},
	}
}
