package verify_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wayout/wayout/credentials/verify"
	"github.com/wayout/wayout/internal/test/standin"
)

// inProcess answers every request with a handler, and notes where each was going.
type inProcess struct {
	handler http.HandlerFunc
	urls    []string
}

func (p *inProcess) RoundTrip(req *http.Request) (*http.Response, error) {
	p.urls = append(p.urls, req.URL.Host+req.URL.Path)
	recorder, served := httptest.NewRecorder(), req.Clone(req.Context())
	served.Host = req.URL.Host
	p.handler(recorder, served)
	return recorder.Result(), nil
}

func ExampleAzure() {
	client := &http.Client{Transport: &inProcess{handler: standin.Azure}} // a stand-in for Entra ID
	config := fmt.Sprintf(`{"tenantId": %q, "aadClientId": %q, "aadClientSecret": %q}`, standin.AzureTenant, standin.AzureClient, standin.AzureExpiredSecret)

	_, err := verify.Azure(context.Background(), client, []byte(config), verify.AzureOptions{})
	if e := (*verify.Error)(nil); errors.As(err, &e) {
		fmt.Println(e.Kind, e.Code, "-", e.Fix)
	}
	// Output: rejected AADSTS7000222 - make a new one for the application, and update the Secret
}

func ExampleKubernetes() {
	// A stand-in. In an operator, the client comes from rest.HTTPClientFor.
	client := &http.Client{Transport: &inProcess{handler: func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"status": {"userInfo": {"username": "system:serviceaccount:storage:driver"}}}`)
	}}}

	report, err := verify.Kubernetes(context.Background(), client, "https://10.96.0.1:443", verify.KubernetesOptions{})
	fmt.Println(report.Identity, err)
	// Output: system:serviceaccount:storage:driver <nil>
}

func TestAzure(t *testing.T) {
	dir := t.TempDir()
	token, stack := filepath.Join(dir, "token"), filepath.Join(dir, "stack.json")
	if err := errors.Join(os.WriteFile(token, []byte(standin.AzureAssertion+"\n"), 0o600),
		os.WriteFile(stack, []byte(`{"activeDirectoryEndpoint": "https://adfs.stack.test/", "tokenAudience": "https://arm.test"}`), 0o600)); err != nil {
		t.Fatal(err)
	}
	const (
		ids    = "tenantId: " + standin.AzureTenant + "\naadClientId: " + standin.AzureClient + "\n"
		good   = ids + "aadClientSecret: " + standin.AzureSecret + "\n"
		v2     = "/" + standin.AzureTenant + "/oauth2/v2.0/token"
		public = "login.microsoftonline.com" + v2
	)
	status := func(code int, header ...string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set(header[0], header[1])
			w.WriteHeader(code)
		}
	}
	for _, tt := range []struct {
		name, config, env string
		handler           http.HandlerFunc
		metadata          bool
		want, contacted   string
	}{
		{name: "secret", config: good, contacted: public},
		{name: "China", config: good + "cloud: AzureChinaCloud", contacted: "login.chinacloudapi.cn" + v2},
		{name: "workload identity", config: ids + "useFederatedWorkloadIdentityExtension: true\naadFederatedTokenFile: " + token, contacted: public},
		{name: "environment outranks", config: ids + "aadClientSecret: SECRET-stale", env: "AZURE_CLIENT_SECRET=" + standin.AzureSecret, contacted: public},
		{name: "Stack Hub by file", config: good + "cloud: AzureStackCloud\nidentitySystem: adfs", env: "AZURE_ENVIRONMENT_FILEPATH=" + stack, contacted: "adfs.stack.test/adfs/oauth2/token"},
		{name: "Stack Hub by metadata", config: good + "cloud: AzureStackCloud\nresourceManagerEndpoint: https://arm.test/", contacted: "arm.test/metadata/endpoints arm.test/adfs/oauth2/token"},
		{name: "managed identity, allowed", config: "useManagedIdentityExtension: true", metadata: true, contacted: "169.254.169.254/metadata/identity/oauth2/token",
			handler: func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"access_token": "SECRET"}`) }},
		{name: "managed identity", config: good + "useManagedIdentityExtension: true", want: "misconfigured: the config uses a managed identity"},
		{name: "the fix names the Go option", config: "useManagedIdentityExtension: true", want: "; allow that with AllowMetadata"},
		{name: "token in place of a path", config: ids, env: "AZURE_FEDERATED_TOKEN_FILE=eyJ.SECRET.x", want: "holds a token, and not a path"},
		{name: "Stack Hub unknown", config: good + "cloud: AzureStackCloud", want: "misconfigured: the endpoints"},
		{name: "not merged", config: ids, want: "misconfigured: the config has no aadClientSecret"},
		{name: "broken", config: `{"aadClientSecret": "SECRET`, want: "misconfigured: the cloud config"},
		{name: "plain http", config: good, env: "AZURE_AUTHORITY_HOST=http://login.test", want: "not an https URL"},
		{name: "tenant with a path", config: strings.Replace(good, "tenantId: ", "tenantId: ../", 1), want: "misconfigured: tenantId"},
		{name: "echoed secret", config: ids + "aadClientSecret: SECRET<&>", want: "rejected: the client secret is wrong (AADSTS7000215: Bad secret xxxxx)", contacted: public},
		{name: "redirect", config: good, handler: status(307, "Location", "https://elsewhere.test"), want: "misconfigured", contacted: public},
		{name: "proxy", config: good, handler: status(403, "X-Squid-Error", "ERR_ACCESS_DENIED"), want: "unreachable", contacted: public},
		{name: "outage", config: good, handler: status(503, "Retry-After", "1"), want: "unreachable", contacted: public},
	} {
		t.Run(tt.name, func(t *testing.T) {
			server := &inProcess{handler: standin.Azure}
			if tt.handler != nil {
				server.handler = tt.handler
			}
			report, err := verify.Azure(t.Context(), &http.Client{Transport: server}, []byte(tt.config), verify.AzureOptions{Environ: []string{tt.env}, AllowMetadata: tt.metadata})
			text := fmt.Sprintf("%v %+v", err, report)
			if (err == nil) != (tt.want == "") || !strings.Contains(text, tt.want) || strings.Contains(strings.ReplaceAll(text, "AZURE_CLIENT_SECRET", ""), "SECRET") {
				t.Errorf("got %s, want %q", text, tt.want)
			}
			if got := strings.Join(server.urls, " "); got != tt.contacted {
				t.Errorf("contacted %q, want %q", got, tt.contacted)
			}
		})
	}
}

