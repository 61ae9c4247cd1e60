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

	"github.com/wayout/wayout/credentials/verify/internal/check"
	"github.com/wayout/wayout/internal/cloudconfig"
	"github.com/wayout/wayout/internal/files"
)

// An azureCloud says where to sign in, and for which resource.
type azureCloud struct{ authority, audience string }

// azurePublic is the cloud of a config that names none.
var azurePublic = azureCloud{"https://login.microsoftonline.com/", "https://management.core.windows.net/"}

// azureClouds holds the clouds that the provider knows, by their names in upper case.
var azureClouds = map[string]azureCloud{
	"":                       azurePublic,
	"AZURECLOUD":             azurePublic,
	"AZUREPUBLICCLOUD":       azurePublic,
	"AZURECHINACLOUD":        {"https://login.chinacloudapi.cn/", "https://management.core.chinacloudapi.cn"},
	"AZUREUSGOVERNMENT":      {"https://login.microsoftonline.us/", "https://management.core.usgovcloudapi.net"},
	"AZUREUSGOVERNMENTCLOUD": {"https://login.microsoftonline.us/", "https://management.core.usgovcloudapi.net"},
}

// overriddenBy returns c with the endpoints that other has.
func (c azureCloud) overriddenBy(other azureCloud) azureCloud {
	return azureCloud{cmp.Or(other.authority, c.authority), cmp.Or(other.audience, c.audience)}
}

// findAzureCloud returns the endpoints of the config's cloud. As in the provider, those
// of its name give way to the resource manager's, and those to a Stack Hub's
// environment file.
func findAzureCloud(ctx context.Context, client *http.Client, login *cloudconfig.AzureLogin) (azureCloud, *Error) {
	cloud := azureClouds[strings.ToUpper(strings.TrimSpace(login.Cloud))]
	fix := "set resourceManagerEndpoint or, with the cloud AzureStackCloud, AZURE_ENVIRONMENT_FILEPATH"
	if login.ResourceManagerEndpoint != "" {
		listed, e := askResourceManager(ctx, client, login.ResourceManagerEndpoint, login.Cloud)
		if e != nil {
			return azureCloud{}, e
		}
		cloud = cloud.overriddenBy(listed)
		fix = "set cloud to a name that resourceManagerEndpoint lists or, with the cloud AzureStackCloud, set AZURE_ENVIRONMENT_FILEPATH"
	}
	if strings.EqualFold(login.Cloud, "AzureStackCloud") && login.EnvironmentFile != "" {
		saved, e := azureCloudFromFile(login.EnvironmentFile)
		if e != nil {
			return azureCloud{}, e
		}
		cloud = cloud.overriddenBy(saved)
		fix = "set activeDirectoryEndpoint and tokenAudience in " + login.EnvironmentFile
	}
	// The provider falls back on the public cloud, for which the secret is not meant.
	if cloud.authority == "" || cloud.audience == "" {
		return azureCloud{}, misconfigured(fmt.Sprintf("the endpoints of the cloud %q are unknown", login.Cloud), fix)
	}
	cloud.authority = cmp.Or(login.AuthorityHost, cloud.authority)
	return cloud, nil
}

// azureCloudFromFile reads the endpoints that a Stack Hub's environment file has.
func azureCloudFromFile(path string) (azureCloud, *Error) {
	var env struct{ ActiveDirectoryEndpoint, TokenAudience string }
	data, err := files.ReadText(path, check.MaxFileSize)
	if err != nil {
		e := misconfigured("AZURE_ENVIRONMENT_FILEPATH: "+err.Error(), "")
		e.Err = err
		return azureCloud{}, e
	}
	if json.Unmarshal(data, &env) != nil {
		return azureCloud{}, misconfigured(path+" is not JSON with activeDirectoryEndpoint and tokenAudience", "")
	}
	return azureCloud{env.ActiveDirectoryEndpoint, env.TokenAudience}, nil
}

// askResourceManager returns the endpoints that a resource manager lists for the named
// cloud, or for its first if name is empty. They are empty if it lists no such cloud.
func askResourceManager(ctx context.Context, client *http.Client, endpoint, name string) (azureCloud, *Error) {
	u, e := azureEndpoint("resourceManagerEndpoint", endpoint)
	if e != nil {
		return azureCloud{}, e
	}
	u.Path = strings.TrimSuffix(u.Path, "/") + "/metadata/endpoints"
	u.RawQuery = "api-version=2019-05-01"
	got, e := exchange(ctx, client, &http.Request{Method: http.MethodGet, URL: u, Header: http.Header{}})
	if e != nil {
		return azureCloud{}, e
	}
	unusable := func(lacking string) *Error {
		kind := Misconfigured
		if check.IsOutage(got.Status) {
			kind = Unreachable
		}
		problem := fmt.Sprintf("%s answered %d, with no %s", check.Origin(u), got.Status, lacking)
		return failure(kind, check.Origin(u), fmt.Sprint(got.Status), problem, "check resourceManagerEndpoint")
	}
	var clouds []struct {
		Name           string
		Authentication struct {
			LoginEndpoint string
			Audiences     []string
		}
	}
	if json.Unmarshal(got.Body, &clouds) != nil {
		return azureCloud{}, unusable("list of endpoints")
	}
	for _, cloud := range clouds {
		if name != "" && !strings.EqualFold(cloud.Name, name) {
			continue
		}
		if len(cloud.Authentication.Audiences) == 0 {
			return azureCloud{}, unusable("audience for the cloud")
		}
		return azureCloud{cloud.Authentication.LoginEndpoint, cloud.Authentication.Audiences[0]}, nil
	}
	return azureCloud{}, nil
}

// azureSignInHosts are the hosts that the SDK trusts without asking the public cloud.
var azureSignInHosts = []string{
	"login.microsoftonline.com", "login.microsoft.com", "login.windows.net", "sts.windows.net",
	"login.microsoftonline.us", "login-us.microsoftonline.com", "login.usgovcloudapi.net",
	"login.chinacloudapi.cn", "login.partner.microsoftonline.cn", "login.microsoftonline.de",
	"login.sovcloud-identity.fr", "login.sovcloud-identity.de", "login.sovcloud-identity.sg",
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
