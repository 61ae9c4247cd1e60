package files

import (
	"bytes"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wayout/wayout/internal/fault"
)

const (
	rereadInterval = time.Second
	maxLiveSize    = 16 << 20
)

// A Live holds the last good value parsed from a file. It needs no goroutine,
// as it reads the file again on use. Reading by path follows the swap of
// ..data by which a mounted Secret or ConfigMap changes.
type Live[T any] struct {
	path   string
	parse  func([]byte) (T, error)
	report func(error)
	opened time.Time

	value atomic.Pointer[T]
	due   atomic.Int64 // when to read again, as the time since opened

	mu      sync.Mutex
	good    []byte // the content that value was parsed from
	spare   []byte // for the next read, since each new connection makes one
	failure error  // of the last read
}

// OpenLive reads a file for the first time. Later failures go to report, each once.
func OpenLive[T any](path string, parse func([]byte) (T, error), report func(error)) (*Live[T], error) {
	f := &Live[T]{path: path, parse: parse, report: report, opened: time.Now()}
	if err := f.read(); err != nil {
		return nil, err
	}
	return f, nil
}

// Recent returns a value that is at most a second old. The pointer changes
// only when the file's content does.
func (f *Live[T]) Recent() *T {
	if int64(time.Since(f.opened)) < f.due.Load() {
		return f.value.Load()
	}
	return f.Fresh()
}

// Fresh is [Live.Recent] after reading the file again.
func (f *Live[T]) Fresh() *T {
	f.mu.Lock()
	err := f.read()
	if err != nil {
		err = fmt.Errorf("%w; its last good content stays in use", err)
	}
	isNew := err != nil && !fault.Same(err, f.failure)
	f.failure = err
	f.mu.Unlock()
	if isNew {
		f.report(err)
	}
	return f.value.Load()
}

// Err returns the reason that the last read failed, or nil.
func (f *Live[T]) Err() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.failure
}

func (f *Live[T]) read() error {
	f.due.Store(int64(time.Since(f.opened) + rereadInterval))
	data, err := readInto(f.spare, f.path, maxLiveSize)
	if err != nil || f.value.Load() != nil && bytes.Equal(data, f.good) {
		f.spare = data
		return err
	}
	f.spare = nil // The value, or the error, may hold on to data.
	value, err := f.parse(data)
	if err != nil {
		return fmt.Errorf("%s: %w", f.path, err)
	}
	f.good = data
	f.value.Store(&value)
	return nil
}

// Last returns the last good value without reading, so it never calls report.
func (f *Live[T]) Last() *T { return f.value.Load() }

// Reporter returns a report function that tells a callback and a logger, either of which may be nil.
func Reporter(callback func(error), log *slog.Logger) func(error) {
	return func(err error) {
		if callback != nil {
			callback(err)
		}
		if log != nil {
			log.Warn("wayout: cannot reload a file", "error", err.Error())
		}
	}
}
