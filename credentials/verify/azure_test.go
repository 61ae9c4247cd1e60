package verify_test

import (
	"context"
	"errors"
	"fmt"
	"net"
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
	config := fmt.Sprintf(`{"tenantId": %q, "aadClientId": %q, "aadClientSecret": %q}`,
		standin.AzureTenant, standin.AzureClient, standin.AzureExpiredSecret)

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
		os.WriteFile(stack, []byte(`{"activeDirectoryEndpoint": "https://adfs.stack.test/", "tokenAudience": "https://arm.test"}`),
			0o600)); err != nil {
		t.Fatal(err)
	}
	const (
		ids    = "tenantId: " + standin.AzureTenant + "\naadClientId: " + standin.AzureClient + "\n"
		good   = ids + "aadClientSecret: " + standin.AzureSecret + "\n"
		v2     = "/" + standin.AzureTenant + "/oauth2/v2.0/token"
		adfs   = "tenantId: adfs\naadClientId: " + standin.AzureClient + "\naadClientSecret: " + standin.AzureSecret + "\n"
		arm    = "resourceManagerEndpoint: https://arm.test/\n"
		list   = "arm.test/metadata/endpoints"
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
		note              string // a part of the only note
	}{
		{name: "secret", config: good, contacted: public},
		{name: "China", config: good + "cloud: AzureChinaCloud", contacted: "login.chinacloudapi.cn" + v2},
		{
			name:      "workload identity",
			config:    ids + "useFederatedWorkloadIdentityExtension: true\naadFederatedTokenFile: " + token,
			contacted: public,
		},
		{
			name:      "environment outranks",
			config:    ids + "aadClientSecret: SECRET-stale",
			env:       "AZURE_CLIENT_SECRET=" + standin.AzureSecret,
			contacted: public,
			note:      "outranks it",
		},
		{
			name:      "Stack Hub by file",
			config:    adfs + "cloud: AzureStackCloud\nidentitySystem: adfs",
			env:       "AZURE_ENVIRONMENT_FILEPATH=" + stack,
			contacted: "adfs.stack.test/adfs/oauth2/token",
		},
		{
			name:      "Stack Hub by metadata",
			config:    good + "cloud: AzureStackCloud\nresourceManagerEndpoint: https://arm.test/",
			contacted: "arm.test/metadata/endpoints arm.test/adfs/oauth2/token",
		},
		{
			name:      "managed identity, allowed",
			config:    "useManagedIdentityExtension: true",
			metadata:  true,
			contacted: "169.254.169.254/metadata/identity/oauth2/token",
			handler:   func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"access_token": "SECRET"}`) },
		},
		{
			name:   "managed identity",
			config: good + "useManagedIdentityExtension: true",
			want:   "misconfigured: the config uses a managed identity",
			note:   "secret is not used",
		},
		{name: "the fix names the Go option", config: "useManagedIdentityExtension: true", want: "; allow that with AllowMetadata"},
		{
			name:   "token in place of a path",
			config: ids,
			env:    "AZURE_FEDERATED_TOKEN_FILE=eyJ.SECRET.x",
			want:   "holds a token, and not a path",
		},
		{name: "Stack Hub unknown", config: good + "cloud: AzureStackCloud", want: "misconfigured: the endpoints"},
		{name: "not merged", config: ids, want: "misconfigured: the config has no aadClientSecret"},
		{name: "broken", config: `{"aadClientSecret": "SECRET`, want: "misconfigured: the cloud config"},
		{
			name:      "a config outranks AZURE_AUTHORITY_HOST",
			config:    good,
			env:       "AZURE_AUTHORITY_HOST=https://login.test",
			contacted: public,
			note:      "AZURE_AUTHORITY_HOST is ignored",
		},
		{
			name:      "metadata for a known cloud",
			config:    good + arm + "cloud: azurecloud",
			contacted: list + " arm.test" + v2,
			note:      "must also reach login.microsoftonline.com",
		},
		{
			name:      "metadata for no name",
			config:    good + arm,
			contacted: list + " arm.test" + v2,
			note:      "must also reach login.microsoftonline.com",
		},
		{name: "metadata lacks a known cloud", config: good + arm + "cloud: AzurePublicCloud", contacted: list + " " + public},
		{
			name:      "metadata lacks an unknown cloud",
			config:    good + arm + "cloud: Other",
			contacted: list,
			want:      "set cloud to a name that resourceManagerEndpoint lists",
		},
		{
			name:      "the file comes after the metadata",
			config:    adfs + arm + "cloud: AzureStackCloud",
			env:       "AZURE_ENVIRONMENT_FILEPATH=" + stack,
			contacted: list + " adfs.stack.test/adfs/oauth2/token",
		},
		{
			name:      "metadata is down",
			config:    good + arm + "cloud: AzurePublicCloud",
			handler:   status(503, "Retry-After", "1"),
			contacted: list,
			want:      "unreachable",
		},
		{
			name:      "metadata is one object",
			config:    good + arm,
			contacted: list,
			want:      "misconfigured: https://arm.test answered 200, with no list",
			handler: func(w http.ResponseWriter, _ *http.Request) {
				fmt.Fprint(w, `{"authentication": {"audiences": ["a"]}}`)
			},
		},
		{
			name:      "identitySystem does not choose ADFS",
			config:    good + "identitySystem: ADFS",
			contacted: public,
			note:      `set tenantId to "adfs"`,
		},
		{
			name:      "identitySystem does not prevent ADFS",
			config:    adfs + arm + "identitySystem: azure_ad",
			contacted: list + " arm.test/adfs/oauth2/token",
			note:      "signs in at ADFS",
		},
		{
			name:      "ADFS with no tenant",
			config:    arm + "cloud: AzureStackCloud\naadClientId: c\naadClientSecret: SECRET",
			contacted: list,
			want:      "misconfigured: tenantId is missing",
		},
		{
			name:   "data plane identity",
			config: "aadMSIDataPlaneIdentityPath: /identity",
			want:   "aadMSIDataPlaneIdentityPath, which is not checked",
		},
		{name: "a secret outranks the data plane identity", config: good + "aadMSIDataPlaneIdentityPath: /identity", contacted: public},
		{name: "plain http", config: good + "resourceManagerEndpoint: http://arm.test", want: "not an https URL"},
		{name: "tenant with a path", config: strings.Replace(good, "tenantId: ", "tenantId: ../", 1), want: "misconfigured: tenantId"},
		{
			name:      "echoed secret",
			config:    ids + "aadClientSecret: SECRET<&>",
			want:      "rejected: the client secret is wrong (AADSTS7000215: Bad secret xxxxx)",
			contacted: public,
		},
		{
			name:      "redirect",
			config:    good,
			handler:   status(307, "Location", "https://elsewhere.test"),
			want:      "misconfigured",
			contacted: public,
		},
		{name: "proxy", config: good, handler: status(403, "X-Squid-Error", "ERR_ACCESS_DENIED"), want: "unreachable", contacted: public},
		{name: "outage", config: good, handler: status(503, "Retry-After", "1"), want: "unreachable", contacted: public},
	} {
		t.Run(tt.name, func(t *testing.T) {
			server := &inProcess{handler: standin.Azure}
			if tt.handler != nil {
				server.handler = tt.handler
			}
			report, err := verify.Azure(t.Context(), &http.Client{Transport: server}, []byte(tt.config),
				verify.AzureOptions{Environ: []string{tt.env}, AllowMetadata: tt.metadata})
			text := fmt.Sprintf("%v %+v", err, report)
			if (err == nil) != (tt.want == "") || !strings.Contains(text, tt.want) ||
				strings.Contains(strings.ReplaceAll(text, "AZURE_CLIENT_SECRET", ""), "SECRET") {
				t.Errorf("got %s, want %q", text, tt.want)
			}
			var notes []string
			for _, fact := range report.Facts {
				if fact.Name == "note" {
					notes = append(notes, fact.Value)
				}
			}
			if len(notes) != min(len(tt.note), 1) || !strings.Contains(strings.Join(notes, ""), tt.note) {
				t.Errorf("noted %q, want %q", notes, tt.note)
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
	client := server.Client()
	client.Transport.(*http.Transport).DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if address != server.Listener.Addr().String() {
			return nil, errors.New("AZURE_AUTHORITY_HOST was not used")
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	_, err := verify.Azure(t.Context(), client, nil, verify.AzureOptions{Environ: []string{
		"AZURE_AUTHORITY_HOST=" + server.URL, "AZURE_TENANT_ID=t", "AZURE_CLIENT_ID=c", "AZURE_CLIENT_SECRET=SECRET-1",
	}})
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
