package audit

import (
	"bytes"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	"github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/internal/sidecar"
)

// This file finds the logins that the webhook left in namespaces which have since opted out.

// secretHolders returns the namespaces that may have a Secret of the webhook's, with or without pods.
func (a *auditor) secretHolders(ctx context.Context, options Options) sets.Set[string] {
	holders := sets.New[string]()
	switch {
	case options.Selector != "", options.Preview: // the question is about pods
	case options.Namespace != "":
		holders.Insert(options.Namespace)
	default:
		list := a.owners.metadata.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).List
		err := eachItem(ctx, list, cluster.ManagedByLabel+"="+cluster.WebhookName, func(object *metav1.PartialObjectMetadata) {
			holders.Insert(object.Namespace)
		})
		a.noteUncheckedLeftovers(err)
	}
	return holders
}

// noteUncheckedLeftovers reports an error, if there is one, and no note on the settings says as much.
func (a *auditor) noteUncheckedLeftovers(err error) {
	if err != nil && !apierrors.IsNotFound(err) && a.settings() != nil {
		f := unreadable("a password that is left in a namespace that opted out is not looked for", err)
		f.Severity = Info
		a.report.addForCluster("secrets", f)
	}
}

// checkLeftovers reports each of the webhook's Secrets that has a login, unless the namespace is opted in.
func (n *namespace) checkLeftovers() {
	if optedIn, err := n.optedIn(); optedIn || err != nil {
		n.noteUncheckedLeftovers(err)
		return
	}
	for _, suffix := range append([]string{""}, inject.DefaultsSuffixes...) {
		name := cluster.CompanionSecret + suffix
		object, err := n.read(secret(name))
		n.noteUncheckedLeftovers(err)
		if err == nil && object.isWebhooks && holdsLogin(object.data) {
			n.report.add(Finding{
				Code: PasswordLeft, Severity: Warning, Namespace: n.name, Kind: inject.Secret, Name: name,
				Problem: "it has a login for the proxy, though its namespace is not opted in, and the webhook does not keep it current",
				Fix:     fmt.Sprintf("make the pods that use it anew, and then run kubectl delete secret %s -n %s", name, n.name),
			})
		}
	}
}

func holdsLogin(data map[string][]byte) bool {
	for key, value := range data {
		if inject.IsRetiredWithSettings(key) && (bytes.Contains(value, []byte("@")) || key == sidecar.KeytabKey && len(value) > 0) {
			return true
		}
	}
	return false
}
