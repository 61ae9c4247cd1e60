package kube

import (
	"cmp"
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/credentials"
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
	client, err := dynamic.NewForConfig(untimed)
	if err != nil {
		return nil, err
	}
	return &secretSource{objectRef{secrets, name}, client, cmp.Or(config.Timeout, readTimeout)}, nil
}

// A secretSource is a [credentials.LiveSource] that reads a Secret from the API.
type secretSource struct {
	objectRef
	api     dynamic.Interface
	timeout time.Duration // for each Read
}

func (s *secretSource) String() string { return "the Secret " + s.NamespacedName.String() }

func (s *secretSource) Watch(ctx context.Context, changed func(error)) {
	s.keepWatching(ctx, s.api, changed)
}

func (s *secretSource) Read(ctx context.Context) (credentials.Values, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	data, err := s.data(ctx, s.api)
	if err != nil {
		return nil, err
	}
	if data == nil {
		return nil, apierrors.NewNotFound(secrets.GroupResource(), s.Name)
	}
	values := make(credentials.Values, len(data))
	for key, value := range data {
		values[key] = credentials.NewSecret(value)
	}
	return values, nil
}