func TestAnEchoInAMalformedAnswerIsHiddenFromTheCauseToo(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		secret := r.PostFormValue("client_secret")
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprintf(conn, "%s\r\n\r\n", secret)
			conn.Close()
		}
	}))
	defer server.Close()
	_, err := verify.Azure(t.Context(), server.Client(), []byte("{tenantId: t, aadClientId: c, aadClientSecret: SECRET-1}"),
		verify.AzureOptions{Environ: []string{"AZURE_AUTHORITY_HOST=" + server.URL}})
	if text := fmt.Sprint(err, errors.Unwrap(err)); !strings.Contains(text, "xxxxx") || strings.Contains(text, "SECRET") {
		t.Errorf("got %s", text)
	}
	wantNoAnswer(t, err)
}

func TestAProxysRefusalIsNotTheEndpointsAnswer(t *testing.T) {
	proxy := &inProcess{handler: func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusProxyAuthRequired) }}
	_, err := verify.Kubernetes(t.Context(), &http.Client{Transport: proxy}, "https://api.test", verify.KubernetesOptions{})
	wantNoAnswer(t, err)
}

func wantNoAnswer(t *testing.T, err error) {
	t.Helper()
	var signal interface{ Unreachable() bool }
	if !errors.As(err, &signal) || !signal.Unreachable() {
		t.Errorf("%v does not say that the endpoint never answered", err)
	}
}
