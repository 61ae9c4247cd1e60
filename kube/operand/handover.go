package operand

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/wayout/wayout/internal/inject"
)

// injectedProxyFields returns those of another manager's fields that belong to
// a proxy variable, in a container to which [Inject] gave a proxy in desired.
//
// An apply removes only what nobody else manages. Left with the operator that
// set it by hand, such a variable would outlive the cluster's proxy, and its
// value would clash with the valueFrom that a login needs.
func injectedProxyFields(desired *unstructured.Unstructured, fields *fieldpath.Set) *fieldpath.Set {
	found := fieldpath.NewSet()
	fields.Iterate(func(path fieldpath.Path) {
		// The path is TEMPLATE.spec.containers[name].env[name], or below that.
		names := pathNames(path)
		env := slices.IndexFunc(path, func(e fieldpath.PathElement) bool { return e.Key != nil }) + 1
		if env < 3 || env+1 >= len(names) || names[env] != "env" || !inject.IsProxyVariable(names[env+1]) {
			return
		}
		if hasInjectedProxy(desired, names[:env-3], names[env-1]) {
			found.Insert(path.Copy())
		}
	})
	return found
}

// pathNames returns the name of each field in a path, and of each list item
// whose key is a name. Other steps are "".
func pathNames(path fieldpath.Path) []string {
	names := make([]string, len(path))
	for i, step := range path {
		switch {
		case step.FieldName != nil:
			names[i] = *step.FieldName
		case step.Key != nil && len(*step.Key) == 1 && (*step.Key)[0].Name == "name":
			names[i], _ = (*step.Key)[0].Value.Unstructured().(string)
		}
	}
	return names
}

// hasInjectedProxy reports whether the pod template at a path in object records
// a proxy variable for the container.
func hasInjectedProxy(object *unstructured.Unstructured, path []string, container string) bool {
	// Without readable annotations there is no record, and so nothing to take.
	annotations, _, _ := unstructured.NestedStringMap(object.Object, slices.Concat(path, []string{"metadata", "annotations"})...)
	return slices.ContainsFunc(inject.Variables(annotations, container), inject.IsProxyVariable)
}
