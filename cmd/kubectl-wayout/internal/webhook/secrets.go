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
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/keymutex"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	"github.com/wayout/wayout/internal/inject"
)

// maxAttempts bounds how often a write starts again after losing a race.
const maxAttempts = 5

var (
	errForeign = fmt.Errorf("it is someone else's, since it lacks the label %s=%s; rename or delete it",
		cluster.ManagedByLabel, cluster.WebhookName)
	errNotOptedIn = fmt.Errorf("the namespace lacks the label %s=%s", cluster.InjectLabel, cluster.Enabled)
	errRaced      = errors.New("it keeps changing")
)

// A secretID names a Secret.
type secretID = types.NamespacedName

// A version is one state of one Secret.
type version struct {
	uid             types.UID
	resourceVersion string
}

func versionOf(secret metav1.Object) version {
	return version{secret.GetUID(), secret.GetResourceVersion()}
}

// secrets adds keys to the Secrets of each namespace, and keeps their values current.
type secrets struct {
	store     store
	snapshots *snapshots
	metrics   *metrics
	log       *slog.Logger
	writing   keymutex.KeyMutex // by namespace, so that a burst of pods makes one write

	mu      sync.Mutex
	checked map[secretID]checkedSecret
}

func newSecrets(store store, snapshots *snapshots, metrics *metrics, log *slog.Logger) *secrets {
	const locks = 64
	return &secrets{
		store: store, snapshots: snapshots, metrics: metrics, log: log,
		writing: keymutex.NewHashed(locks), checked: map[secretID]checkedSecret{},
	}
}

// A checkedSecret records that one version of a Secret had a snapshot's
// values, which spares reading that version again.
type checkedSecret struct {
	version version
	digest  [sha256.Size]byte
	keys    sets.Set[string] // but for those that are about to be removed
	hmacKey []byte
}

// A goal is what [secrets.update] is to do to a Secret, besides bringing its values up to date.
type goal struct {
	secretID
	needed sets.Set[string] // with [itself], a Secret that is missing is created
	dryRun bool
}

// expected returns what [secrets.ensure] gives if nothing has changed.
func (s *secrets) expected(namespace string) inputs {
	return inputs{s.snapshots.current(), s.lastChecked(secretID{Namespace: namespace, Name: cluster.CompanionSecret}).hmacKey}
}

// ensure returns once the namespace's Secrets meet a pod's needs, with the inputs that they suit.
//
// It trusts the watch, and so mostly asks the API server nothing. If a Secret was
// deleted a moment ago, the pruner restores it when the watch tells.
func (s *secrets) ensure(ctx context.Context, namespace string, n needs, dryRun bool) (companion inputs, err error) {
	for _, name := range slices.Backward(secretNames) { // the companion is last
		if n[name] == nil {
			continue
		}
		id := secretID{Namespace: namespace, Name: name}
		if companion, err = s.update(ctx, goal{id, n[name], dryRun}, s.store.watchedSecret(id)); err != nil {
			return inputs{}, fmt.Errorf("preparing the Secret %s: %w", id, err)
		}
	}
	return companion, nil
}

// update reaches a goal, given the Secret's metadata as last seen, or else nil.
func (s *secrets) update(ctx context.Context, g goal, seen metav1.Object) (inputs, error) {
	if in, ok := s.upToDate(g, seen); ok {
		return in, nil
	}
	s.writing.LockKey(g.Namespace)
	defer s.writing.UnlockKey(g.Namespace) //nolint:errcheck // It never fails.

	// Another request may have done the work meanwhile.
	if s.isFollowing(g.secretID) {
		if live, err := s.store.getMetadata(ctx, g.secretID); err == nil {
			if in, ok := s.upToDate(g, live); ok {
				return in, nil
			}
		}
	}
	for range maxAttempts {
		in, err := s.reconcile(ctx, g)
		switch {
		case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), errors.Is(err, errRaced):
		case err == nil && in.snapshot.digest != s.snapshots.current().digest:
			// The settings changed under the write, perhaps unseen by their sweep.
		default:
			return in, err
		}
	}
	return inputs{}, errRaced
}

