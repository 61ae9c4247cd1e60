package cluster

import (
	"context"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"

	reader "github.com/wayout/wayout/internal/cluster"
	"github.com/wayout/wayout/proxy"
)

// settings are those of [SettingsSecret] if it exists, or else OpenShift's, or else no
// proxy. This process's environment plays no part. Every source of networks must be
// readable, so that inject and audit, whoever runs them, agree with the webhook.
var settings = reader.Options{
	Sources:  []reader.Source{reader.FromKeys(reader.Secret(Namespace, SettingsSecret)), reader.FromOpenShift()},
	Networks: reader.AllNetworks,
}

// Read returns the cluster's settings. It needs only get and list. It tells warn,
// if that is not nil, of CAs that it left out because they are under a key that is not read.
func Read(ctx context.Context, config *rest.Config, warn func(error)) (*proxy.Rules, error) {
	rules, _, err := reader.Read(ctx, config, settings, warn)
	return rules, err
}

// NewFollower returns what keeps the result of [Read] current. onError hears once of each new failure.
func NewFollower(config *rest.Config, onError func(error)) (*reader.Follower, error) {
	return reader.NewFollower(config, settings, nil, onError)
}

// FollowerRules returns the least rights that [NewFollower] needs: rules for a
// ClusterRole, and for a Role in each of some namespaces. Those are [Namespace]
// and ones that every cluster has. OpenShift's bundle is in a namespace that
// other clusters lack, so the ClusterRole allows it by name.
func FollowerRules() (cluster []rbacv1.PolicyRule, namespaced map[string][]rbacv1.PolicyRule) {
	namespaced = map[string][]rbacv1.PolicyRule{}
	for _, o := range settings.Objects() {
		rule := rbacv1.PolicyRule{
			APIGroups: []string{o.Resource.Group},
			Resources: []string{o.Resource.Resource},
			Verbs:     []string{"list", "watch"},
		}
		if o.Name != "" {
			rule.ResourceNames, rule.Verbs = []string{o.Name}, []string{"get", "watch"}
		}
		if o.Namespace == "" || o == reader.OpenShiftBundle {
			cluster = append(cluster, rule)
		} else {
			namespaced[o.Namespace] = append(namespaced[o.Namespace], rule)
		}
	}
	return cluster, namespaced
}
