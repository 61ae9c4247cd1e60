package manifests

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"text/template"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	"github.com/wayout/wayout/internal/inject"
)

//go:embed manifests.yaml.tmpl
var source string

var parsed = template.Must(template.New("manifests").Option("missingkey=error").Funcs(template.FuncMap{"yaml": rulesYAML}).Parse(source))

// CheckImage refuses what cannot be an image's name. An API server accepts a
// Deployment with such a name, and only its pods fail.
func CheckImage(image string) error {
	if image == "" {
		return errors.New("the image's name is empty")
	}
	for _, r := range image {
		if r <= ' ' || r > '~' {
			return fmt.Errorf("an image's name cannot hold %+q", r)
		}
	}
	return nil
}

// Options say what [Write] writes.
type Options struct {
	Image      string // the webhook's
	RelayImage string // or "", for variables alone

	// OmitNamespace leaves the namespace out. See [NeedsNamespace].
	OmitNamespace bool
}

// systemPod is a CEL expression for the pods that the webhook may itself depend on:
// those of the network, DNS and storage, known by their namespace or their priority.
const systemPod = `request.namespace in ['kube-system', 'kube-flannel', 'calico-system', 'tigera-operator', 'cilium'] || ` +
	`has(object.spec.priorityClassName) && object.spec.priorityClassName in ['system-node-critical', 'system-cluster-critical']`

// Write writes every object that the webhook needs, as YAML. The same
// options always give the same bytes, and none of them is secret.
func Write(w io.Writer, o Options) error {
	if err := cmp.Or(CheckImage(o.Image), CheckImage(cmp.Or(o.RelayImage, o.Image))); err != nil {
		return err
	}
	clusterRules, namespaceRules := rules()
	return parsed.Execute(w, map[string]any{
		"Options":           o,
		"SystemPod":         systemPod,
		"SystemWebhookName": SystemWebhookName,
		"KeepWebhookName":   KeepWebhookName,
		"KeepPath":          KeepPath,
		"Name":              Name,
		"WebhookName":       WebhookName,
		"Namespace":         cluster.Namespace,
		"InjectLabel":       cluster.InjectLabel,
		"Enabled":           cluster.Enabled,
		"Disabled":          cluster.Disabled,
		"Port":              Port,
		"MutatePath":        MutatePath,
		"HealthPort":        HealthPort,
		"LivePath":          LivePath,
		"ReadyPath":         ReadyPath,
		"MemoryLimitMiB":    MemoryLimit >> 20,
		"ClusterRules":      clusterRules,
		"NamespaceRules":    namespaceRules,
	})
}

// rules returns the server's rights: those for the whole cluster, and those for
// single namespaces. RBAC can limit create to a name only because the server
// creates by server-side apply, and list and watch because it selects by name.
func rules() (clusterWide []rbacv1.PolicyRule, namespaced map[string][]rbacv1.PolicyRule) {
	injected := rule(corev1.GroupName, "secrets", cluster.CompanionSecret, "get", "list", "watch", "create", "patch", "delete")
	for _, suffix := range inject.DefaultsSuffixes {
		injected.ResourceNames = append(injected.ResourceNames, cluster.CompanionSecret+suffix)
	}
	clusterWide, namespaced = cluster.FollowerRules()
	// Those include the lists of Services and pods, which injection and the removal of unused keys also need.
	clusterWide = append(clusterWide,
		injected,
		ruleForAll("namespaces", "get", "list", "watch"), // their labels say who opted in
		ruleForAll("configmaps", "get"),                  // the variables of a pod's envFrom stay in force
		rule(admissionv1.GroupName, "mutatingwebhookconfigurations", Name, "get", "watch", "patch"))
	namespaced[cluster.Namespace] = append(namespaced[cluster.Namespace],
		rule(corev1.GroupName, "secrets", CertificateSecret, "get", "watch", "create", "patch", "update"))
	return clusterWide, namespaced
}

func rule(group, resource, name string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, ResourceNames: []string{name}, Verbs: verbs}
}

func ruleForAll(resource string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{corev1.GroupName}, Resources: []string{resource}, Verbs: verbs}
}

func rulesYAML(rules []rbacv1.PolicyRule) (string, error) {
	text, err := yaml.Marshal(rules)
	return string(text), err
}
