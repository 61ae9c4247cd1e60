package recipes

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/gophercloud/gophercloud/v2"
	"github.com/vmware/govmomi/session"
	"github.com/vmware/govmomi/simulator"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
	"github.com/wayout/wayout/wayouttest"
)

const host = "cloud.test"

// behindProxy runs call twice: once with a proxy that leads to handler, which
// nothing else does, and once with one that refuses. The CA is the handler's.
func behindProxy(t *testing.T, handler http.Handler, call func(*transport.Transport, *wayouttest.CA) error) {
	p := wayouttest.NewProxy(wayouttest.Options{})
	defer p.Close()
	p.Serve(host, handler)
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusForbidden)
	}))
	defer refusing.Close()

	for proxyURL, want := range map[string]string{p.URL(): "<nil>", refusing.URL: `add "cloud.test" to NO_PROXY`} {
		rules, err := proxy.Config{HTTPSProxy: proxyURL}.Compile()
		if err != nil {
			t.Fatal(err)
		}
		routed, err := transport.New(proxy.NewRouter(rules), transport.Options{CA: p.CA.PEM})
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(call(routed, p.CA)); !strings.Contains(strings.ReplaceAll(got, `\"`, `"`), want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if err := p.Check(host); err != nil {
		t.Error(err)
	}
}

func TestAWS(t *testing.T) {
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true",
		"AWS_ACCESS_KEY_ID":         "id", "AWS_SECRET_ACCESS_KEY": "key",
		"AWS_REGION": "us-east-1", "AWS_MAX_ATTEMPTS": "1",
		"AWS_ENDPOINT_URL": "https://" + host, "AWS_CA_BUNDLE": "", "AWS_PROFILE": "",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	behindProxy(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<GetCallerIdentityResponse>`+
			`<GetCallerIdentityResult><Account>1</Account></GetCallerIdentityResult>`+
			`</GetCallerIdentityResponse>`)
	}), func(routed *transport.Transport, _ *wayouttest.CA) error {
		config, err := AWS(t.Context(), routed)
		if err == nil {
			_, err = sts.NewFromConfig(config).GetCallerIdentity(t.Context(), nil)
		}
		return err
	})
}

func TestAzure(t *testing.T) {
	const tenant, client, secret, scope = "tenant", "client", "secret", "https://arm.test/.default"
	entra := http.NewServeMux()
	entra.HandleFunc("GET /"+tenant+"/v2.0/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		base := "https://" + host + "/" + tenant
		fmt.Fprintf(w, `{"issuer": %q, "authorization_endpoint": %q, "token_endpoint": %q}`,
			base+"/v2.0", base+"/authorize", base+"/oauth2/v2.0/token")
	})
	entra.HandleFunc("POST /"+tenant+"/oauth2/v2.0/token", func(w http.ResponseWriter, r *http.Request) {
		if r.PostFormValue("grant_type") != "client_credentials" || !strings.Contains(r.PostFormValue("scope"), scope) ||
			r.PostFormValue("client_id") != client || r.PostFormValue("client_secret") != secret {
			http.Error(w, `{"error": "invalid_client"}`, http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, `{"token_type": "Bearer", "expires_in": 3600, "access_token": "token"}`)
	})
	behindProxy(t, entra, func(routed *transport.Transport, _ *wayouttest.CA) error {
		options := azidentity.ClientSecretCredentialOptions{ClientOptions: Azure(routed), DisableInstanceDiscovery: true}
		options.Cloud.ActiveDirectoryAuthorityHost, options.Retry.MaxRetries = "https://"+host, -1
		credential, err := azidentity.NewClientSecretCredential(tenant, client, secret, &options)
		if err == nil {
			_, err = credential.GetToken(t.Context(), policy.TokenRequestOptions{Scopes: []string{scope}})
		}
		return err
	})
}

func TestOpenStack(t *testing.T) {
	behindProxy(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Subject-Token", "token")
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, `{"token": {"catalog": []}}`)
	}), func(routed *transport.Transport, _ *wayouttest.CA) error {
		login := gophercloud.AuthOptions{IdentityEndpoint: "https://" + host + "/v3", UserID: "u", Password: "p"}
		_, err := OpenStack(t.Context(), routed, login)
		return err
	})
}

func TestVSphere(t *testing.T) {
	model := simulator.VPX()
	defer model.Remove()
	if err := model.Create(); err != nil {
		t.Fatal(err)
	}
	server := model.Service.NewServer()
	defer server.Close()
	behindProxy(t, server.Config.Handler, func(routed *transport.Transport, _ *wayouttest.CA) error {
		client, err := VSphere(t.Context(), routed, &url.URL{Scheme: "https", Host: host, Path: "/sdk"})
		if err == nil {
			err = session.NewManager(client).Login(t.Context(), server.URL.User)
		}
		return err
	})
}

func TestGRPC(t *testing.T) {
	server := grpc.NewServer()
	healthpb.RegisterHealthServer(server, health.NewServer())
	behindProxy(t, server, func(routed *transport.Transport, ca *wayouttest.CA) error {
		conn, err := GRPC(routed, host+":443", &tls.Config{RootCAs: ca.Pool})
		if err == nil {
			defer conn.Close()
			_, err = healthpb.NewHealthClient(conn).Check(t.Context(), new(healthpb.HealthCheckRequest))
		}
		return err
	})
}
