package recipes

import (
	"net/http"

	"github.com/go-git/go-git/v5/plumbing/transport/client"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"

	"github.com/wayout/wayout/transport"
)

// Git sends go-git's clones, fetches and pushes over HTTPS and HTTP through t.
// go-git keeps one client for the whole process, in a map with no lock, so call
// this once, before any of them. SSH and git:// remotes do not use t.
//
// An operation with its own CABundle or client certificate still takes t's route,
// and CABundle replaces t's extra CAs. Leave ProxyOptions empty.
func Git(t *transport.Transport) {
	// With those options go-git copies the transport, and refuses any other type.
	routed := githttp.NewClient(&http.Client{Transport: t.HTTPTransport()})
	client.InstallProtocol("https", routed)
	client.InstallProtocol("http", routed)
}
