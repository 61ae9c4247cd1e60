package recipes

import (
	"context"
	"net/url"

	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/soap"

	"github.com/wayout/wayout/transport"
)

// VSphere returns a client that has not yet logged in. Trust comes from t's
// CAs; govmomi's thumbprints do not apply.
//
// Clients made from it for other services, such as rest.NewClient, go back to
// govmomi's own transport. Set their Transport to t in the same way.
func VSphere(ctx context.Context, t *transport.Transport, sdk *url.URL) (*vim25.Client, error) {
	client := soap.NewClient(sdk, false)
	client.Transport = t
	return vim25.NewClient(ctx, client)
}
