package lab

import (
	"context"
	"net/http"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"

	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

// KeystoneAdmin waits for Keystone, and is [Lab.keystoneAs] for its administrator.
func (l Lab) KeystoneAdmin() func(method, path, body string) string {
	l.Helper()
	l.script("await", "keystone")
	return l.keystoneAs(gophercloud.AuthOptions{
		Username:   l.Get("KEYSTONE_USER"),
		Password:   l.Get("KEYSTONE_PASSWORD"),
		TenantName: l.Get("KEYSTONE_PROJECT"),
		DomainName: "Default",
	})
}

// keystoneAs logs in with gophercloud, and returns a function that sends a JSON
// body to a path of the API and gives the id of what that made.
func (l Lab) keystoneAs(options gophercloud.AuthOptions) func(method, path, body string) string {
	l.Helper()
	t, err := transport.New(l.Router(proxy.Config{HTTPSProxy: l.Get("SQUID")}), transport.Options{CAFiles: []string{l.Path("lab-ca.crt")}})
	l.Check(err)
	l.Cleanup(t.CloseIdleConnections)
	provider, err := openstack.NewClient(l.Get("KEYSTONE"))
	l.Check(err)
	provider.HTTPClient = http.Client{Transport: t}
	l.Check(openstack.Authenticate(l.Context(), provider, options))
	return func(method, path, body string) (id string) {
		l.Helper()
		var made map[string]struct{ ID string }
		request := &gophercloud.RequestOpts{OkCodes: []int{200, 201, 204}}
		if body != "" {
			request.RawBody, request.JSONResponse, request.MoreHeaders = strings.NewReader(body), &made, map[string]string{
				"Content-Type": "application/json",
			}
		}
		// A test's context has ended by the time of its clean-up.
		_, err := provider.Request(context.WithoutCancel(l.Context()), method, l.Get("KEYSTONE")+path, request)
		l.Check(err)
		for _, object := range made {
			id = object.ID
		}
		return id
	}
}
