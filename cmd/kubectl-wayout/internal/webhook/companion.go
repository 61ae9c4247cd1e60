package webhook

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/keymutex"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	"github.com/wayout/wayout/internal/inject"
)

// managedByLabel is [cluster.WebhookName] on the companions that the webhook
// made. It is stored in clusters, so it stays.
const managedByLabel = "app.kubernetes.io/managed-by"

// maxAttempts bounds how often a write starts again after losing a race.
const maxAttempts = 5

var (
	errForeign = fmt.Errorf("it is someone else's, since it lacks the label %s=%s; rename or delete it",
		managedByLabel, cluster.WebhookName)
	errNotOptedIn = fmt.Errorf("the namespace lacks the label %s=%s", cluster.InjectLabel, cluster.Enabled)
	errRaced      = errors.New("it keeps changing")
)

// companions keeps the companion Secret of each namespace up to date.
type companions struct {
	store     secretStore
	snapshots *snapshots
	metrics   *metrics
	log       *slog.Logger
	writing   keymutex.KeyMutex // by namespace, so that a burst of pods makes one write

	mu      sync.Mutex
	checked map[string]checkedCompanion // by namespace
}

func newCompanions(store secretStore, snapshots *snapshots, metrics *metrics, log *slog.Logger) *companions {
	const locks = 64
	return &companions{
		store: store, snapshots: snapshots, metrics: metrics, log: log,
		writing: keymutex.NewHashed(locks), checked: map[string]checkedCompanion{},
	}
}

// A checkedCompanion records that one version of a Secret had a snapshot's
// content, which spares reading that version again.
type checkedCompanion struct {
	uid             types.UID
	resourceVersion string
	digest          [sha256.Size]byte
	hmacKey         []byte
}

func (c checkedCompanion) isVersion(secret metav1.Object) bool {
	return c.uid == secret.GetUID() && c.resourceVersion == secret.GetResourceVersion()
}

// inputs are what a pod's injection is worked out from.
type inputs struct {
	snapshot *snapshot
	hmacKey  []byte
}

func (in inputs) equal(other inputs) bool {
	return in.snapshot == other.snapshot && bytes.Equal(in.hmacKey, other.hmacKey)
}

// A writeMode says how far [companions.update] may go.
type writeMode int

const (
	writeNothing writeMode = iota
	writeExisting
	writeOrCreate
)

// expected returns what [companions.ensure] gives if nothing has changed.
func (c *companions) expected(namespace string) inputs {
	return inputs{c.snapshots.current(), c.lastChecked(namespace).hmacKey}
}

// ensure returns once the namespace's companion suits the inputs that it gives.
//
// It asks the API server each time, though for the metadata alone. A watch
// would learn too late of a Secret or a namespace that was just deleted, and
// the pod would wait on the kubelet's back-off.
func (c *companions) ensure(ctx context.Context, namespace string, mode writeMode) (inputs, error) {
	live, err := c.store.getMetadata(ctx, namespace)
	if apierrors.IsNotFound(err) {
		c.forget(namespace)
		return c.update(ctx, namespace, mode, nil)
	}
	if err != nil {
		return inputs{}, err
	}
	return c.update(ctx, namespace, mode, live)
}

// update does what ensure does, given the Secret's metadata or else nil.
func (c *companions) update(ctx context.Context, namespace string, mode writeMode, live metav1.Object) (inputs, error) {
	if in, ok := c.upToDate(namespace, live); ok {
		return in, nil
	}
	c.writing.LockKey(namespace)
	defer c.writing.UnlockKey(namespace) //nolint:errcheck // It never fails.

	// Another request may have done the work meanwhile.
	if c.lastChecked(namespace).digest == c.snapshots.current().digest {
		if live, err := c.store.getMetadata(ctx, namespace); err == nil {
			if in, ok := c.upToDate(namespace, live); ok {
				return in, nil
			}
		}
	}
	for range maxAttempts {
		in, err := c.reconcile(ctx, namespace, mode)
		switch {
		case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), errors.Is(err, errRaced):
		case err == nil && in.snapshot.digest != c.snapshots.current().digest:
			// The settings changed under the write, perhaps unseen by their sweep.
		default:
			return in, err
		}
	}
	return inputs{}, errRaced
}

