package operand

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/internal/fault"
)

// RelayOptions describe the sidecar that a pod's clients use as their proxy. It logs
// in by Basic, NTLM or Kerberos, so that they hold no password. It sends direct what
// the rules list, and the names that the cluster's DNS or the pod's hosts file knows.
// A new password, proxy or list reaches it with no restart.
// It starts before the pod's other containers, and ends after them.
//
// It needs Kubernetes 1.29 or later, and an older API server refuses the workload;
// see [RelayFor]. A pod with hostNetwork, on Windows, or with the label
// wayout.dev/relay=disabled, gets variables alone. Use that label for nodes older than 1.29.
type RelayOptions struct {
	// Image is wayout's own, which has the command at /wayout. It is required.
	Image string

	// LoginSecret names a Secret in the pod's namespace, for a login that is not in
	// the proxy's URL, and outranks one that is. It has the keys username and
	// password, or for Kerberos krb5.conf, and krb5.keytab or those two. It is left
	// out if the rules have a resource's own proxy or login, from kube.Egress.RulesFor.
	LoginSecret string

	// Direct are more entries of NO_PROXY, such as the cluster's ranges. The clients get
	// them too, so their traffic passes the relay by, and a change restarts the pods.
	// It is for what neither the rules nor kube.WatcherOptions.ClusterNetworks give, such
	// as a pod range that only the nodes state. "kubectl wayout no-proxy" prints those.
	Direct []string

	// Resources are the sidecar's. Nil means those that the pod's smallest container
	// states, cut down to the relay's needs, so that quotas and limit ranges accept it.
	// That is 10m and 32Mi where it has no limit, and otherwise up to 100m and 128Mi,
	// so set this for a LimitRange whose minimum is higher.
	Resources *corev1.ResourceRequirements

	// RunAsUser is the sidecar's user, as in [MergeOptions].
	RunAsUser int64
}

// RelayFor returns the options for a relay with this image, or nil, which means variables
// alone, if the cluster is older than 1.29. It asks for the API server's version, which
// needs no rights. Call it once, as the operator starts. An empty image is an error.
func RelayFor(ctx context.Context, config *rest.Config, image string) (*RelayOptions, error) {
	if image == "" {
		return nil, fault.Errorf("the relay needs an image; for variables alone, leave InjectOptions.Relay nil")
	}
	release, err := serverRelease(ctx, config)
	if err != nil {
		return nil, fault.Errorf("asking for the cluster's version: %w", err)
	}
	if release.LessThan(version.MajorMinor(1, 29)) {
		return nil, nil //nolint:nilnil // It is the value of InjectOptions.Relay.
	}
	return &RelayOptions{Image: image}, nil
}

func serverRelease(ctx context.Context, config *rest.Config) (*version.Version, error) {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	text, err := client.RESTClient().Get().AbsPath("/version").Do(ctx).Raw()
	if err != nil {
		return nil, err
	}
	var info struct{ GitVersion string }
	if err := json.Unmarshal(text, &info); err != nil {
		return nil, err
	}
	return version.ParseGeneric(info.GitVersion)
}
