package servingcert

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	admissionapply "k8s.io/client-go/applyconfigurations/admissionregistration/v1"
	coreapply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/util/cert"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/manifests"
)

// newest returns the Secret's certificate, after replacing one that is missing,
// unusable or due. If two replicas replace it at once, one gets a conflict.
func (k *Keeper) newest(ctx context.Context) (*certificate, error) {
	secret, err := k.getOrCreateSecret(ctx)
	if err != nil {
		return nil, err
	}
	stored, unusable := parse(secret.Data)
	if unusable == nil && time.Now().Before(stored.renewAt()) {
		return stored, nil
	}
	if unusable != nil && len(secret.Data) > 0 {
		k.onError(fmt.Errorf("replacing the certificate in Secret %s/%s: %w", secret.Namespace, secret.Name, unusable))
	}
	issued, err := issue()
	if err != nil {
		return nil, err
	}
	secret.Data = withValues(secret.Data, issued)
	_, err = k.secrets.Update(ctx, secret, metav1.UpdateOptions{FieldManager: manifests.Name})
	if err != nil {
		return nil, err
	}
	return parse(secret.Data)
}

// withValues returns data with some keys set. Those that others have added stay.
func withValues(data, values map[string][]byte) map[string][]byte {
	all := maps.Collect(maps.All(data))
	maps.Copy(all, values)
	return all
}

// getOrCreateSecret creates by server-side apply, since RBAC can limit only
// that kind of create to one name. An apply cannot fail because another replica
// came first, so it carries no data: the update that follows has one winner.
func (k *Keeper) getOrCreateSecret(ctx context.Context) (*corev1.Secret, error) {
	secret, err := k.secrets.Get(ctx, manifests.CertificateSecret, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		return secret, err
	}
	empty := coreapply.Secret(manifests.CertificateSecret, cluster.Namespace)
	return k.secrets.Apply(ctx, empty, metav1.ApplyOptions{FieldManager: manifests.Name})
}

// A bundle is the webhook's caBundle, as it was at one resourceVersion.
type bundle struct {
	resourceVersion string
	webhooks        []string            // the configuration's entries that call this server
	pem             []byte              // nil if theirs differ
	cas             []*x509.Certificate // those in pem that have not expired
}

// readBundle returns nil if the webhook is not registered.
func (k *Keeper) readBundle(ctx context.Context) (*bundle, error) {
	config, err := k.configs.Get(ctx, manifests.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var b *bundle
	for _, webhook := range config.Webhooks {
		pem := webhook.ClientConfig.CABundle
		switch {
		case !slices.Contains([]string{manifests.WebhookName, manifests.SystemWebhookName, manifests.KeepWebhookName}, webhook.Name):
			continue
		case b == nil:
			// A bundle that does not parse counts as empty, and so gets rewritten.
			cas, _ := cert.ParseCertsPEM(pem)
			cas = slices.DeleteFunc(cas, func(ca *x509.Certificate) bool { return time.Now().After(ca.NotAfter) })
			b = &bundle{resourceVersion: config.ResourceVersion, pem: pem, cas: cas}
		case !bytes.Equal(pem, b.pem):
			b.pem = nil
		}
		b.webhooks = append(b.webhooks, webhook.Name)
	}
	return b, nil
}

// trusts reports whether an API server with this bundle accepts c.
func (b *bundle) trusts(c *certificate) bool {
	return slices.ContainsFunc(b.cas, c.ca.Equal)
}

// writeBundle replaces old with cas, or gets a conflict if old is out of date.
// It patches, so that fields which this client does not know survive.
func (k *Keeper) writeBundle(ctx context.Context, old *bundle, cas []*x509.Certificate) error {
	encoded, err := cert.EncodeCertificates(cas...)
	if err != nil {
		return err
	}
	if bytes.Equal(encoded, old.pem) {
		return nil
	}
	config := admissionapply.MutatingWebhookConfiguration(manifests.Name).WithResourceVersion(old.resourceVersion)
	for _, name := range old.webhooks {
		config.WithWebhooks(admissionapply.MutatingWebhook().
			WithName(name).
			WithClientConfig(admissionapply.WebhookClientConfig().WithCABundle(encoded...)))
	}
	patch, err := json.Marshal(config)
	if err != nil {
		return err
	}
	_, err = k.configs.Patch(ctx, manifests.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{FieldManager: manifests.Name})
	return err
}
