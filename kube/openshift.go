package kube

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wayout/wayout/internal/proxykeys"
)

// OpenShift keeps its proxy settings, and the CAs that go with them, in these objects.
var (
	openShiftProxy  = objectRef{proxies, types.NamespacedName{Name: "cluster"}}
	openShiftBundle = objectRef{configMaps, types.NamespacedName{Namespace: "openshift-config-managed", Name: "trusted-ca-bundle"}}
)

// readOpenShift returns the settings in Proxy/cluster, or nil if there is none.
func (c *clusterReader) readOpenShift(ctx context.Context) (map[string]string, error) {
	object, err := openShiftProxy.get(ctx, c.api)
	c.skipWarning = nil
	switch {
	case err == nil:
		c.skipDenied = false
	case !apierrors.IsForbidden(err):
		return nil, err
	case c.lacksOpenShiftTypes(ctx):
	case c.skipDenied:
		c.skipWarning = fmt.Errorf("the start-up settings apply, since %w", err)
	default:
		return nil, deniedProxy{err}
	}
	c.notOpenShift, c.skipped = object == nil, err != nil
	if object == nil {
		return nil, nil
	}
	// The status has what OpenShift has validated, and its own additions to the list.
	data := map[string]string{}
	for _, field := range proxykeys.Fields {
		value, _, err := unstructured.NestedString(object.Object, "status", field.Key)
		if err != nil {
			return nil, invalidError{fmt.Errorf("status.%s of %v is not a string", field.Key, c.settings)}
		}
		data[field.Key] = value
	}
	// This names a ConfigMap that OpenShift copies into its bundle, so that should not be empty.
	data["trustedCA"], _, _ = unstructured.NestedString(object.Object, "spec", "trustedCA", "name")
	return data, nil
}

// lacksOpenShiftTypes asks discovery, which every account may read. An API server
// checks roles first, so it forbids even a resource that it does not have.
func (c *clusterReader) lacksOpenShiftTypes(ctx context.Context) bool {
	return apierrors.IsNotFound(c.rest.Get().AbsPath("apis", proxies.Group, proxies.Version).Do(ctx).Error())
}

// canIgnore reports whether err is a refusal to show one of OpenShift's objects
// that the last read did without. Another kind of cluster lacks even the
// namespace that the bundle's Role would be in.
func (c *clusterReader) canIgnore(o objectRef, err error) bool {
	return apierrors.IsForbidden(err) && (o == openShiftBundle && c.notOpenShift || o == openShiftProxy && c.skipped)
}

// A deniedProxy is a refusal to show Proxy/cluster, on a cluster that may have one.
type deniedProxy struct{ error }

func (e deniedProxy) Unwrap() error { return e.error }
