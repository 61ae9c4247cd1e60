// Package operandtest builds an [operand.Client] on client-go's fakes, for unit
// tests that have no API server.
package operandtest

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	clienttesting "k8s.io/client-go/testing"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/kube/operand"
)

// NewClient returns the real Client, which keeps its objects in tracker. Clients
// of several owners may share one tracker with the test's other fakes, and
// conflicts, adoption, repairs and dry runs work as in a cluster. There are no
// defaults, validation, generations, finalizers or garbage collection. Each
// version of a kind is stored apart, and Prune sees only the mapper's first.
//
// The fake's reactors do not see the Client's calls.
//
// The tracker must manage fields. That of the fake clientset's NewClientset
// does. For custom resources, or to share with controller-runtime's fake, make one
// with [clienttesting.NewFieldManagedObjectTracker], and give its scheme in
// options. Without a Mapper there, a custom resource is taken to have a namespace.
func NewClient(tracker clienttesting.ObjectTracker, owner operand.Owner, options operand.ClientOptions) (*operand.Client, error) {
	if tracker == nil {
		return nil, fault.Errorf("the tracker is nil")
	}
	if options.Dynamic != nil {
		return nil, fault.Errorf("ClientOptions.Dynamic is set, and the tracker would take its place; leave it nil")
	}
	scheme := cmp.Or(options.Scheme, clientscheme.Scheme)
	if options.Mapper == nil {
		options.Mapper = mapper{testrestmapper.TestOnlyStaticRESTMapper(scheme), scheme}
	}
	options.Dynamic = resource{tracker: tracker, scheme: scheme, mapper: options.Mapper}
	return operand.NewClient(nil, owner, options)
}
