package transport

import (
	"crypto/x509"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/lazyregexp"
)

// unknownIssuer is the weakest sign of interception. The other route can disprove it.
const unknownIssuer = "the certificate's issuer is unknown, though the target may simply have a private CA"

// interceptors matches the names of products that inspect TLS.
var interceptors = lazyregexp.New(`(?i)squid|mitmproxy|zscaler|netskope|forti(net|gate)|palo ?alto|blue ?coat|` +
	`forcepoint|umbrella|sophos|(ssl|tls)[ -]?(inspect|decrypt|bump)`)

// interception returns the evidence that the proxy, not the target, ended TLS.
func interception(r route, report ProbeReport, resp *http.Response) string {
	if resp != nil {
		h := resp.Header
		values := slices.Concat(h["Via"], h["X-Cache"], h["X-Cache-Lookup"], h["Proxy-Agent"], h["Server"])
		marks := strings.ToLower(strings.Join(values, ","))
		if fault.IsRefusal(resp) || h["X-Bluecoat-Via"] != nil || interceptors.MatchString(marks) ||
			strings.Contains(marks, " "+strings.ToLower(r.proxyURL().Hostname())) {
			return "the proxy's own headers arrived inside TLS"
		}
	}
	switch {
	case interceptors.MatchString(report.Certificate.Issuer):
		return "the certificate's issuer is named like a TLS-inspecting product"
	case errors.As(report.Err, new(x509.UnknownAuthorityError)):
		return unknownIssuer
	}
	return ""
}
