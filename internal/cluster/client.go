package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// ReadTimeout limits a read for which the caller has no limit of its own.
const ReadTimeout = 30 * time.Second

const pageSize = 500

// A Client reads and watches objects of any kind.
type Client struct {
	rest    rest.Interface
	dynamic dynamic.Interface

	hasDiscovery atomic.Bool
	serverNames  atomic.Pointer[[]string] // in its certificate
}

// NewClient returns a Client that has contacted nothing yet. A Timeout in config cuts watches too.
func NewClient(config *rest.Config) (*Client, error) {
	config = dynamic.ConfigFor(config)
	config.QPS = -1 // it makes a few requests, one at a time; a RateLimiter still applies
	config.WarningHandler = rest.NoWarnings{}
	c := new(Client)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return certificateReader{next, &c.serverNames} })
	api, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, err
	}
	c.rest, c.dynamic = api, dynamic.New(api)
	return c, nil
}

// Data returns the decoded keys of a ConfigMap or Secret, or nil if it does not exist.
func (c *Client) Data(ctx context.Context, o Object) (map[string]string, error) {
	return readData(ctx, o, c.read)
}

// A readFunc is [Client.read], or that with a rule for denials.
type readFunc func(context.Context, Object) ([]unstructured.Unstructured, error)

func readData(ctx context.Context, o Object, read readFunc) (map[string]string, error) {
	items, err := read(ctx, o)
	if len(items) == 0 {
		return nil, err
	}
	return o.data(items[0])
}

// read returns the objects that o names. There are none if they, or their whole resource, do not exist.
func (c *Client) read(ctx context.Context, o Object) (items []unstructured.Unstructured, err error) {
	if c.lacks(ctx, o) {
		return nil, nil
	}
	api := c.dynamic.Resource(o.Resource).Namespace(o.Namespace)
	failure := func(verb string, err error) error {
		if apierrors.IsNotFound(err) {
			return nil
		}
		return ReadError{o, verb, err}
	}
	if o.Name != "" {
		item, err := api.Get(ctx, o.Name, metav1.GetOptions{})
		if err != nil {
			return nil, failure("get", err)
		}
		return append(items, *item), nil
	}
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := api.List(ctx, options)
		if err != nil {
			return nil, failure("list", err)
		}
		items = append(items, page.Items...)
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return items, nil
		}
	}
}

// lacks reports whether the cluster is known not to have o's resource, such as
// OpenShift's on any other cluster. The API server checks rights first, so asking for
// the resource itself would be forbidden. Every account may read discovery.
func (c *Client) lacks(ctx context.Context, o Object) bool {
	if o.Resource.Group == "" {
		return false
	}
	discover := func(path ...string) ([]byte, error) { return c.rest.Get().AbsPath(path...).MaxRetries(0).DoRaw(ctx) }
	body, err := discover("apis", o.Resource.Group, o.Resource.Version)
	if apierrors.IsNotFound(err) && !c.hasDiscovery.Load() {
		// The stand-in of a user's test may serve an object, and no discovery at all.
		_, err := discover("apis")
		c.hasDiscovery.Store(!apierrors.IsNotFound(err))
	}
	var served metav1.APIResourceList
	if err := cmp.Or(err, json.Unmarshal(body, &served)); err != nil || len(served.APIResources) == 0 {
		return apierrors.IsNotFound(err) && c.hasDiscovery.Load()
	}
	return !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == o.Resource.Resource })
}