// upToDate reports whether this version of the Secret is known to meet the goal.
func (s *secrets) upToDate(g goal, seen metav1.Object) (inputs, bool) {
	checked, current := s.lastChecked(g.secretID), s.snapshots.current()
	return inputs{current, checked.hmacKey},
		seen != nil && checked.version == versionOf(seen) && checked.digest == current.digest && checked.keys.IsSuperset(g.needed)
}

// isFollowing reports whether some version of a Secret had the current values.
func (s *secrets) isFollowing(id secretID) bool {
	return s.lastChecked(id).digest == s.snapshots.current().digest
}

// reconcile reads the whole Secret, and writes what differs. The write fails
// with a conflict if the Secret has changed since, so that of two replicas one
// makes the HMAC key and the other reads it.
func (s *secrets) reconcile(ctx context.Context, g goal) (inputs, error) {
	secret, err := s.store.get(ctx, g.secretID)
	exists := err == nil
	switch {
	case apierrors.IsNotFound(err) && g.needed.Has(itself):
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: g.Namespace, Name: g.Name}}
	case err != nil:
		return inputs{}, err
	case !isOurs(secret):
		return inputs{}, errForeign
	}

	in := inputs{s.snapshots.current(), inject.Key(secret.Data)}
	changes, unneeded := in.changesTo(g.Name, secret.Data, g.needed), unneededKeys(secret).Difference(g.needed)
	if len(changes) == 0 && unneeded.Equal(unneededKeys(secret)) {
		s.remember(g.secretID, secret, heldKeys(secret.Data), in)
		return in, nil
	}

	// Any pod can send the webhook a review, and a tenant can label a Secret as
	// ours. Only the namespace's label shows that it may have the password.
	if _, err := optedIn(s.store.getNamespace(ctx, g.Namespace)); err != nil {
		return inputs{}, err
	}
	if g.dryRun {
		return in, nil
	}

	// A version that this replica has not seen may hold newer settings than its
	// own. Those read after the Secret cannot be older. If they cannot be read,
	// only missing keys are safe to write.
	mayReplace := true
	if exists && s.lastChecked(g.secretID).version != versionOf(secret) {
		in.snapshot, mayReplace = s.snapshots.latest(ctx)
		changes = in.changesTo(g.Name, secret.Data, g.needed)
	}
	keys := heldKeys(secret.Data)
	for key, value := range changes {
		switch {
		case !mayReplace && keys.Has(key) && key != inject.RevisionKey:
			delete(changes, key)
		case value == nil:
			keys.Delete(key)
		default:
			keys.Insert(key)
		}
	}

	written, err := s.write(ctx, secret, changes, unneeded)
	if err != nil {
		return inputs{}, err
	}
	if mayReplace {
		s.remember(g.secretID, written, keys, in)
	}
	return in, nil
}

// optedIn passes on the result of reading a namespace, or errNotOptedIn.
func optedIn(namespace metav1.Object, err error) (metav1.Object, error) {
	if err == nil && namespace.GetLabels()[cluster.InjectLabel] != cluster.Enabled {
		return nil, errNotOptedIn
	}
	return namespace, err
}

// write changes a Secret's data and its list of unneeded keys, or creates it if it has no UID.
func (s *secrets) write(
	ctx context.Context, secret *corev1.Secret, changes map[string][]byte, unneeded sets.Set[string],
) (written metav1.Object, err error) {
	switch {
	case len(changes) == 0 && unneeded.Equal(unneededKeys(secret)):
		return secret, nil
	case secret.UID == "":
		written, err = s.store.create(ctx, secretID{Namespace: secret.Namespace, Name: secret.Name}, changes)
	default:
		written, err = s.store.patch(ctx, secret, changes, annotationsFor(secret.Data, changes, unneeded))
		if apierrors.IsNotFound(err) {
			err = errRaced
		}
	}
	if err == nil && len(changes) > 0 {
		s.metrics.secretWrites.Add(1)
		s.log.Info("wrote a Secret", "namespace", secret.Namespace, "name", secret.Name, "keys", slices.Sorted(maps.Keys(changes)))
	}
	return written, err
}

func (s *secrets) lastChecked(id secretID) checkedSecret {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.checked[id]
}

func (s *secrets) remember(id secretID, secret metav1.Object, keys sets.Set[string], in inputs) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.checked[id] = checkedSecret{versionOf(secret), in.snapshot.digest, keys.Difference(unneededKeys(secret)), bytes.Clone(in.hmacKey)}
}
