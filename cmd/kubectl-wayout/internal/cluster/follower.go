package cluster

import (
	"context"
	"reflect"
	"sync"

	"k8s.io/client-go/rest"

	reader "github.com/wayout/wayout/internal/cluster"
)

// A Follower keeps the result of [ReadSettings] current.
type Follower struct {
	*reader.Follower
	topology *topology
	onError  func(error)

	mu         sync.Mutex
	settings   *Settings
	read       *reader.Settings // what settings were made from,
	generation int              // with this one of the topology
}

// NewFollower returns a Follower that has contacted nothing yet. onError, if not
// nil, hears once of each new failure. Its calls may overlap.
func NewFollower(config *rest.Config, onError func(error)) (*Follower, error) {
	follower, err := reader.NewFollower(config, options, nil, onError)
	if err != nil {
		return nil, err
	}
	topology, err := newTopology(config)
	if err != nil {
		return nil, err
	}
	return &Follower{Follower: follower, topology: topology, onError: onError}, nil
}

// Start follows the cluster until ctx ends, and then returns nil.
func (f *Follower) Start(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { f.topology.run(ctx, f.onError) })
	return f.Follower.Start(ctx)
}

// Settings returns the last good settings, or nil until Start has read some. The
// pointer changes only when they do.
func (f *Follower) Settings() *Settings {
	f.mu.Lock()
	defer f.mu.Unlock()
	read := f.Follower.Settings()
	if read == nil || f.settings == nil && !f.topology.settled() {
		return nil
	}
	if generation := f.topology.generation(); read != f.read || generation != f.generation {
		// Most changes of the topology change nothing here.
		if next := newSettings(read, f.topology); read != f.read || !reflect.DeepEqual(next, f.settings) {
			f.settings = next
		}
		f.read, f.generation = read, generation
	}
	return f.settings
}
