package operandtest

import (
	"reflect"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
)

// A mapper is apimachinery's mapper for tests, with the scopes put right: that
// one takes IngressClass and many other cluster-wide kinds to have a namespace.
type mapper struct {
	meta.RESTMapper
	scheme *runtime.Scheme
}

func (m mapper) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	mapping, err := m.RESTMapper.RESTMapping(kind, versions...)
	if err == nil && clusterWideTypes()[m.scheme.AllKnownTypes()[mapping.GroupVersionKind]] {
		mapping.Scope = meta.RESTScopeRoot
	}
	return mapping, err
}

// clusterWideTypes returns the built-in types that have no namespace. Only the
// clientset records that: CoreV1().Nodes() takes no argument, and Pods does.
var clusterWideTypes = sync.OnceValue(func() map[reflect.Type]bool {
	types := map[reflect.Type]bool{}
	for group := range reflect.TypeFor[kubernetes.Interface]().Methods() {
		for getter := range group.Type.Out(0).Methods() {
			if getter.Type.NumIn() > 0 || getter.Type.NumOut() != 1 {
				continue
			}
			if update, ok := getter.Type.Out(0).MethodByName("Update"); ok {
				types[update.Type.Out(0).Elem()] = true
			}
		}
	}
	return types
})
