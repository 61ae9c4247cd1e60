package doctor

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/cmd/internal/diagnosis"
	"github.com/wayout/wayout/internal/simnet"
)

func TestTheReportNamesWhatWasNotChecked(t *testing.T) {
	network := new(simnet.Network)
	defer network.Close()
	origin := []*url.URL{{Scheme: "http", Host: network.Serve("", nil, http.NotFoundHandler()).Listener.Addr().String()}}
	const byToken = "clouds: {a: {auth_type: v3token, auth: {auth_url: 'http://127.0.0.1:1/v3', token: x}}}"
	for name, tt := range map[string]struct {
		options Options
		want    []string
	}{
		"nothing":          {Options{}, nil},
		"a login":          {Options{ConfigPath: tempFile(t, byToken)}, []string{"openstack"}},
		"no token":         {Options{Environ: []string{"KUBERNETES_SERVICE_HOST=127.0.0.1"}}, []string{"kubernetes"}},
		"a bad kubeconfig": {Options{Environ: []string{"KUBECONFIG=" + tempFile(t, "users: 1")}}, []string{"kubeconfig"}},
		"bad settings":     {Options{Environ: []string{"http_proxy=htp://p.test"}}, []string{"anything but the settings"}},
	} {
		tt.options.URLs, tt.options.ServiceAccountDir, tt.options.Timeout = origin, t.TempDir(), time.Minute
		if diff := cmp.Diff(tt.want, Run(t.Context(), tt.options, func(Result) {}).NotChecked); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestATrustedInterceptorThatAsksForACertificateIsNoticed(t *testing.T) {
	for name, tt := range map[string]struct {
		issuer, header, value string
		dropped               bool
	}{
		"the API server": {"kubernetes", "Audit-Id", "1", false},
		"Squid's Via":    {"Corp", "Via", "1.1 gateway (squid/5.7)", true},
		"any Via":        {"Corp", "Via", "1.1 gateway", true},
		"a cache's mark": {"Corp", "X-Cache", "MISS from 127.0.0.1", true},
		"the issuer":     {"Zscaler Root", "Audit-Id", "1", true},
	} {
		t.Run(name, func(t *testing.T) {
			network, ca := new(simnet.Network), simnet.NewCA(tt.issuer)
			defer network.Close()
			secure := ca.Server("api.test")
			secure.ClientAuth = tls.RequestClientCert
			network.Serve("api.test:443", secure, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set(tt.header, tt.value)
			}))
			config := tempFile(t, fmt.Sprintf(`{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
 clusters: [{name: c, cluster: {server: "https://api.test", certificate-authority: %q}}],
 users: [{name: u, user: {client-certificate: u.pem}}]}`, tempFile(t, string(ca.PEM))))
			env := []string{"KUBECONFIG=" + config, "HTTPS_PROXY=http://" + (&simnet.Proxy{Network: network}).Start("")}
			var got, want []string
			for _, w := range Run(t.Context(), Options{Environ: env, Timeout: time.Minute}, func(Result) {}).Warnings {
				got = append(got, w.Code)
			}
			if tt.dropped {
				want = []string{diagnosis.CertificateDroppedCode}
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
