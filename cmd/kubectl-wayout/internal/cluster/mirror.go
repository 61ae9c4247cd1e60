package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	reader "github.com/wayout/wayout/internal/cluster"
	"github.com/wayout/wayout/internal/fault"
)

const (
	pageSize      = 250
	firstRetry    = 250 * time.Millisecond
	slowestRetry  = 10 * time.Second
	watchLifetime = 5 * time.Minute
)

// A mirror keeps a summary T of each object of a resource. An informer would hold
// them all whole while it lists, which in a large cluster is more than the webhook may use.
type mirror[T comparable] struct {
	name      string // such as "Services"
	list      func(context.Context, metav1.ListOptions) (runtime.Object, error)
	watch     func(context.Context, metav1.ListOptions) (watch.Interface, error)
	summarize func(runtime.Object) T
	compare   func(a, b T) int // may be nil

	mu         sync.Mutex
	items      map[string]T // by key; nil until a list has succeeded
	counts     map[T]int    // how many items have each summary
	distinct   []T          // the keys of counts, or nil if they have changed
	generation int          // rises when they do
	denied     bool         // the latest list was forbidden
}

// key tells an object from the others of its resource.
func key(object runtime.Object) string {
	o := object.(metav1.Object)
	return o.GetNamespace() + "/" + o.GetName()
}

// values returns each distinct summary, and a number that rises when they change.
// The caller must not change the slice.
func (m *mirror[T]) values() (_ []T, generation int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.distinct == nil {
		m.distinct = slices.Clip(slices.Collect(maps.Keys(m.counts)))
		if m.compare != nil {
			slices.SortFunc(m.distinct, m.compare)
		}
	}
	return m.distinct, m.generation
}

// settled reports whether a list has succeeded, or is forbidden, so that waiting is no use.
func (m *mirror[T]) settled() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.items != nil || m.denied
}

// load lists the objects a page at a time, and returns the version to watch from.
func (m *mirror[T]) load(ctx context.Context) (version string, err error) {
	items := map[string]T{}
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		var page metav1.ListInterface
		if page, err = m.loadPage(ctx, options, items); err != nil {
			break
		}
		if version, options.Continue = page.GetResourceVersion(), page.GetContinue(); options.Continue == "" {
			break
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.denied = apierrors.IsForbidden(err); err != nil {
		return "", fmt.Errorf("listing %s: %w", m.name, err)
	}
	m.items, m.counts, m.distinct = items, map[T]int{}, nil
	for _, summary := range items {
		m.counts[summary]++
	}
	m.generation++
	return version, nil
}

func (m *mirror[T]) loadPage(ctx context.Context, options metav1.ListOptions, items map[string]T) (metav1.ListInterface, error) {
	ctx, cancel := context.WithTimeout(ctx, reader.ReadTimeout)
	defer cancel()
	page, err := m.list(ctx, options)
	if apierrors.IsNotFound(err) { // the server has no such resource
		return new(metav1.List), nil
	}
	if err != nil {
		return nil, err
	}
	return page.(metav1.ListInterface), meta.EachListItem(page, func(object runtime.Object) error {
		items[key(object)] = m.summarize(object)
		return nil
	})
}

// run keeps the summaries current until ctx ends. onLoad follows each list that
// succeeds, and onError hears once of each new failure. Either may be nil.
func (m *mirror[T]) run(ctx context.Context, onLoad func(), onError func(error)) {
	var version string
	var last error
	for delay := firstRetry; ; delay = min(2*delay, slowestRetry) {
		var err error
		began := time.Now()
		if version == "" {
			if version, err = m.load(ctx); err == nil && onLoad != nil {
				onLoad()
			}
		}
		if err == nil {
			version, err = m.follow(ctx, version)
		}
		if ctx.Err() != nil {
			return
		}
		if err != nil && !fault.Same(last, err) && onError != nil {
			onError(err)
		}
		if last = err; time.Since(began) > slowestRetry {
			delay = firstRetry
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
	}
}

// follow applies the events after a version until the server ends the watch. It
// returns the version to go on from, or "" if only a new list can tell what was missed.
func (m *mirror[T]) follow(ctx context.Context, version string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, watchLifetime+reader.ReadTimeout) // for a connection that died in silence
	defer cancel()
	events, err := m.watch(ctx, metav1.ListOptions{
		ResourceVersion: version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(watchLifetime.Seconds())),
	})
	if err != nil {
		return "", fmt.Errorf("watching %s: %w", m.name, err)
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		object, ok := event.Object.(metav1.Object)
		if !ok { // an error, most often that the version is too old
			return "", nil
		}
		version = object.GetResourceVersion()
		if event.Type != watch.Bookmark {
			m.apply(event)
		}
	}
	return version, nil
}

func (m *mirror[T]) apply(event watch.Event) {
	key, summary := key(event.Object), m.summarize(event.Object)
	m.mu.Lock()
	defer m.mu.Unlock()
	old, had := m.items[key]
	delete(m.items, key)
	if event.Type != watch.Deleted {
		m.items[key] = summary
		m.count(summary, +1)
	}
	if had {
		m.count(old, -1)
	}
}

func (m *mirror[T]) count(summary T, change int) {
	before := m.counts[summary]
	if m.counts[summary] += change; m.counts[summary] == 0 {
		delete(m.counts, summary)
	}
	if before == 0 || before+change == 0 {
		m.distinct = nil
		m.generation++
	}
}
