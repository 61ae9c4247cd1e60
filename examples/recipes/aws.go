package recipes

import (
	"context"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/wayout/wayout/transport"
)

// AWS returns the config for every service's NewFromConfig. The credential
// providers use t too, so list 169.254.169.254 in NO_PROXY for an instance role.
//
// The SDK refuses AWS_CA_BUNDLE beside a client of yours: unset it, and put
// that file in [transport.Options.CAFiles].
func AWS(ctx context.Context, t *transport.Transport) (aws.Config, error) {
	return config.LoadDefaultConfig(ctx, config.WithHTTPClient(&http.Client{
		Transport: t,
		// Following S3's 301 would hide the error that names the bucket's region.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}))
}
