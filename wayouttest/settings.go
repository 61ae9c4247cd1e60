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
// The lower-case names are there too, to replace any that the machine has.
//
// [Options.SetEnvironment] sets them in the test's own process. So can t.Setenv,
// but http.DefaultClient does not see those: net/http reads them only once.
func (p *Proxy) Environ() []string {
	return append(proxyVariables(p.URL()),
		"KUBERNETES_SERVICE_HOST="+apiServer.Addr().String(),
		"KUBERNETES_SERVICE_PORT="+strconv.Itoa(int(apiServer.Port())))
}

func proxyVariables(proxyURL string) []string {
	return []string{
		"HTTP_PROXY=" + proxyURL,
		"HTTPS_PROXY=" + proxyURL,
		"NO_PROXY=" + noProxy,
		"http_proxy=" + proxyURL,
		"https_proxy=" + proxyURL,
		"no_proxy=" + noProxy,
	}
}
