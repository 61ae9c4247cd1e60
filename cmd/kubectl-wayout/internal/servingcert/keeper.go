// Package servingcert keeps the webhook's serving certificate valid and trusted.
//
// The replicas share the newest certificate in a Secret, and have no leader.
// Whether the last one grew old, was deleted or was damaged, the steps are the
// same:
//
//  1. One replica writes a new certificate, from a new CA, to the Secret.
//  2. One adds that CA to the webhook's caBundle, beside the old one.
//  3. Each serves the old certificate, from memory, until it has seen the new
//     CA in the bundle for noticeTime.
//  4. After overlapTime, one takes the old CA out.
//
// Each replica measures those times itself, so their clocks need not agree.
package servingcert

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	admissionclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/manifests"
)

const (
	// noticeTime is how long API servers get to notice a new CA. They watch the
	// configuration, so they normally need milliseconds.
	noticeTime = 10 * time.Second

	// overlapTime is how long the other replicas get to leave an old CA.
	overlapTime = 5 * time.Minute

	// checkInterval is the longest time between checks. Watches prompt the others.
	checkInterval = time.Minute
	checkTimeout  = 30 * time.Second
	retryInterval = 2 * time.Second

	// maxRetries is how often one check starts over after a conflict.
	maxRetries = 5
)

// A Keeper holds the certificate that one replica serves. It has one soon after
// Start is called. The other methods are safe at any time.
type Keeper struct {
	secrets coreclient.SecretInterface
	configs admissionclient.MutatingWebhookConfigurationInterface
	onError func(error)

	serving atomic.Pointer[certificate]

	// The newest CA, and since when this replica has seen it in the bundle.
	published      *x509.Certificate
	publishedSince time.Time
}

// New returns a Keeper that has no certificate yet. It tells onError
// of each failure that it will retry and each fault that it mends.
func New(config *rest.Config, onError func(error)) (*Keeper, error) {
	core, err := coreclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	admission, err := admissionclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Keeper{
		secrets: core.Secrets(cluster.Namespace),
		configs: admission.MutatingWebhookConfigurations(),
		onError: onError,
	}, nil
}

// GetCertificate returns the certificate to serve, for a [tls.Config].
func (k *Keeper) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	serving := k.serving.Load()
	if serving == nil {
		return nil, errors.New("there is no serving certificate yet")
	}
	return &serving.pair, nil
}

// NotAfter returns when the certificate being served expires, or the zero time
// if there is none yet.
func (k *Keeper) NotAfter() time.Time {
	serving := k.serving.Load()
	if serving == nil {
		return time.Time{}
	}
	return serving.pair.Leaf.NotAfter
}

// Start keeps the certificate and the bundle right until ctx ends, and then
// returns nil. While the API server fails, the last certificate stays in use.
func (k *Keeper) Start(ctx context.Context) error {
	changed := make(chan struct{}, 1)
	var watches sync.WaitGroup
	defer watches.Wait()
	watches.Go(func() { k.follow(ctx, k.secrets.Watch, manifests.CertificateSecret, changed) })
	watches.Go(func() { k.follow(ctx, k.configs.Watch, manifests.Name, changed) })
	for {
		next, err := k.check(ctx)
		if err != nil && ctx.Err() == nil {
			k.onError(err)
			next = retryInterval
		}
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		case <-time.After(next):
		}
	}
}

type watchFunc func(context.Context, metav1.ListOptions) (watch.Interface, error)

// follow signals each change of the named object until ctx ends. A new watch
// starts with the object as it is, and only a deletion between two watches has
// to wait for checkInterval.
func (k *Keeper) follow(ctx context.Context, start watchFunc, name string, changed chan<- struct{}) {
	for {
		watcher, err := start(ctx, metav1.SingleObject(metav1.ObjectMeta{Name: name}))
		if err == nil {
			for range watcher.ResultChan() {
				select {
				case changed <- struct{}{}:
				default: // a check is already due
				}
			}
			watcher.Stop()
		} else if ctx.Err() == nil {
			k.onError(fmt.Errorf("watching %s for the serving certificate: %w", name, err))
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(retryInterval):
		}
	}
}

// check takes the steps that are due, starting over if another replica wrote
// first. It returns the time until the next check.
func (k *Keeper) check(ctx context.Context) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	// client-go's RetryOnConflict would turn a timeout into a success.
	next, err := k.advance(ctx)
	for retries := 0; apierrors.IsConflict(err) && retries < maxRetries; retries++ {
		next, err = k.advance(ctx)
	}
	if err != nil {
		return 0, fmt.Errorf("keeping the serving certificate: %w", err)
	}
	return next, nil
}

func (k *Keeper) advance(ctx context.Context) (time.Duration, error) {
	// The bundle is read first, so that no CA in it is newer than the Secret's.
	bundle, err := k.readBundle(ctx)
	if err != nil {
		return 0, err
	}
	newest, err := k.newest(ctx)
	if err != nil {
		return 0, err
	}
	if bundle == nil {
		k.onError(fmt.Errorf("no pod gets the proxy: there is no MutatingWebhookConfiguration %s with the webhook %s",
			manifests.Name, manifests.WebhookName))
		k.serving.Store(newest)
		return checkInterval, nil
	}

	if !bundle.trusts(newest) || !newest.ca.Equal(k.published) {
		k.published = nil
	}
	cas := []*x509.Certificate{newest.ca}
	if k.published == nil || time.Since(k.publishedSince) < overlapTime {
		cas = append(cas, slices.DeleteFunc(slices.Clone(bundle.cas), newest.ca.Equal)...)
	}
	if err := k.writeBundle(ctx, bundle, cas); err != nil {
		return 0, err
	}
	if k.published == nil {
		k.published, k.publishedSince = newest.ca, time.Now()
	}

	// Waiting helps only while something that API servers trust can be served:
	// by this replica or, if this one is starting, perhaps by another.
	serving := k.serving.Load()
	covered := len(cas) > 1 && (serving == nil || bundle.trusts(serving))
	if left := noticeTime - time.Since(k.publishedSince); covered && left > 0 {
		return left, nil
	}
	k.serving.Store(newest)
	return checkInterval, nil
}
