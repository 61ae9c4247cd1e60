package servingcert

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	coreapply "k8s.io/client-go/applyconfigurations/core/v1"
	admissionclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/manifests"
)

// An apiServer holds the two objects. Unlike client-go's fake, it refuses a
// write with an old resourceVersion.
type apiServer struct {
	mu       sync.Mutex
	version  int
	secret   *corev1.Secret
	config   *admissionv1.MutatingWebhookConfiguration
	history  []pastBundle
	watchers []*watch.RaceFreeFakeWatcher
	before   map[string]func() // runs once, before the next such request
	failures map[string]error
}

type pastBundle struct {
	since time.Time
	pem   []byte
}

var (
	errNotFound = apierrors.NewNotFound(corev1.Resource("objects"), "")
	errConflict = apierrors.NewConflict(corev1.Resource("objects"), "", errors.New("modified"))
)

func newAPIServer() *apiServer {
	return &apiServer{config: newConfig(nil), before: map[string]func(){}, failures: map[string]error{}}
}

func newConfig(bundle []byte) *admissionv1.MutatingWebhookConfiguration {
	return &admissionv1.MutatingWebhookConfiguration{Webhooks: []admissionv1.MutatingWebhook{
		{Name: manifests.WebhookName, ClientConfig: admissionv1.WebhookClientConfig{CABundle: bundle}},
	}}
}

// request runs handle with the lock held, unless the request is to fail.
func request[T any](s *apiServer, verb string, handle func() (T, error)) (none T, _ error) {
	s.mu.Lock()
	before := s.before[verb]
	delete(s.before, verb)
	s.mu.Unlock()
	if before != nil {
		before()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.failures[verb]; err != nil {
		return none, err
	}
	return handle()
}

// changed tells the watchers, and returns a new resourceVersion.
func (s *apiServer) changed() string {
	for _, watcher := range s.watchers {
		watcher.Modify(nil)
	}
	s.version++
	return strconv.Itoa(s.version)
}

func (s *apiServer) fail(verb string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures[verb] = err
}

func (s *apiServer) lastVersion() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.version
}

func (s *apiServer) secretData() map[string][]byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.secret.Data
}

// editSecret edits the Secret, or with nil deletes it.
func (s *apiServer) editSecret(edit func(*corev1.Secret)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	version := s.changed()
	if edit == nil {
		s.secret = nil
		return
	}
	edit(s.secret)
	s.secret.ResourceVersion = version
}

func (s *apiServer) setConfig(config *admissionv1.MutatingWebhookConfiguration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.storeConfig(config)
}

func (s *apiServer) storeConfig(config *admissionv1.MutatingWebhookConfiguration) {
	version := s.changed()
	s.config = config
	if config != nil && len(config.Webhooks) > 0 {
		config.ResourceVersion = version
		s.history = append(s.history, pastBundle{time.Now(), config.Webhooks[0].ClientConfig.CABundle})
	}
}

func (s *apiServer) bundleAt(when time.Time) (bundle []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, past := range s.history {
		if !past.since.After(when) {
			bundle = past.pem
		}
	}
	return bundle
}

func (s *apiServer) watch(ctx context.Context) (watch.Interface, error) {
	return request(s, "watch", func() (watch.Interface, error) {
		watcher := watch.NewRaceFreeFake()
		context.AfterFunc(ctx, watcher.Stop)
		s.watchers = append(s.watchers, watcher)
		return watcher, nil
	})
}

type secrets struct {
	coreclient.SecretInterface
	s *apiServer
}

func (c secrets) Get(context.Context, string, metav1.GetOptions) (*corev1.Secret, error) {
	return request(c.s, "get secret", func() (*corev1.Secret, error) {
		if c.s.secret == nil {
			return nil, errNotFound
		}
		return c.s.secret.DeepCopy(), nil
	})
}

func (c secrets) Apply(context.Context, *coreapply.SecretApplyConfiguration, metav1.ApplyOptions) (*corev1.Secret, error) {
	return request(c.s, "apply secret", func() (*corev1.Secret, error) {
		if c.s.secret == nil {
			c.s.secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{ResourceVersion: c.s.changed()}}
		}
		return c.s.secret.DeepCopy(), nil
	})
}

func (c secrets) Update(_ context.Context, secret *corev1.Secret, _ metav1.UpdateOptions) (*corev1.Secret, error) {
	return request(c.s, "update secret", func() (*corev1.Secret, error) {
		if c.s.secret == nil {
			return nil, errNotFound
		}
		if secret.ResourceVersion != c.s.secret.ResourceVersion {
			return nil, errConflict
		}
		c.s.secret = secret.DeepCopy()
		c.s.secret.ResourceVersion = c.s.changed()
		return c.s.secret.DeepCopy(), nil
	})
}

func (c secrets) Watch(ctx context.Context, _ metav1.ListOptions) (watch.Interface, error) {
	return c.s.watch(ctx)
}

type configs struct {
	admissionclient.MutatingWebhookConfigurationInterface
	s *apiServer
}

func (c configs) Get(context.Context, string, metav1.GetOptions) (*admissionv1.MutatingWebhookConfiguration, error) {
	return request(c.s, "get config", func() (*admissionv1.MutatingWebhookConfiguration, error) {
		if c.s.config == nil {
			return nil, errNotFound
		}
		return c.s.config.DeepCopy(), nil
	})
}

func (c configs) Patch(
	_ context.Context, _ string, _ types.PatchType, data []byte, _ metav1.PatchOptions, _ ...string,
) (*admissionv1.MutatingWebhookConfiguration, error) {
	return request(c.s, "patch config", func() (*admissionv1.MutatingWebhookConfiguration, error) {
		patch := new(admissionv1.MutatingWebhookConfiguration)
		if err := json.Unmarshal(data, patch); err != nil {
			return nil, err
		}
		if patch.ResourceVersion != "" && patch.ResourceVersion != c.s.config.ResourceVersion {
			return nil, errConflict
		}
		c.s.storeConfig(patch)
		return patch.DeepCopy(), nil
	})
}

func (c configs) Watch(ctx context.Context, _ metav1.ListOptions) (watch.Interface, error) {
	return c.s.watch(ctx)
}
