package audit

import "sync"

// A memo computes a value once for each key, however many goroutines ask for
// it. An error is remembered too. The zero memo is ready to use.
type memo[K comparable, V any] struct {
	mu      sync.Mutex
	results map[K]func() (V, error)
}

func (m *memo[K, V]) get(key K, compute func() (V, error)) (V, error) {
	m.mu.Lock()
	result, ok := m.results[key]
	if !ok {
		if m.results == nil {
			m.results = map[K]func() (V, error){}
		}
		result = sync.OnceValues(compute)
		m.results[key] = result
	}
	m.mu.Unlock()
	return result()
}
