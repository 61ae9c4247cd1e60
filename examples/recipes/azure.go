package recipes

import (
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"

	"github.com/wayout/wayout/transport"
)

// Azure returns the options to embed in those of every client, and of the
// credential too: it makes its own requests, and is the one that people forget.
func Azure(t *transport.Transport) azcore.ClientOptions {
	return azcore.ClientOptions{Transport: &http.Client{Transport: t}}
}
