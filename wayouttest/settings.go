package wayouttest

import (
	"net/url"
	"strconv"
)

// noProxy leaves out the API server, as many real lists do.
const noProxy = ".svc,.cluster.local"

// URL returns the proxy's real address on loopback, with its login if it has
// one. It is the value for a proxy.Config's HTTPProxy and HTTPSProxy.
func (p *Proxy) URL() string {
	return (&url.URL{Scheme: "http", User: p.login, Host: p.address}).String()
}

// Environ returns the variables of a pod behind the proxy, as "KEY=value" pairs
// for proxy.FromEnviron: HTTP_PROXY, HTTPS_PROXY, NO_PROXY, KUBERNETES_SERVICE_HOST
// and KUBERNETES_SERVICE_PORT. NO_PROXY lists only .svc and .cluster.local.
//
// A test can also set them in its own process, with t.Setenv. http.DefaultClient
// still does not find the proxy, since net/http read the variables in [NewProxy].
// The lower-case names are there too, to replace any that the machine has.
func (p *Proxy) Environ() []string {
	return []string{
		"HTTP_PROXY=" + p.URL(),
		"HTTPS_PROXY=" + p.URL(),
		"NO_PROXY=" + noProxy,
		"http_proxy=" + p.URL(),
		"https_proxy=" + p.URL(),
		"no_proxy=" + noProxy,
		"KUBERNETES_SERVICE_HOST=" + apiServer.Addr().String(),
		"KUBERNETES_SERVICE_PORT=" + strconv.Itoa(int(apiServer.Port())),
	}
}
