package credentials

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"
)

// debounceTime is how long new input must stay the same. Files that someone
// writes one by one, unlike the kubelet's, pass through mixed states.
const debounceTime = 100 * time.Millisecond

// WatchOptions adjust [File.Watch]. The zero value works.
type WatchOptions struct {
	// Interval is the time between polls; zero means half a second. Each
	// poll reads every source, so choose longer for one that calls an API.
	Interval time.Duration

	// OnUpdate is called after the first merge, after each later one that
	// writes the output or ends a failure, and once for each new failure.
	OnUpdate func(Result, error)
}

// Watch is [File.Write], and then again whenever the config or a source
// changes, until ctx ends. It also restores an output that was changed or
// removed. A bad update keeps the last good file, and goes to OnUpdate.
//
// Watch returns an error only if the first merge fails.
//
// It polls, which works for every kind of source and file system, and cannot
// miss a volume's ..data swap.
func (f File) Watch(ctx context.Context, options WatchOptions) error {
	if options.Interval <= 0 {
		options.Interval = 500 * time.Millisecond
	}
	if options.OnUpdate == nil {
		options.OnUpdate = func(Result, error) {}
	}
	merged := f.snapshot(ctx)
	result, mergeErr := merged.merge(ctx)
	failure := mergeErr
	if failure == nil {
		_, failure = f.store(result)
	}
	if failure != nil {
		return failure
	}
	options.OnUpdate(result, nil)

	for sleep(ctx, options.Interval) {
		if seen := f.snapshot(ctx); !seen.equal(merged) {
			if !sleep(ctx, debounceTime) || !f.snapshot(ctx).equal(seen) {
				continue
			}
			merged = seen
			result, mergeErr = seen.merge(ctx)
		}
		written := false
		err := mergeErr
		if err == nil {
			written, err = f.store(result)
		}
		switch {
		case ctx.Err() != nil:
		case err == nil && (written || failure != nil):
			options.OnUpdate(result, nil)
		case err != nil && !sameError(err, failure):
			options.OnUpdate(Result{}, err)
		}
		failure = err
	}
	return nil
}

// sleep waits for d, and reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// sameError reports whether two errors, which may be nil, would tell a person the
// same.
func sameError(a, b error) bool { return fmt.Sprint(a) == fmt.Sprint(b) }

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
	return bytes.Equal(in.config, other.config) && sameError(in.err, other.err) &&
		slices.EqualFunc(in.sources, other.sources, func(a, b *fixedSource) bool {
			return sameError(a.err, b.err) && maps.EqualFunc(a.values, b.values, func(x, y Secret) bool { return x.Reveal() == y.Reveal() })
		})
}

func (in inputs) merge(ctx context.Context) (Result, error) {
	if in.err != nil {
		return Result{}, in.err
	}
	return in.file.merge(ctx, in.config)
}
