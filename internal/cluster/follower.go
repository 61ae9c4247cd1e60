package cluster

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/proxy"
)

// A state is where an attempt to refresh the settings leaves a [Follower].
// Where no read succeeded, the last good rules stay.
type state int

const (
	current       state = iota
	invalid             // the objects hold bad settings, which only an edit can mend
	unreachable         // the API server failed, or did not answer
	brieflyDenied       // access is denied, perhaps by a starting server; not reported yet
	denied              // the denial has lasted
	unwatched           // the settings were read, but a watch stays denied
)

// A Follower keeps the result of [Read] current.
type Follower struct {
	client   *Client
	onRead   func(*proxy.Rules)
	onError  func(error)
	settings atomic.Pointer[Settings]
	lastErr  atomic.Pointer[error]
	missing  atomic.Pointer[[]Object] // at the last good read

	mu      sync.Mutex // held for each read, so that an older one cannot win
	reader  *reader
	denials denialTimer
}

// NewFollower returns a Follower that has contacted nothing yet. onRead gets the
// result of each good read, and onError hears once of each new failure or warning.
// Either may be nil, and calls never overlap.
func NewFollower(config *rest.Config, options Options, onRead func(*proxy.Rules), onError func(error)) (*Follower, error) {
	config = rest.CopyConfig(config)
	config.Timeout = 0 // it would cut the watches
	r, err := newReader(config, options)
	if err != nil {
		return nil, err
	}
	return &Follower{client: r.access.client, reader: r, onRead: onRead, onError: onError}, nil
}

// Settings returns the last good settings, or nil until a read has succeeded. The
// pointer changes only when they do.
func (f *Follower) Settings() *Settings { return f.settings.Load() }

// Rules returns those of [Follower.Settings], or nil.
func (f *Follower) Rules() *proxy.Rules {
	if s := f.Settings(); s != nil {
		return s.Rules
	}
	return nil
}

// Err returns the last failure or warning, or nil once it has passed.
func (f *Follower) Err() error {
	if err := f.lastErr.Load(); err != nil {
		return *err
	}
	return nil
}

// Doubt says why the rules may not be the intended ones, or returns "". Besides
// [Follower.Err], that is a named object which does not exist.
func (f *Follower) Doubt() string {
	if err := f.Err(); err != nil {
		return "the settings may be out of date: " + fault.Message(err)
	}
	var names []string
	if missing := f.missing.Load(); missing != nil {
		for _, o := range *missing {
			names = append(names, o.title())
		}
	}
	if names == nil {
		return ""
	}
	return "the settings may be incomplete: there is no " + strings.Join(names, " and no ")
}

// Sync reads the settings once. It does not retry, and tells only its caller of a failure.
func (f *Follower) Sync(ctx context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, ReadTimeout)
	defer cancel()
	_, err := f.load(ctx)
	return err
}

// WaitForSync reads the settings and checks that they may be watched. It tries
// until that works, it meets a fault that waiting will not mend, or ctx ends.
func (f *Follower) WaitForSync(ctx context.Context) error {
	var last error
	for delay := firstRetry; ; delay = min(2*delay, slowestRetry) {
		state, err := f.refresh(ctx, f.tryWatch)
		if state != unreachable && state != brieflyDenied {
			return err
		}
		if ctx.Err() == nil || last == nil { // an attempt that ctx cut short says less than the one before it
			last = err
		}
		if !sleep(ctx, delay) {
			return fault.Errorf("%w; giving up: %w", errors.Unwrap(last), ctx.Err()) // last has the prefix too
		}
	}
}

// Start follows the cluster until ctx ends, and then returns nil. It needs no Sync before it.
func (f *Follower) Start(ctx context.Context) error {
	// Events only say when to read everything again, so none can be missed or misordered.
	watches := &watchSet{client: f.client, changed: make(chan struct{}, 1)}
	defer watches.running.Wait()
	for {
		state, _ := f.refresh(ctx, watches.denial)
		watches.add(ctx, f.used())
		delay := slowestRetry
		switch state {
		case current, invalid:
			delay = watchLifetime // for optional objects, which may have no watch
		case unwatched:
			delay = optionalRetry // the other watches still tell of changes, and so does this one once it opens
		}
		select {
		case <-ctx.Done():
			return nil
		case <-watches.changed:
		case <-time.After(delay):
		}
	}
}

// used returns the objects that the latest read depended on. The map is never changed afterwards.
func (f *Follower) used() map[Object]need {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.reader.access.used
}

// refresh is one attempt: load the settings, check the watches, name the state, and report.
func (f *Follower) refresh(ctx context.Context, checkWatch func(context.Context, Object) error) (state, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	limited, cancel := context.WithTimeout(ctx, ReadTimeout)
	defer cancel()

	warning, err := f.load(limited)
	loaded := err == nil
	for _, o := range f.reader.options.Objects() {
		if need, ok := f.reader.access.used[o]; ok && need == needed && err == nil {
			err = checkWatch(limited, o)
		}
	}
	problem := cmp.Or(err, warning)
	if problem != nil {
		problem = fault.Errorf("following the cluster's proxy: %w", problem)
	}
	if f.denials.isBrief(limited, f.client, problem) {
		return brieflyDenied, problem
	}
	if ctx.Err() == nil {
		f.report(problem)
	}
	switch {
	case err == nil:
		return current, nil
	case IsDenied(err) && loaded:
		return unwatched, problem
	case IsDenied(err):
		return denied, problem
	case errors.As(err, new(ReadError)):
		return unreachable, problem
	}
	return invalid, problem
}

// load reads the settings, and keeps them if they are good.
func (f *Follower) load(ctx context.Context) (warning, err error) {
	got, err := f.reader.read(ctx)
	if err != nil {
		return nil, err
	}
	next, err := got.settings()
	if err != nil {
		return nil, err
	}
	f.missing.Store(&got.missing)
	if last := f.Settings(); last == nil || !last.equal(next) {
		f.settings.Store(next)
	}
	if f.onRead != nil {
		f.onRead(next.Rules)
	}
	return got.warning, nil
}

// tryWatch opens and closes a watch. That finds a role that allows get but not
// watch, while there is still a caller to tell.
func (f *Follower) tryWatch(ctx context.Context, o Object) error {
	events, err := f.client.openWatch(ctx, o)
	if err == nil {
		events.Stop()
	} else if !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// report keeps a result for Err, and gives it to onError if it is a new fault.
func (f *Follower) report(err error) {
	previous := f.Err()
	f.lastErr.Store(&err)
	same := fault.Same(previous, err) || isDropped(previous) && isDropped(err)
	if err != nil && !same && f.onError != nil {
		f.onError(err)
	}
}

// isDropped reports whether the peer ended the connection. Whether that shows as
// a reset, a broken pipe or an EOF, and at which stage, is a matter of timing.
func isDropped(err error) bool {
	return errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}
