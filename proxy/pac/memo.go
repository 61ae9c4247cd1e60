package pac

import (
	"net/url"
	"sync"
	"time"
)

const (
	maxRemembered    = 2048 // results of one program
	maxRememberedKey = 512  // bytes
)

// inputs are what a call has read, beside its arguments.
type inputs struct {
	unrepeatable bool      // a random number, or the exact time
	second       int64     // the Unix time at which it asked the calendar; zero if it did not
	expires      time.Time // of the earliest of its look-ups; zero if it made none
}

// addExpiry notes a look-up that holds until then.
func (in *inputs) addExpiry(expires time.Time) {
	if in.expires.IsZero() || expires.Before(in.expires) {
		in.expires = expires
	}
}

// expired reports whether one of the look-ups has to be made again.
func (in inputs) expired() bool { return !in.expires.IsZero() && !time.Now().Before(in.expires) }

// A memo keeps a program's results for as long as another run would give the same.
type memo struct {
	ignoresURL bool // the host alone is the key

	mu      sync.Mutex
	results map[string]remembered // nil if the script may keep state between calls
}

type remembered struct {
	Result
	inputs
}

func (m *memo) key(shown, host string) string {
	if m.ignoresURL {
		return host
	}
	return shown
}

// get returns the result of an earlier call, if that still holds.
func (m *memo) get(key string, now func() time.Time) (Result, bool) {
	m.mu.Lock()
	r, ok := m.results[key]
	m.mu.Unlock()
	if !ok || r.expired() || r.second != 0 && r.second != now().Unix() {
		return Result{}, false
	}
	return r.clone(), true
}

func (m *memo) put(key string, result Result, read inputs) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.results == nil || read.unrepeatable || len(key) > maxRememberedKey {
		return
	}
	if len(m.results) >= maxRemembered {
		clear(m.results)
	}
	m.results[key] = remembered{result.clone(), read}
}

// disable is for a script that turns out to keep state.
func (m *memo) disable() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.results = nil
}

// clone returns a copy that a caller may change.
func (r Result) clone() Result {
	proxies := make([]*url.URL, len(r.Proxies))
	for i, via := range r.Proxies {
		if via != nil {
			proxies[i] = new(*via)
		}
	}
	return Result{r.Text, proxies}
}