// upToDate reports whether this version of the Secret is known to have what
// the current settings ask for.
func (c *companions) upToDate(namespace string, live metav1.Object) (inputs, bool) {
	checked, current := c.lastChecked(namespace), c.snapshots.current()
	return inputs{current, checked.hmacKey}, live != nil && checked.isVersion(live) && checked.digest == current.digest
}

// reconcile reads the whole Secret, and writes what differs. The write fails
// with a conflict if the Secret has changed since, so that of two replicas one
// makes the HMAC key and the other reads it.
func (c *companions) reconcile(ctx context.Context, namespace string, mode writeMode) (inputs, error) {
	secret, err := c.store.get(ctx, namespace)
	exists := err == nil
	switch {
	case apierrors.IsNotFound(err) && mode != writeExisting:
		secret = &corev1.Secret{}
	case err != nil:
		return inputs{}, err
	case !isOurs(secret):
		return inputs{}, errForeign
	}

	in := inputs{c.snapshots.current(), inject.Key(secret.Data)}
	changes := in.changesTo(secret.Data)
	if len(changes) == 0 {
		c.remember(namespace, secret, in)
		return in, nil
	}

	// Any pod can send the webhook a review, and a tenant can label a Secret as
	// ours. Only the namespace's label shows that it may have the password.
	if err := c.store.checkOptedIn(ctx, namespace); err != nil {
		return inputs{}, err
	}
	if mode == writeNothing {
		return in, nil
	}

	// A version that this replica has not seen may hold newer settings than its
	// own. Those read after the Secret cannot be older. If they cannot be read,
	// only missing keys are safe to write.
	mayReplace := true
	if exists && !c.lastChecked(namespace).isVersion(secret) {
		in.snapshot, mayReplace = c.snapshots.latest(ctx)
		changes = in.changesTo(secret.Data)
	}
	if !mayReplace {
		for key := range secret.Data {
			if key != inject.RevisionKey {
				delete(changes, key)
			}
		}
	}

	written, err := c.write(ctx, namespace, secret, changes)
	if err != nil {
		return inputs{}, err
	}
	if mayReplace {
		c.remember(namespace, written, in)
	}
	return in, nil
}

// write makes the changes to a Secret, or creates it if it has no UID.
func (c *companions) write(ctx context.Context, namespace string, secret *corev1.Secret, changes map[string][]byte) (metav1.Object, error) {
	var written metav1.Object
	var err error
	switch {
	case len(changes) == 0:
		return secret, nil
	case secret.UID == "":
		written, err = c.store.create(ctx, namespace, changes)
	default:
		written, err = c.store.patch(ctx, secret, changes)
		if apierrors.IsNotFound(err) {
			err = errRaced
		}
	}
	if err == nil {
		c.metrics.secretWrites.Add(1)
		c.log.Info("wrote a companion Secret", "namespace", namespace, "keys", slices.Sorted(maps.Keys(changes)))
	}
	return written, err
}

// changesTo returns the values to set in a companion's data, where nil removes
// a key. No key that a pod may refer to is ever removed.
func (in inputs) changesTo(data map[string][]byte) map[string][]byte {
	changes := map[string][]byte{}
	if !bytes.Equal(data[inject.RevisionKey], in.hmacKey) {
		changes[inject.RevisionKey] = in.hmacKey
	}
	if _, ok := data[inject.UnusedKey]; ok {
		changes[inject.UnusedKey] = nil
	}
	for key, want := range in.snapshot.required {
		if !bytes.Equal(data[key], want) {
			changes[key] = want
		}
	}
	for key, want := range in.snapshot.retired {
		if have, ok := data[key]; ok && !bytes.Equal(have, want) {
			changes[key] = want
		}
	}
	return changes
}

func isOurs(secret metav1.Object) bool {
	return secret.GetLabels()[managedByLabel] == cluster.WebhookName
}

func (c *companions) lastChecked(namespace string) checkedCompanion {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.checked[namespace]
}

func (c *companions) remember(namespace string, secret metav1.Object, in inputs) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.checked[namespace] = checkedCompanion{secret.GetUID(), secret.GetResourceVersion(), in.snapshot.digest, bytes.Clone(in.hmacKey)}
}

func (c *companions) forget(namespace string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.checked, namespace)
}
