package main

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

var groupVersion = schema.GroupVersion{Group: "example.wayout.dev", Version: "v1"}

// A ShareDriver asks for a CSI driver for one cloud. The objects that it names are in its namespace.
type ShareDriver struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		ConfigMap         string `json:"configMap"`             // has the key cloud.conf
		CredentialsSecret string `json:"credentialsSecret"`     // has OS_USERNAME, OS_PASSWORD and so on
		ProxySecret       string `json:"proxySecret,omitempty"` // has what this cloud needs in place of the cluster's proxy
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions,omitempty"`
	} `json:"status"`
}

// key names an object in the ShareDriver's namespace.
func (s *ShareDriver) key(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: s.Namespace, Name: name}
}

// child returns the metadata of an object that is made for the ShareDriver, and deleted with it.
func (s *ShareDriver) child(suffix string) metav1.ObjectMeta {
	owner := metav1.NewControllerRef(s, groupVersion.WithKind("ShareDriver"))
	return metav1.ObjectMeta{Namespace: s.Namespace, Name: s.Name + "-" + suffix, OwnerReferences: []metav1.OwnerReference{*owner}}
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
	scheme.AddKnownTypes(groupVersion, &ShareDriver{}, &ShareDriverList{})
	metav1.AddToGroupVersion(scheme, groupVersion)
}
