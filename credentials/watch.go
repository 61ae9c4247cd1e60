package credentials

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/files"
)

// debounceTime is how long new input must stay the same. Files that someone
// writes one by one, unlike the kubelet's, pass through mixed states.
const debounceTime = 100 * time.Millisecond

// WatchOptions adjust [File.Watch]. The zero value works.
type WatchOptions struct {
	// Interval is the time between polls; zero means half a second. Each
	// poll reads every source but a [LiveSource] that is being watched, so
	// choose longer for any other that calls an API.
	Interval time.Duration

	// OnUpdate is called after the first merge, after each later one that
	// writes the output or ends a failure, and once for each new failure.
	OnUpdate func(Result, error)
}

// Watch is [File.Write], and then again whenever the config or a source
// changes, until ctx ends. It also restores an output that was changed or
// removed. A bad update keeps the last good file, and goes to OnUpdate. A
// config that is left with only white space and comments is a bad update. So is
// a source that goes missing or loses its keys: a later one never takes its place.
//
// Watch returns an error only if the first merge fails.
//
// A [LiveSource] is read when it says that it has changed. The rest is polled,
// which works on every file system, and cannot miss a volume's ..data swap.
func (f File) Watch(ctx context.Context, options WatchOptions) error {
	if options.Interval <= 0 {
		options.Interval = 500 * time.Millisecond
	}
	if options.OnUpdate == nil {
		options.OnUpdate = func(Result, error) {}
	}
	f.Sources = cacheLive(f.Sources)
	w := watcher{file: f}
	if err := w.start(ctx); err != nil {
		return err
	}
	options.OnUpdate(w.result, nil)

	changed := make(chan struct{}, 1) // holds a token if a LiveSource may have changed
	var watches sync.WaitGroup
	defer watches.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, source := range w.file.Sources {
		if cached, ok := source.(*cachedSource); ok {
			watches.Go(func() { cached.watch(ctx, changed) })
		}
	}

	var failure error
	for sleep(ctx, options.Interval, changed) {
		if seen := w.file.snapshot(ctx); !seen.equal(w.merged) {
			if !sleep(ctx, debounceTime, nil) || !w.file.snapshot(ctx).equal(seen) {
				continue
			}
			w.merge(ctx, seen)
		}
		written, err := w.store()
		switch {
		case ctx.Err() != nil:
		case errors.Is(err, files.ErrStale):
			continue // The next poll merges the edit.
		case err == nil && (written || failure != nil):
			options.OnUpdate(w.result, nil)
		case err != nil && !fault.Same(err, failure):
			options.OnUpdate(Result{}, err)
		}
		failure = err
	}
	return nil
}

// A watcher holds the latest merge of [File.Watch].
type watcher struct {
	file   File
	merged inputs
	result Result
	err    error

	// hadContent is set once the config has been more than blank. A blank config
	// may be where a file starts, but later it is one that is being written again.
	hadContent bool
}

// start makes the first merge, as [File.Write] does.
func (w *watcher) start(ctx context.Context) (err error) {
	for range maxMerges {
		w.merge(ctx, w.file.snapshot(ctx))
		_, err = w.store()
		if !errors.Is(err, files.ErrStale) {
			break
		}
	}
	w.hadContent = w.hadContent || w.file.inPlace()
	return err
}

// merge replaces the latest merge with that of in.
func (w *watcher) merge(ctx context.Context, in inputs) {
	w.merged = in
	switch {
	case in.err != nil:
		w.err = in.err
	case w.hadContent && isBlank(in.config):
		w.err = w.file.refuse("it has become empty of settings")
	default:
		w.result, w.err = in.file.merge(ctx, in.config)
		w.hadContent = !isBlank(in.config)
		if w.err == nil { // The sources after this one may be another identity, such as the caller's own.
			used := w.result.sourceIndex + 1
			w.file.Sources, w.merged.sources = w.file.Sources[:used], in.sources[:used]
		}
	}
}

// store writes the latest merge, or returns why it failed.
func (w *watcher) store() (written bool, err error) {
	if w.err != nil {
		return false, w.err
	}
	return w.file.store(w.merged.config, w.result)
}

// isBlank reports whether a config, in any encoding, has only white space, comments
// and "---". A program that generates one may write such a heading long before the rest.
func isBlank(config []byte) bool {
	text, err := files.Decode(config)
	if err != nil {
		return false
	}
	for line := range bytes.Lines(text) {
		line = bytes.TrimSpace(line)
		if len(line) > 0 && line[0] != '#' && line[0] != ';' && string(line) != "---" {
			return false
		}
	}
	return true
}

// sleep waits for d or for wake, and reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-ctx.Done():
		return false
	case <-wake:
		return true
	case <-time.After(d):
		return true
	}
}

// inputs are the config and every source, as they were at one moment. The file's
// sources are replaced by their snapshots, so a merge sees exactly what was compared.
type inputs struct {
	file    File
	config  []byte
	err     error
	sources []*fixedSource
}

// snapshot reads the config and every source once.
func (f File) snapshot(ctx context.Context) inputs {
	in := inputs{file: f}
	in.config, in.err = f.readConfig()
	in.file.Sources = slices.Clone(f.Sources)
	for i, source := range f.Sources {
		if source == nil {
			continue // for Merge to refuse
		}
		r := &fixedSource{name: sourceName(source, i)}
		r.values, r.err = source.Read(ctx)
		in.sources = append(in.sources, r)
		in.file.Sources[i] = r
	}
	return in
}

func (in inputs) equal(other inputs) bool {
	return bytes.Equal(in.config, other.config) && fault.Same(in.err, other.err) &&
		slices.EqualFunc(in.sources, other.sources, func(a, b *fixedSource) bool {
			same := func(x, y Secret) bool { return x.Reveal() == y.Reveal() }
			return fault.Same(a.err, b.err) && maps.EqualFunc(a.values, b.values, same)
		})
}
