package webhook

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	"github.com/wayout/wayout/internal/inject"
)

var secretsResource = corev1.Resource("secrets")

// A fakeStore keeps a cluster in memory, and its watches never lag. Every namespace has
// opted in but for those in optedOut, and "plain" takes variables alone.
type fakeStore struct {
	beforeWrite func() // runs once

	mu       sync.Mutex
	secrets  map[secretID]*corev1.Secret
	pods     []*corev1.Pod // of "shop"
	replicas []*corev1.Pod // the webhook's own
	optedOut map[string]bool
	services []inject.Service
	newest   []inject.Service // the watch has not told of these
	watchers []func(string, bool)
	version  int
	calls    []string
	err      error // of every read of Secrets
}

func newFakeStore() *fakeStore {
	return &fakeStore{secrets: map[secretID]*corev1.Secret{}, optedOut: map[string]bool{"outsider": true}}
}

func companionOf(namespace string) secretID {
	return secretID{Namespace: namespace, Name: cluster.CompanionSecret}
}

// edit changes the cluster, and tells the watchers that "shop" has changed.
func (s *fakeStore) edit(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.tell("shop", false)
}

func (s *fakeStore) setPods(pods ...*corev1.Pod) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pods = pods
}

func (s *fakeStore) tell(namespace string, deleted bool) {
	for _, changed := range s.watchers {
		changed(namespace, deleted)
	}
}

// call records a request, and holds the lock until its result is called.
func (s *fakeStore) call(name string) (done func()) {
	s.mu.Lock()
	s.calls = append(s.calls, name)
	return s.mu.Unlock
}

// takeCalls returns the requests since the last time.
func (s *fakeStore) takeCalls() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	calls := strings.Join(s.calls, " ")
	s.calls = nil
	return calls
}

func (s *fakeStore) secret(id secretID) *corev1.Secret {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.secrets[id].DeepCopy()
}

func (s *fakeStore) value(namespace, key string) string {
	return string(s.secret(companionOf(namespace)).Data[key])
}

// holdings names the companion's keys in "shop", and then the suffixes of the Secrets of defaults.
func (s *fakeStore) holdings() string {
	var names []string
	for _, name := range secretNames {
		switch secret := s.secret(secretID{Namespace: "shop", Name: name}); {
		case secret == nil:
		case name == cluster.CompanionSecret:
			names = slices.Sorted(maps.Keys(secret.Data))
		default:
			names = append(names, strings.TrimPrefix(name, cluster.CompanionSecret))
		}
	}
	return strings.Join(names, " ")
}

func (s *fakeStore) watch(_ context.Context, changed func(string, bool)) error {
	s.edit(func() { s.watchers = append(s.watchers, changed) })
	return nil
}

func (s *fakeStore) watchedNamespace(name string) metav1.Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	namespace, _ := optedIn(s.namespace(name), nil)
	return namespace
}

func (s *fakeStore) namespace(name string) metav1.Object {
	labels := map[string]string{}
	if !s.optedOut[name] {
		labels[cluster.InjectLabel] = cluster.Enabled
	}
	switch name {
	case "plain":
		labels[inject.RelayLabel] = inject.RelayDisabled
	case "pulling":
		labels[inject.RelayLabel] = cluster.RelayEnabled
	}
	return &metav1.ObjectMeta{Name: name, Labels: labels}
}

func (s *fakeStore) watchedSecret(id secretID) metav1.Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	if secret := s.secrets[id]; secret != nil && isOurs(secret) {
		return secret.ObjectMeta.DeepCopy()
	}
	return nil
}

func (s *fakeStore) watchedServices() ([]inject.Service, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.services, true
}

func (s *fakeStore) getNamespace(_ context.Context, name string) (metav1.Object, error) {
	defer s.call("namespace")()
	return s.namespace(name), nil
}

func (s *fakeStore) listServices(_ context.Context, namespace string) ([]inject.Service, error) {
	defer s.call("services")()
	return slices.DeleteFunc(slices.Concat(s.services, s.newest), func(v inject.Service) bool { return v.Namespace != namespace }), nil
}

