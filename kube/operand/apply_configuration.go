package operand

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wayout/wayout/internal/fault"
)

// AsObject returns a copy of an apply configuration that every method of
// [Client] takes. It has just the fields that the configuration sets, so an
// apply claims no others. If the configuration is unusable, that method says why.
func AsObject(configuration runtime.ApplyConfiguration) runtime.Object {
	if isNil(configuration) {
		return invalidConfiguration{fault.Errorf("the apply configuration is nil")}
	}
	object := new(unstructured.Unstructured)
	if err := convertByJSON(configuration, &object.Object); err != nil {
		return invalidConfiguration{fault.Errorf("%T: %w", configuration, err)}
	}
	if object.GetKind() == "" || object.GetAPIVersion() == "" {
		return invalidConfiguration{fault.Errorf("the %T has no kind or no apiVersion; make it with its package's constructor", configuration)}
	}
	return object
}

// An invalidConfiguration carries an error from [AsObject] to the method that
// is given its result.
type invalidConfiguration struct{ err error }

func (invalidConfiguration) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (i invalidConfiguration) DeepCopyObject() runtime.Object { return i }
