package credentials

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"
)

// settleTime is how long new input must stay the same. Files that someone
// writes one by one, unlike the kubelet's, pass through mixed states.
const settleTime = 100 * time.Millisecond

// WatchOptions adjust [File.Watch]. The zero value works.
type WatchOptions struct {
	// Interval is the time between looks; zero means half a second. Each
	// look reads every source, so choose longer for one that calls an API.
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
	merged := f.look(ctx)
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
		if seen := f.look(ctx); !seen.equal(merged) {
			if !sleep(ctx, settleTime) || !f.look(ctx).equal(seen) {
				continue
			}
			merged = seen
			result, mergeErr = seen.merge(ctx)
		}
		written, err := false, mergeErr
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

func sameError(a, b error) bool { return fmt.Sprint(a) == fmt.Sprint(b) }

// An input is the config and every source, as they were at one look.
type input struct {
	file     File
	config   []byte
	err      error
	readings []reading
}

// A reading is a Source that repeats what another once gave.
type reading struct {
	name   string
	values Values
	err    error
}

func (r reading) Read(context.Context) (Values, error) { return maps.Clone(r.values), r.err }
func (r reading) String() string                       { return r.name }

func (f File) look(ctx context.Context) input {
	in := input{file: f}
	in.config, in.err = f.readConfig()
	in.file.Sources = slices.Clone(f.Sources)
	for i, source := range f.Sources {
		if source == nil {
			continue // for Merge to refuse
		}
		r := reading{name: sourceName(source, i)}
		r.values, r.err = source.Read(ctx)
		in.readings, in.file.Sources[i] = append(in.readings, r), r
	}
	return in
}

func (in input) equal(other input) bool {
	return bytes.Equal(in.config, other.config) && sameError(in.err, other.err) &&
		slices.EqualFunc(in.readings, other.readings, func(a, b reading) bool {
			return sameError(a.err, b.err) && maps.EqualFunc(a.values, b.values, func(x, y Secret) bool { return x.Reveal() == y.Reveal() })
		})
}

func (in input) merge(ctx context.Context) (Result, error) {
	if in.err != nil {
		return Result{}, in.err
	}
	return in.file.merge(ctx, in.config)
}
