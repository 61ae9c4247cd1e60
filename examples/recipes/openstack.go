package recipes

import (
	"context"
	"net/http"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"

	"github.com/wayout/wayout/transport"
)

// OpenStack stands in for openstack.AuthenticatedClient, which authenticates
// before there is a chance to set the HTTP client.
func OpenStack(ctx context.Context, t *transport.Transport, auth gophercloud.AuthOptions) (*gophercloud.ProviderClient, error) {
	provider, err := openstack.NewClient(auth.IdentityEndpoint)
	if err != nil {
		return nil, err
	}
	provider.HTTPClient = http.Client{Transport: t}
	return provider, openstack.Authenticate(ctx, provider, auth)
}
