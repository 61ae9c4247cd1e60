package credentials

import (
	"context"
	"maps"
	"strings"
)

// A Source supplies the keys of one Secret. If it has a String method, that
// names it in errors and in [Result.Source], and must show no value.
type Source interface {
	// Read returns the keys of one version of the Secret, with their values as
	// they are stored.
	Read(ctx context.Context) (Values, error)
}

// A LiveSource is a Source that says when it changes, so that [File.Watch] need
// not poll it.
type LiveSource interface {
	Source

	// Watch runs until ctx ends. It calls changed with nil whenever a watch has
	// begun or the Secret may have changed, and with the cause when it cannot watch.
	Watch(ctx context.Context, changed func(error))
}

// Map returns a Source with a copy of data, which may be the Data of a
// Kubernetes Secret.
func Map(data map[string][]byte) Source {
	values := make(Values, len(data))
	for key, value := range data {
		values[key] = NewSecret(string(value))
	}
	return &fixedSource{name: "the map", values: values}
}

// Env returns a Source with the "KEY=value" pairs of environ, as [os.Environ]
// gives them. [Merge] finds a key such as azure_client_id under its upper-case
// name too. The last of a repeated variable wins, and an empty one is unset.
func Env(environ []string) Source {
	values := Values{}
	for _, pair := range environ {
		if key, value, _ := strings.Cut(pair, "="); value == "" {
			delete(values, key)
		} else {
			values[key] = NewSecret(value)
		}
	}
	return &fixedSource{name: "the environment", values: values}
}

// A fixedSource is a Source that gives the same values, or the same error, each time.
type fixedSource struct {
	name   string
	values Values
	err    error
}

func (s *fixedSource) Read(context.Context) (Values, error) { return maps.Clone(s.values), s.err }

func (s *fixedSource) String() string { return s.name }
