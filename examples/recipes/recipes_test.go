package recipes

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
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

	testnet "github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/internal/test/standin"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

const host = "cloud.test"

var ca = testnet.NewCA("Cloud CA")

// behindProxy runs call twice: once with a proxy that leads to handler, which
// nothing else does, and once with one that refuses.
func behindProxy(t *testing.T, handler http.Handler, call func(*transport.Transport) error) {
	network := new(testnet.Network)
	defer network.Close()
	network.Serve(host+":443", ca.Server(host), handler)
	for want, deny := range map[string][]string{"<nil>": nil, `add "cloud.test" to NO_PROXY`: {host + ":443"}} {
		rules, err := proxy.Config{HTTPSProxy: (&testnet.Proxy{Network: network, Deny: deny}).Start("")}.Compile()
		routed, err2 := transport.New(proxy.NewRouter(rules), transport.Options{CA: ca.PEM})
		if err := errors.Join(err, err2); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(call(routed)); !strings.Contains(strings.ReplaceAll(got, `\"`, `"`), want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAWS(t *testing.T) {
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "key", "AWS_REGION": "us-east-1", "AWS_MAX_ATTEMPTS": "1",
		"AWS_ENDPOINT_URL": "https://" + host, "AWS_CA_BUNDLE": "", "AWS_PROFILE": "", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	behindProxy(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<GetCallerIdentityResponse><GetCallerIdentityResult><Account>1</Account></GetCallerIdentityResult></GetCallerIdentityResponse>`)
	}), func(routed *transport.Transport) error {
		config, err := AWS(t.Context(), routed)
		if err == nil {
			_, err = sts.NewFromConfig(config).GetCallerIdentity(t.Context(), nil)
		}
		return err
	})
}

func TestAzure(t *testing.T) {
	behindProxy(t, http.HandlerFunc(standin.Azure), func(routed *transport.Transport) error {
		options := azidentity.ClientSecretCredentialOptions{ClientOptions: Azure(routed), DisableInstanceDiscovery: true}
		options.Cloud.ActiveDirectoryAuthorityHost, options.Retry.MaxRetries = "https://"+host, -1
		credential, err := azidentity.NewClientSecretCredential(standin.AzureTenant, standin.AzureClient, standin.AzureSecret, &options)
		if err == nil {
			_, err = credential.GetToken(t.Context(), policy.TokenRequestOptions{Scopes: []string{"https://arm.test/.default"}})
		}
		return err
	})
}

func TestOpenStack(t *testing.T) {
	behindProxy(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Subject-Token", "token")
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, `{"token": {"catalog": []}}`)
	}), func(routed *transport.Transport) error {
		_, err := OpenStack(t.Context(), routed, gophercloud.AuthOptions{IdentityEndpoint: "https://" + host + "/v3", UserID: "u", Password: "p"})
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
	behindProxy(t, server.Config.Handler, func(routed *transport.Transport) error {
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
	behindProxy(t, server, func(routed *transport.Transport) error {
		conn, err := GRPC(routed, host+":443", &tls.Config{RootCAs: ca.Pool})
		if err == nil {
			defer conn.Close()
			_, err = healthpb.NewHealthClient(conn).Check(t.Context(), new(healthpb.HealthCheckRequest))
		}
		return err
	})
}
