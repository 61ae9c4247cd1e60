package credentials

import (
	"context"
	"slices"
	"sync/atomic"
)

// cacheLive returns the sources with each LiveSource inside a cachedSource.
func cacheLive(sources []Source) []Source {
	sources = slices.Clone(sources)
	for i, source := range sources {
		if live, ok := source.(LiveSource); ok {
			sources[i] = &cachedSource{live: live, name: sourceName(source, i)}
		}
	}
	return sources
}

// A cachedSource keeps a LiveSource's values until it hears of a change. While
// there is no watch, or the last Read failed, each Read goes to the source.
type cachedSource struct {
	live LiveSource
	name string

	watched atomic.Bool // a watch is running
	stale   atomic.Bool // it has reported a change since the last Read began
	values  Values      // nil if the last Read failed
}

func (c *cachedSource) String() string { return c.name }

func (c *cachedSource) Read(ctx context.Context) (Values, error) {
	if stale := c.stale.Swap(false); !stale && c.watched.Load() && c.values != nil {
		return c.values, nil
	}
	values, err := c.live.Read(ctx)
	if err != nil {
		values = nil
	}
	c.values = values
	return values, err
}

func (c *cachedSource) watch(ctx context.Context, changed chan<- struct{}) {
	defer c.watched.Store(false)
	c.live.Watch(ctx, func(err error) {
		c.stale.Store(true)
		c.watched.Store(err == nil)
		if err != nil {
			return
		}
		select {
		case changed <- struct{}{}:
		default:
		}
	})
}
