package doctorkubeconfig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/wayout/wayout/cmd/internal/diagnosis"
	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/wayouttest"
)

// expiredCertificate returns a client certificate that ended in 2001, and its key.
func expiredCertificate(t *testing.T) (cert, key []byte) {
	t.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{NotAfter: time.Unix(1e9, 0)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	if err != nil {
		t.Fatal(err)
	}
	return simnet.Encode(tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private})
}

func TestRun(t *testing.T) {
	var gotCredentials atomic.Bool
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		authorization := r.Header.Get("Authorization")
		if strings.HasPrefix(r.URL.Path, "/gateway/") {
			w.Header().Set("Via", "1.1 gateway")
		}
		if authorization != "" || len(r.TLS.PeerCertificates) > 0 {
			gotCredentials.Store(true)
		}
		switch authorization {
		case "Bearer good-secret":
			fmt.Fprintf(w, `{"status": {"userInfo": {"username": "holder of %s"}}}`, authorization)
		case "Bearer old-server-secret":
			w.WriteHeader(http.StatusNotFound)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	server.StartTLS()
	defer server.Close()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	cert, key := expiredCertificate(t)

	for _, tt := range []struct {
		name            string
		change          func(*rest.Config)
		trust, identity string // the status, or the code of a failure
		sends           bool
		says            string
	}{
		{"an echoed token", func(*rest.Config) {}, "ok", "ok", true, "holder of Bearer xxxxx"},
		{"another CA", func(c *rest.Config) { c.CAData, c.CertData, c.KeyData = wayouttest.NewCA("other").PEM, cert, key },
			diagnosis.APIServerUntrustedCode, "skipped", false, "current kubeconfig"},
		{
			"another name",
			func(c *rest.Config) { c.ServerName = "api.test" },
			diagnosis.APIServerUntrustedCode,
			"skipped",
			false,
			"tls-server-name",
		},
		{
			"no verification",
			func(c *rest.Config) { c.CAData, c.Insecure = nil, true },
			"skipped",
			"skipped",
			false,
			"insecure-skip-tls-verify",
		},
		{"an expired token", func(c *rest.Config) {
			c.BearerToken = "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"exp": 1000000000}`)) + ".signed-secret"
		}, "ok", expiredCode, true, "token expired at 2001-09-09"},
		{"an expired certificate", func(c *rest.Config) { c.BearerToken, c.CertData, c.KeyData = "", cert, key },
			"ok", expiredCode, true, "certificate expired at 2001-09-09"},
		{"a gateway that asks for the certificate", func(c *rest.Config) {
			c.Host, c.BearerToken = c.Host+"/gateway", ""
			c.CertData, c.KeyData = simnet.Encode(simnet.NewCA("users").Issue("me"))
		}, "ok", diagnosis.CertificateDroppedCode, true, "1.1 gateway"},
		{"no credentials", func(c *rest.Config) { c.BearerToken = "" }, "ok", "401", false, "has no credentials"},
		{"an old server", func(c *rest.Config) { c.BearerToken = "old-server-secret" }, "ok", "skipped", true, "1.28"},
		{"a missing plugin", func(c *rest.Config) {
			c.BearerToken = ""
			c.ExecProvider = &clientcmdapi.ExecConfig{
				APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
				Command: t.TempDir() + "/login", InstallHint: "Ask the platform team.",
			}
		}, "ok", pluginCode, false, "Ask the platform team."},
	} {
		t.Run(tt.name, func(t *testing.T) {
			gotCredentials.Store(false)
			config := &rest.Config{Host: server.URL, BearerToken: "good-secret", TLSClientConfig: rest.TLSClientConfig{CAData: ca}}
			tt.change(config)
			var text strings.Builder
			got := map[string]string{}
			report := Run(t.Context(), Options{Load: func() (*rest.Config, error) { return config, nil }, Timeout: time.Minute},
				func(r diagnosis.Result) {
					fmt.Fprintln(&text, r)
					got[r.Name] = string(r.Status)
					if r.Status == diagnosis.Failed {
						got[r.Name] = r.Code
					}
				})
			delete(got, kubectlCheck)
			want := map[string]string{kubeconfigCheck: "ok", routeCheck: "ok", trustCheck: tt.trust, identityCheck: tt.identity}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			for name, status := range want {
				if slices.Contains(report.NotChecked, name) != (status == "skipped") {
					t.Errorf("%s is %s, and not checked are %v", name, status, report.NotChecked)
				}
			}
			if gotCredentials.Load() != tt.sends {
				t.Errorf("the server got credentials: %t", !tt.sends)
			}
			if !strings.Contains(text.String(), tt.says) || strings.Contains(text.String(), "-secret") {
				t.Errorf("want %q and no secret in:\n%s", tt.says, &text)
			}
		})
	}
}

func TestRunHidesAPasswordInAKubeconfigsError(t *testing.T) {
	load := func() (*rest.Config, error) {
		return nil, errors.New(`invalid 'proxy-url' "ftp://me:a-secret@proxy.test"`)
	}
	report := Run(t.Context(), Options{Load: load}, func(diagnosis.Result) {})
	if report.OK || strings.Contains(report.FirstCause.Summary, "a-secret") {
		t.Errorf("got %+v", report)
	}
}
