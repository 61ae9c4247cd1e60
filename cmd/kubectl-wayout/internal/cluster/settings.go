package cluster

import (
	"context"
	"errors"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	reader "github.com/wayout/wayout/internal/cluster"
	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/proxy"
)

// options choose the settings of [SettingsSecret] if it exists, or else OpenShift's, or else no
// proxy. This process's environment plays no part. Every source of networks must be
// readable, so that inject and audit, whoever runs them, agree with the webhook.
var options = reader.Options{
	Sources:  []reader.Source{secretSource(), reader.FromOpenShift()},
	Networks: reader.AllNetworks,
	Kerberos: true,
}

func secretSource() reader.Source {
	source := reader.FromKeys(reader.Secret(Namespace, SettingsSecret))
	source.Dedicated = true
	return source
}

// An InvalidError says that the settings were read and cannot be used, by the webhook either.
type InvalidError struct{ error }

// Message is the text without wayout's prefix.
func (e InvalidError) Message() string { return fault.Message(e.error) }

// Settings are what a cluster gives its pods. They are never changed once made.
type Settings struct {
	Rules *proxy.Rules

	// Networks are the cluster's DNS domain and ranges, which stay as nodes come and go.
	Networks []string

	// NodeRanges are what Networks miss: the nodes' own pod ranges, and the subnets of pods and Services
	// whose range nothing tells. They change as a cluster grows, so only relays get them, with no restart.
	NodeRanges []string

	// Kerberos has the files of the relay's login, by key, or is nil.
	Kerberos map[string][]byte

	// NativeSidecars says that the API server and every kubelet can run the relay.
	NativeSidecars bool
}

func newSettings(read *reader.Settings, t *topology) *Settings {
	nodes, _ := t.nodes.values()
	s := &Settings{Rules: read.Rules, Kerberos: read.Kerberos, NativeSidecars: nativeSidecars(uint(t.serverRelease.Load()), nodes)}
	for _, e := range read.Networks {
		if e.Kind == reader.DNSSuffix || e.Kind == reader.ServiceRange || e.Kind == reader.PodRange {
			s.Networks = append(s.Networks, e.Text)
		}
	}
	if reader.HasProxy(read.Rules.Config()) {
		s.NodeRanges = t.rangesOutside(s.Networks)
	}
	return s
}

// Relay returns the relay that runs image, or nil if image is "" or the cluster cannot run one.
func (s Settings) Relay(image string) *inject.Relay {
	if image == "" || !s.NativeSidecars {
		return nil
	}
	return &inject.Relay{Image: image, Direct: s.Networks, Ranges: s.NodeRanges, Kerberos: s.Kerberos}
}

// ReadSettings returns the cluster's settings. It needs only get and list. It tells warn, if
// that is not nil, of what they leave out: keys that are not read, and forbidden lists.
func ReadSettings(ctx context.Context, config *rest.Config, warn func(error)) (*Settings, error) {
	read, _, err := reader.Read(ctx, config, options, warn)
	if errors.As(err, new(reader.ReadError)) {
		return nil, err
	}
	if err != nil {
		return nil, InvalidError{err}
	}
	topology, err := newTopology(config)
	if err != nil {
		return nil, err
	}
	if reader.HasProxy(read.Rules.Config()) {
		switch err := topology.load(ctx); {
		case err != nil && !apierrors.IsForbidden(err):
			return nil, fault.Errorf("%w", err)
		case err != nil && warn != nil:
			warn(fault.Errorf("the relay may not know the cluster's addresses, or that a kubelet is too old for it: %w", err))
		}
	}
	return newSettings(read, topology), nil
}

// FollowerRules returns the least rights that a [Follower] needs: rules for a
// ClusterRole, and for a Role in each of some namespaces. Other ConfigMaps than ours
// are allowed by name in the ClusterRole: GKE Autopilot refuses a Role in
// kube-system, and only OpenShift has the namespace of its bundle.
func FollowerRules() (cluster []rbacv1.PolicyRule, namespaced map[string][]rbacv1.PolicyRule) {
	namespaced = map[string][]rbacv1.PolicyRule{}
	for _, o := range options.Objects() {
		rule := rbacv1.PolicyRule{
			APIGroups: []string{o.Resource.Group},
			Resources: []string{o.Resource.Resource},
			Verbs:     []string{"list", "watch"},
		}
		if o.Name != "" {
			rule.ResourceNames, rule.Verbs = []string{o.Name}, []string{"get", "watch"}
		}
		if o.Namespace != Namespace {
			cluster = append(cluster, rule)
		} else {
			namespaced[o.Namespace] = append(namespaced[o.Namespace], rule)
		}
	}
	topology := rbacv1.PolicyRule{
		APIGroups: []string{""}, Resources: []string{"nodes", "pods", "services"}, Verbs: []string{"list", "watch"},
	}
	return append(cluster, topology), namespaced
}
