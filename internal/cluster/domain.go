package cluster

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
)

// A certificateReader notes the names in the API server's certificate. Installers put
// the full name of its Service there, which gives the DNS domain where no object does.
type certificateReader struct {
	next  http.RoundTripper
	names *atomic.Pointer[[]string]
}

func (c certificateReader) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := c.next.RoundTrip(r)
	if err == nil && response.TLS != nil && len(response.TLS.PeerCertificates) > 0 {
		c.names.Store(&response.TLS.PeerCertificates[0].DNSNames)
	}
	return response, err
}

// WrappedRoundTripper lets client-go reach the transport, to close its connections.
func (c certificateReader) WrappedRoundTripper() http.RoundTripper { return c.next }

// collectDomain adds the DNS domain from the certificate that client last saw, if no object gave one.
func (c *collector) collectDomain(client *Client) {
	names := client.serverNames.Load()
	if names == nil || hasKind(c.entries, DNSSuffix) {
		return
	}
	c.source, c.perNode = "the API server's certificate", false
	for _, name := range *names {
		// Some installers also write the name cut short, as in kubernetes.default.svc.cluster.
		domain, ok := strings.CutPrefix(name, "kubernetes.default.svc.")
		isCut := slices.ContainsFunc(*names, func(other string) bool { return strings.HasPrefix(other, name+".") })
		if suffix, valid := normalize(DNSSuffix, domain); ok && valid && !isCut && !isPublicSuffix(suffix[1:]) {
			c.add(DNSSuffix, suffix)
		}
	}
}
