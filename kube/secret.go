package kube

import (
	"cmp"
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/credentials"
	"github.com/wayout/wayout/internal/cluster"
	"github.com/wayout/wayout/internal/fault"
)

// SecretSource returns a [credentials.Source] that gets a Secret from the API
// at each Read. It needs the verb get on that Secret, and says so if that is
// forbidden. A Secret that does not exist is an error, for which
// [apierrors.IsNotFound] is true.
//
// It is a [credentials.LiveSource]: with the verb watch too, [credentials.File.Watch]
// hears of a rotation at once, and makes no other requests.
func SecretSource(config *rest.Config, name types.NamespacedName) (credentials.Source, error) {
	if config == nil {
		return nil, fault.Errorf("the rest.Config is nil")
	}
	if err := checkName("the Secret", name); err != nil {
		return nil, err
	}
	untimed := rest.CopyConfig(config)
	untimed.Timeout = 0 // it would cut the watch
	client, err := cluster.NewClient(untimed)
	if err != nil {
		return nil, err
	}
	return &secretSource{cluster.Secret(name.Namespace, name.Name), client, cmp.Or(config.Timeout, cluster.ReadTimeout)}, nil
}

// A secretSource is a [credentials.LiveSource] that reads a Secret from the API.
type secretSource struct {
	secret  cluster.Object
	client  *cluster.Client
	timeout time.Duration // for each Read
}

func (s *secretSource) String() string {
	return "the Secret " + s.secret.Namespace + "/" + s.secret.Name
}

func (s *secretSource) Watch(ctx context.Context, changed func(error)) {
	s.client.Watch(ctx, s.secret, changed)
}

func (s *secretSource) Read(ctx context.Context) (credentials.Values, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	data, err := s.client.Data(ctx, s.secret)
	if err != nil {
		return nil, err
	}
	if data == nil {
		return nil, apierrors.NewNotFound(s.secret.Resource.GroupResource(), s.secret.Name)
	}
	values := make(credentials.Values, len(data))
	for key, value := range data {
		values[key] = credentials.NewSecret(value)
	}
	return values, nil
}
