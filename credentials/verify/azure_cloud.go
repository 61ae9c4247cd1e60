package verify

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/wayout/wayout/internal/cloudconfig"
	"github.com/wayout/wayout/internal/files"
)

// An azureCloud says where to sign in, and for which resource.
type azureCloud struct{ authority, audience string }

// findAzureCloud returns the endpoints of the config's cloud. Those of a Stack Hub
// come from its environment file, or else from its resource manager.
func findAzureCloud(ctx context.Context, client *http.Client, login *cloudconfig.AzureLogin) (cloud azureCloud, _ *Error) {
	name := strings.ToUpper(login.Cloud)
	switch {
	case name == "AZURESTACKCLOUD" && login.EnvironmentFile != "":
		return azureCloudFromFile(login.EnvironmentFile)
	case name == "AZURECHINACLOUD":
		cloud = azureCloud{"https://login.chinacloudapi.cn/", "https://management.core.chinacloudapi.cn"}
	case name == "AZUREUSGOVERNMENTCLOUD", name == "AZUREUSGOVERNMENT":
		cloud = azureCloud{"https://login.microsoftonline.us/", "https://management.core.usgovcloudapi.net"}
	case name == "AZUREPUBLICCLOUD", name == "AZURECLOUD", name == "" && login.ResourceManagerEndpoint == "":
		cloud = azureCloud{"https://login.microsoftonline.com/", "https://management.core.windows.net/"}
	case login.ResourceManagerEndpoint != "":
		return askResourceManager(ctx, client, login.ResourceManagerEndpoint)
	default: // never the public cloud by default: the secret is not meant for it
		return cloud, misconfigured(fmt.Sprintf("the endpoints of the cloud %q are unknown", login.Cloud),
			"set resourceManagerEndpoint or, with the cloud AzureStackCloud, AZURE_ENVIRONMENT_FILEPATH")
	}
	cloud.authority = cmp.Or(login.AuthorityHost, cloud.authority)
	return cloud, nil
}

// azureCloudFromFile reads the endpoints from a Stack Hub's environment file.
func azureCloudFromFile(path string) (azureCloud, *Error) {
	var env struct{ ActiveDirectoryEndpoint, TokenAudience, ServiceManagementEndpoint string }
	data, err := files.ReadText(path, maxFileSize)
	if err != nil {
		return azureCloud{}, misconfigured("AZURE_ENVIRONMENT_FILEPATH: "+err.Error(), "")
	}
	if json.Unmarshal(data, &env) != nil || env.ActiveDirectoryEndpoint == "" || env.TokenAudience+env.ServiceManagementEndpoint == "" {
		return azureCloud{}, misconfigured(path+" is not JSON with activeDirectoryEndpoint and tokenAudience", "")
	}
	return azureCloud{env.ActiveDirectoryEndpoint, cmp.Or(env.TokenAudience, env.ServiceManagementEndpoint)}, nil
}

// askResourceManager learns a Stack Hub's endpoints from its resource manager.
func askResourceManager(ctx context.Context, client *http.Client, endpoint string) (azureCloud, *Error) {
	u, e := azureEndpoint("resourceManagerEndpoint", endpoint)
	if e != nil {
		return azureCloud{}, e
	}
	u.Path, u.RawQuery = strings.TrimSuffix(u.Path, "/")+"/metadata/endpoints", "api-version=1.0"
	got, e := exchange(ctx, client, &http.Request{Method: http.MethodGet, URL: u, Header: http.Header{}})
	if e != nil {
		return azureCloud{}, e
	}
	var metadata struct {
		Authentication struct {
			LoginEndpoint string
			Audiences     []string
		}
	}
	if json.Unmarshal(got.body, &metadata) != nil || len(metadata.Authentication.Audiences) == 0 {
		kind := Misconfigured
		if got.status >= 500 {
			kind = Unreachable
		}
		return azureCloud{}, failure(kind, origin(u), fmt.Sprint(got.status), fmt.Sprintf("%s answered %d, with no list of endpoints", origin(u), got.status), "check resourceManagerEndpoint")
	}
	return azureCloud{metadata.Authentication.LoginEndpoint, metadata.Authentication.Audiences[0]}, nil
}

// azureEndpoint parses a URL, and refuses one over which a secret would travel in the
// clear.
func azureEndpoint(name, text string) (*url.URL, *Error) {
	if u, err := url.Parse(text); err == nil && u.Host != "" {
		if addr, _ := netip.ParseAddr(u.Hostname()); u.Scheme == "https" || u.Scheme == "http" && addr.IsLoopback() {
			return u, nil
		}
	}
	return nil, misconfigured(name+" is not an https URL", "")
}