func (s *fakeStore) eachPod(_ context.Context, namespace string, visit func(*corev1.Pod)) error {
	defer s.call("pods")()
	for _, pod := range map[string][]*corev1.Pod{"shop": s.pods, cluster.Namespace: s.replicas}[namespace] {
		visit(pod)
	}
	return nil
}

func (s *fakeStore) read(call string, id secretID) (*corev1.Secret, error) {
	defer s.call(call)()
	if s.err == nil && s.secrets[id] == nil {
		return nil, apierrors.NewNotFound(secretsResource, id.Name)
	}
	return s.secrets[id].DeepCopy(), s.err
}

func (s *fakeStore) get(_ context.Context, id secretID) (*corev1.Secret, error) {
	return s.read("get", id)
}

func (s *fakeStore) getMetadata(_ context.Context, id secretID) (metav1.Object, error) {
	return s.read("metadata", id)
}

func (s *fakeStore) listMetadata(_ context.Context, name string) (list []metav1.PartialObjectMetadata, _ error) {
	defer s.call("list")()
	for id, secret := range s.secrets {
		if id.Name == name {
			list = append(list, metav1.PartialObjectMetadata{ObjectMeta: secret.ObjectMeta})
		}
	}
	return list, s.err
}

func (s *fakeStore) create(_ context.Context, id secretID, data map[string][]byte) (metav1.Object, error) {
	return s.write("create", &corev1.Secret{Data: map[string][]byte{}, ObjectMeta: metav1.ObjectMeta{
		Namespace: id.Namespace, Name: id.Name, UID: types.UID(id.String()),
		Labels: map[string]string{cluster.ManagedByLabel: cluster.WebhookName},
	}}, data)
}

func (s *fakeStore) patch(_ context.Context, old *corev1.Secret, data map[string][]byte, notes map[string]*string) (metav1.Object, error) {
	secret := old.DeepCopy()
	for key, value := range notes {
		if delete(secret.Annotations, key); value != nil {
			metav1.SetMetaDataAnnotation(&secret.ObjectMeta, key, *value)
		}
	}
	return s.write("patch", secret, data)
}

func (s *fakeStore) delete(_ context.Context, secret *corev1.Secret) error {
	_, err := s.write("delete", secret.DeepCopy(), nil)
	return err
}

func (s *fakeStore) write(call string, secret *corev1.Secret, data map[string][]byte) (metav1.Object, error) {
	if interrupt := s.beforeWrite; interrupt != nil {
		s.beforeWrite = nil
		interrupt()
	}
	defer s.call(call)()
	id := secretID{Namespace: secret.Namespace, Name: secret.Name}
	switch live := s.secrets[id]; {
	case live == nil && call != "create":
		return nil, apierrors.NewNotFound(secretsResource, id.Name)
	case live != nil && live.ResourceVersion != secret.ResourceVersion:
		return nil, apierrors.NewConflict(secretsResource, id.Name, errRaced)
	}
	s.version++
	secret.ResourceVersion = fmt.Sprint(s.version)
	maps.Copy(secret.Data, data)
	maps.DeleteFunc(secret.Data, func(_ string, value []byte) bool { return value == nil })
	if s.secrets[id] = secret; call == "delete" {
		delete(s.secrets, id)
	}
	s.tell(id.Namespace, call == "delete")
	return secret, nil
}

// configMapKeys has "proxy" in every namespace, and refuses "locked".
func (s *fakeStore) configMapKeys(_ context.Context, _, name string) ([]string, error) {
	defer s.call("configmap/" + name)()
	switch name {
	case "proxy":
		return []string{"REQUESTS_CA_BUNDLE"}, nil
	case "locked":
		return nil, apierrors.NewForbidden(corev1.Resource("configmaps"), name, http.ErrNotSupported)
	}
	return nil, apierrors.NewNotFound(corev1.Resource("configmaps"), name)
}
