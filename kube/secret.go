package kube

import (
	"context"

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
func SecretSource(config *rest.Config, name types.NamespacedName) (credentials.Source, error) {
	if config == nil {
		return nil, fault.Errorf("the rest.Config is nil")
	}
	if err := checkName("the Secret", name); err != nil {
		return nil, err
	}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &secretSource{objectRef{secrets, name}, client}, nil
}

// A secretSource is a [credentials.Source] that reads a Secret from the API.
type secretSource struct {
	objectRef
	api dynamic.Interface
}

func (s *secretSource) String() string { return "the Secret " + s.NamespacedName.String() }

func (s *secretSource) Read(ctx context.Context) (credentials.Values, error) {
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
