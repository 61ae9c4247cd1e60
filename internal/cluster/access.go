package cluster

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// A need says how a read depended on an object, and so what it means if the object may not be watched.
type need int

const (
	needed   need = iota // a forbidden watch is a failure
	awaited              // the read was forbidden too, and did without; a watch that opens tells of a new role
	optional             // it was read, but need not be watched
)

// An access reads objects, and remembers what the account's role allowed.
type access struct {
	client   *Client
	used     map[Object]need      // by the latest read of the settings
	allowed  map[Object]bool      // and found, by any read so far
	deniedAt map[Object]time.Time // of optional objects
}

// read returns what o names. A denial is a failure.
func (a *access) read(ctx context.Context, o Object) ([]unstructured.Unstructured, error) {
	a.used[o] = needed
	items, err := a.client.read(ctx, o)
	a.allowed[o] = a.allowed[o] || len(items) > 0
	return items, err
}

// readIfAllowed does without an object that the role has never allowed, and seldom asks for it again.
func (a *access) readIfAllowed(ctx context.Context, o Object) ([]unstructured.Unstructured, error) {
	if time.Since(a.deniedAt[o]) < optionalRetry {
		return nil, nil
	}
	items, err := a.client.read(ctx, o)
	if a.neverAllowed(o, err) {
		a.deniedAt[o] = time.Now()
		return nil, nil
	}
	a.used[o] = optional
	a.allowed[o] = a.allowed[o] || len(items) > 0
	return items, err
}

// neverAllowed reports whether err forbids an object that has never been read.
// Only such an object can be done without, since nothing in use came from it.
func (a *access) neverAllowed(o Object, err error) bool {
	return apierrors.IsForbidden(err) && !a.allowed[o]
}
