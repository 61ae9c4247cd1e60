package webhook

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	"github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/internal/sidecar"
)

// A list of pods misses those that a replica has admitted and the API server has yet
// to store. So a key is removed in steps:
//
//  1. The pruner finds no pod that needs it, and names it in [unneededAnnotation].
//  2. A replica that admits a pod which needs it takes it out of there.
//  3. Once one version of the Secret has lasted for pruneGrace, every pod that was
//     admitted before step 1 is stored. If still none needs the key, it goes, by a
//     write that fails if the Secret has changed.
//
// A replica of an older release skips step 2, and a person may delete a Secret. So each
// change of a Secret is followed by another look, which restores what pods lack.
const (
	pruneGrace = 40 * time.Second // an API server gives up on a pod's creation after 34 s
	pruneDelay = time.Second      // from a change to the look, so that a new pod is stored

	// Pods are listed and not watched, since a watch would cost time for each pod of the
	// cluster. The shorter interval is for a namespace that holds what its next pod will not need.
	pruneSoon  = time.Minute
	pruneLater = 5 * time.Minute
)

// A pruner makes the keys of each namespace's Secrets those that its pods need.
type pruner struct {
	*secrets
	queue  workqueue.TypedDelayingInterface[string] // of namespaces
	marked map[string]map[version]time.Time         // by namespace: when step 1 was first seen
}

func newPruner(s *secrets) *pruner {
	return &pruner{s, workqueue.NewTypedDelayingQueue[string](), map[string]map[version]time.Time{}}
}

// changed tells that a namespace, or one of its Secrets, has changed.
func (p *pruner) changed(namespace string, deleted bool) {
	p.queue.AddAfter(namespace, pruneDelay)
	if deleted { // a pod that counts on the Secret may be slow to be stored
		time.AfterFunc(pruneGrace, func() { p.queue.Add(namespace) })
	}
}

// run looks at one namespace at a time, until ctx ends.
func (p *pruner) run(ctx context.Context, onError func(error)) {
	context.AfterFunc(ctx, p.queue.ShutDown)
	for {
		namespace, _ := p.queue.Get()
		if ctx.Err() != nil {
			return
		}
		next, err := p.look(ctx, namespace)
		switch {
		case apierrors.IsConflict(err), errors.Is(err, errRaced), errors.Is(err, errNoSettings):
			next = pruneDelay
		case err != nil && ctx.Err() == nil:
			onError(fmt.Errorf("fitting the Secrets of the namespace %s to its pods: %w", namespace, err))
			next = pruneSoon
		}
		p.queue.Done(namespace)
		if next > 0 {
			p.queue.AddAfter(namespace, next)
		}
	}
}

// look takes each of a namespace's Secrets a step on, and returns when to look again, or zero.
func (p *pruner) look(ctx context.Context, namespace string) (next time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	current := p.snapshots.current()
	if current == nil {
		return 0, errNoSettings
	}
	watched := p.store.watchedNamespace(namespace)
	if watched != nil && watched.GetDeletionTimestamp() != nil ||
		watched == nil && !slices.ContainsFunc(secretNames, func(name string) bool {
			return p.store.watchedSecret(secretID{Namespace: namespace, Name: name}) != nil
		}) {
		delete(p.marked, namespace)
		return 0, nil
	}

	listed, needed := time.Now(), needs{}
	if err := p.store.eachPod(ctx, namespace, func(pod *corev1.Pod) { needed.addPod(pod, current) }); err != nil {
		return 0, fmt.Errorf("listing pods: %w", err)
	}
	marked := map[version]time.Time{}
	for _, name := range secretNames {
		id := secretID{Namespace: namespace, Name: name}
		if needed[name] == nil && p.store.watchedSecret(id) == nil {
			continue
		}
		secret, err := p.restore(ctx, goal{secretID: id, needed: needed[name]}, watched != nil)
		if isNotOursToKeep(err) {
			continue
		} else if err != nil {
			return 0, err
		}
		since, seen := p.marked[namespace][versionOf(secret)]
		if !seen {
			since = time.Now()
		}
		if err := p.prune(ctx, secret, needed[name], listed.Sub(since) >= pruneGrace); err != nil {
			return 0, err
		}

		due := pruneLater
		switch {
		case len(unneededKeys(secret)) > 0:
			marked[versionOf(secret)], due = since, max(time.Until(since.Add(pruneGrace)), pruneDelay)
		case watched == nil, name == cluster.CompanionSecret && hasMoreThan(secret, current.plan):
			due = pruneSoon
		}
		if next == 0 || due < next {
			next = due
		}
	}
	p.marked[namespace] = marked
	return next, nil
}

// hasMoreThan reports whether a companion holds a key that a plan does not.
func hasMoreThan(companion *corev1.Secret, plan *inject.Plan) bool {
	return !sets.KeySet(plan.Data()).Insert(inject.RevisionKey).IsSuperset(sets.KeySet(companion.Data))
}

// restore returns a Secret. In a namespace that has opted in, it first adds what pods
// lack, and the values that the Secret missed while the namespace had not.
func (p *pruner) restore(ctx context.Context, g goal, isOptedIn bool) (*corev1.Secret, error) {
	secret, err := p.store.get(ctx, g.secretID)
	isBehind := err == nil && (!heldKeys(secret.Data).IsSuperset(g.needed) || !p.isFollowing(g.secretID))
	if isOptedIn && (isBehind || apierrors.IsNotFound(err)) {
		if _, err := p.update(ctx, g, nil); err != nil {
			return nil, err
		}
		secret, err = p.store.get(ctx, g.secretID)
	}
	if err == nil && !isOurs(secret) {
		return nil, errForeign
	}
	return secret, err
}

// prune takes step 1, and step 3 if this version of the Secret is ripe for it.
func (p *pruner) prune(ctx context.Context, secret *corev1.Secret, needed sets.Set[string], ripe bool) error {
	unneeded := sets.New(itself)
	if needed.Has(itself) {
		unneeded = sets.KeySet(secret.Data).Difference(needed)
		if needed.Has(sidecar.SettingsKey) { // whatever this replica's settings say, since they may lag
			unneeded.Delete(optionalRelayKeys...)
		}
		maps.DeleteFunc(unneeded, func(key string, _ sets.Empty) bool {
			return secret.Name != cluster.CompanionSecret || key == inject.RevisionKey || !inject.IsCompanionKey(key)
		})
	}
	removals := map[string][]byte{}
	if ripe {
		for key := range unneeded.Intersection(unneededKeys(secret)) {
			removals[key] = nil
			unneeded.Delete(key)
		}
	}
	if _, whole := removals[itself]; !whole {
		_, err := p.write(ctx, secret, removals, unneeded)
		return err
	}
	err := p.store.delete(ctx, secret)
	if apierrors.IsNotFound(err) { // another replica was first
		return nil
	} else if err == nil {
		p.metrics.secretWrites.Add(1)
		p.log.Info("deleted a Secret that no pod needs", "namespace", secret.Namespace, "name", secret.Name)
	}
	return err
}
