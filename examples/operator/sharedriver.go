package main

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// shareDriverName is the only name that deploy/crd.yaml allows.
const shareDriverName = "default"

// A ShareDriver asks for the CSI driver. The objects that it names are in its namespace.
type ShareDriver struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		ConfigMap         string `json:"configMap"`         // has the key cloud.conf
		CredentialsSecret string `json:"credentialsSecret"` // has OS_USERNAME, OS_PASSWORD and so on
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions,omitempty"`
	} `json:"status"`
}

// A ShareDriverList is what the API server returns for a list.
type ShareDriverList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []ShareDriver `json:"items"`
}

// DeepCopyObject implements [runtime.Object].
func (s *ShareDriver) DeepCopyObject() runtime.Object {
	out := *s
	s.DeepCopyInto(&out.ObjectMeta)
	out.Status.Conditions = slices.Clone(s.Status.Conditions)
	return &out
}

// DeepCopyObject implements [runtime.Object].
func (l *ShareDriverList) DeepCopyObject() runtime.Object {
	out := &ShareDriverList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for _, item := range l.Items {
		out.Items = append(out.Items, *item.DeepCopyObject().(*ShareDriver))
	}
	return out
}

func addShareDriver(scheme *runtime.Scheme) {
	version := schema.GroupVersion{Group: "example.wayout.dev", Version: "v1"}
	scheme.AddKnownTypes(version, &ShareDriver{}, &ShareDriverList{})
	metav1.AddToGroupVersion(scheme, version)
}
