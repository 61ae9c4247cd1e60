package cluster

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wayout/wayout/internal/proxykeys"
)

// A Source is a place where a cluster keeps its proxy settings. Each kind has a
// function in this file, and callers list theirs in [Options.Sources].
type Source struct {
	Object Object

	// Optional does without the source, with a warning, if it is forbidden and has
	// never been read. A later denial is a failure, so that it cannot drop a proxy in use.
	Optional bool

	// Dedicated says that the object holds nothing but these settings, so any other key gets a warning.
	Dedicated bool

	// named says that a person chose the object, and so expects it to exist.
	named bool

	// bundle is the ConfigMap with the CAs that go with the settings. Without a name, they are among the keys.
	bundle Object

	// keys returns the settings in the object under the keys that package proxykeys knows.
	keys func(unstructured.Unstructured) (map[string]string, error)
}

// FromKeys is the keys of a ConfigMap or Secret.
func FromKeys(o Object) Source { return Source{Object: o, named: true, keys: o.data} }

var openShiftConfig = schema.GroupVersion{Group: "config.openshift.io", Version: "v1"}

// OpenShiftBundle has the CAs that go with OpenShift's proxy.
var OpenShiftBundle = ConfigMap("openshift-config-managed", "trusted-ca-bundle")

// trustedCAKey names a ConfigMap that OpenShift copies into its bundle.
const trustedCAKey = "trustedCA"

// FromOpenShift is OpenShift's Proxy/cluster, with its CA bundle.
func FromOpenShift() Source {
	o := Object{"Proxy", openShiftConfig.WithResource("proxies"), "", "cluster"}
	return Source{Object: o, bundle: OpenShiftBundle, keys: func(item unstructured.Unstructured) (map[string]string, error) {
		// The status has what OpenShift has validated, and its own additions to the list.
		data := map[string]string{}
		for _, field := range proxykeys.Fields {
			value, _, err := unstructured.NestedString(item.Object, "status", field.Key)
			if err != nil {
				return nil, fmt.Errorf("status.%s of %v is not a string", field.Key, o)
			}
			data[field.Key] = value
		}
		data[trustedCAKey], _, _ = unstructured.NestedString(item.Object, "spec", "trustedCA", "name")
		return data, nil
	}}
}
