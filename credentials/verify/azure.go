package verify

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/wayout/wayout/credentials/verify/internal/check"
	"github.com/wayout/wayout/internal/cloudconfig"
	"github.com/wayout/wayout/internal/jwt"
	"github.com/wayout/wayout/internal/lazyregexp"
	"github.com/wayout/wayout/internal/redact"
)

// AzureOptions adjust [Azure]. The zero value works.
type AzureOptions struct {
	// Environ is the consumer's environment, as "KEY=value" pairs.
	// AZURE_TENANT_ID, AZURE_CLIENT_ID, AZURE_CLIENT_SECRET and
	// AZURE_FEDERATED_TOKEN_FILE outrank the config. AZURE_ENVIRONMENT_FILEPATH
	// names a Stack Hub's endpoints. AZURE_AUTHORITY_HOST names the sign-in host
	// only if the config is empty, since the cloud provider never reads it.
	Environ []string

	// AllowMetadata lets a managed identity be checked, at the metadata service.
	AllowMetadata bool

	// Locate, if set, turns the path of a token file into the one to read, for a
	// check that runs outside the consumer's container.
	Locate func(path string) string
}

// Azure gets a token from Entra ID, or from Stack Hub's ADFS, with a merged
// cloud config. Like the cloud provider it prefers workload identity, then a
// managed identity, then a client secret.
//
// For a managed identity without AllowMetadata, a client certificate and
// aadMSIDataPlaneIdentityPath, it checks nothing, and the error matches
// [errors.ErrUnsupported].
//
// It finds the sign-in host as the provider does:
//
//  1. It starts from the endpoints that belong to the name in cloud.
//  2. If resourceManagerEndpoint is set, it fetches the list of clouds from there, and
//     takes the entry of that name. A failed fetch fails the check.
//  3. For AzureStackCloud, it then applies the file in AZURE_ENVIRONMENT_FILEPATH.
//
// A cloud whose endpoints are still unknown is [Misconfigured]. The sign-in goes to ADFS
// if tenantId is adfs or the endpoint ends in /adfs. The provider does not read
// identitySystem, so one that disagrees gets a note. For another host that Azure's SDK
// does not know, the provider must also reach login.microsoftonline.com; the check says
// so, and does not contact it.
func Azure(ctx context.Context, client *http.Client, config []byte, options AzureOptions) (Report, error) {
	var report Report
	login, problem := cloudconfig.ParseAzureLogin(config, options.Environ)
	if problem != nil {
		return report, fromConfig(problem)
	}
	for _, variable := range login.Overrides {
		report.add("note", "%s differs from the config, and outranks it", variable)
	}
	if len(config) > 0 && login.AuthorityHost != "" {
		report.add("note", "AZURE_AUTHORITY_HOST is ignored, since the cloud provider takes the sign-in host from its config")
		login.AuthorityHost = ""
	}
	form, secret, e := azureCredentials(login, options, &report)
	if e != nil {
		return report, e
	}
	cloud, e := findAzureCloud(ctx, client, login)
	if e != nil {
		return report, e
	}
	identity := "the managed identity " + login.UserAssignedIdentityID
	req := azureMetadataRequest(login, cloud)
	if form != nil {
		identity = "the application " + login.ClientID
		req, e = azureTokenRequest(login, cloud, form, &report)
		if e != nil {
			return report, e
		}
	}
	report.Endpoint = check.Origin(req.URL)
	report.add("resource", "%s", cloud.audience)
	got, e := exchange(ctx, client, req, secret)
	if e != nil {
		return report, e
	}
	if e := azureVerdict(got, report.Endpoint, secret); e != nil {
		return report, e
	}
	report.Identity = redact.Line(redact.Values(identity, secret), 300)
	return report, nil
}

// azureCredentials picks the way to log in, in the provider's order. It returns
// the form for the token endpoint, which is nil for a managed identity, and the
// secret to keep out of messages.
func azureCredentials(login *cloudconfig.AzureLogin, options AzureOptions, report *Report) (form url.Values, secret string, e *Error) {
	const mergeFirst = "give the merged config; wayout merge makes it"
	form = url.Values{"grant_type": {"client_credentials"}, "client_id": {login.ClientID}}
	secret = login.ClientSecret
	switch {
	case login.UseWorkloadIdentity:
		if options.Locate != nil {
			login.TokenFile = options.Locate(login.TokenFile)
		}
		if !jwt.Resembles(login.TokenFile) {
			report.add("method", "workload identity, with the token in %s", login.TokenFile)
		}
		secret, e = readToken(login.TokenFile)
		if e != nil {
			return nil, "", e
		}
		form.Set("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer")
		form.Set("client_assertion", secret)
	case login.UseManagedIdentity:
		if secret != "" {
			report.add("note", "useManagedIdentityExtension is true, so the client secret is not used")
		}
		if !options.AllowMetadata {
			const problem = "the config uses a managed identity, which only the metadata service can confirm"
			return nil, "", asError(check.MetadataNotAllowed(problem, ""))
		}
		report.add("method", "managed identity")
		return nil, secret, nil
	case secret != "":
		report.add("method", "client secret")
		form.Set("client_secret", secret)
	case login.AADClientCertPath != "":
		return nil, "", unsupported("the config uses a client certificate, which is not checked", "")
	case login.AADMSIDataPlaneIdentityPath != "":
		return nil, "", unsupported("the config uses the identity in aadMSIDataPlaneIdentityPath, which is not checked", "")
	default:
		return nil, "", misconfigured("the config has no aadClientSecret, and turns on neither workload nor managed identity", mergeFirst)
	}
	if login.ClientID == "" {
		return nil, "", misconfigured("the config has no aadClientId", mergeFirst)
	}
	return form, secret, nil
}

// azureTenant matches a tenant's id or domain, and nothing that could change a URL's
// path.
var azureTenant = lazyregexp.New(`^[0-9A-Za-z][0-9A-Za-z.-]*$`)

// azureTokenRequest returns the request that exchanges form for a token. ADFS and
// Entra ID differ in the path, and in how the resource is named.
func azureTokenRequest(login *cloudconfig.AzureLogin, cloud azureCloud, form url.Values, report *Report) (*http.Request, *Error) {
	authority, e := azureEndpoint("the sign-in endpoint", cloud.authority)
	if e != nil {
		return nil, e
	}
	// The SDK appends the tenant to the sign-in endpoint, and takes a path that
	// starts with "adfs" for ADFS. It needs a tenant either way.
	path, isADFS := strings.CutSuffix(strings.TrimSuffix(authority.Path, "/"), "/adfs")
	isADFS = isADFS || strings.EqualFold(login.TenantID, "adfs")
	noteAzureSignIn(report, login, authority.Host, isADFS)
	switch {
	case !azureTenant.MatchString(login.TenantID):
		return nil, misconfigured("tenantId is missing, or is not an id or a domain",
			`set it in the config, or azure_tenant_id in the Secret; for ADFS it is "adfs"`)
	case isADFS:
		authority.Path = path + "/adfs/oauth2/token"
		form.Set("resource", cloud.audience)
	default:
		authority.Path = path + "/" + login.TenantID + "/oauth2/v2.0/token"
		form.Set("scope", cloud.audience+"/.default")
	}
	req, err := http.NewRequest(http.MethodPost, authority.String(), strings.NewReader(form.Encode()))
	if err != nil {
		return nil, misconfigured("the sign-in endpoint is not a URL", "")
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return req, nil
}

// noteAzureSignIn notes where the provider's sign-in differs from what the config,
// or this check, suggests.
func noteAzureSignIn(report *Report, login *cloudconfig.AzureLogin, host string, isADFS bool) {
	switch saysADFS := strings.EqualFold(login.IdentitySystem, "adfs"); {
	case saysADFS && !isADFS:
		report.add("note", `identitySystem is adfs, but the provider does not read it; for ADFS, set tenantId to "adfs"`)
	case isADFS && !saysADFS && login.IdentitySystem != "":
		report.add("note", "identitySystem is not adfs, but the provider does not read it, and signs in at ADFS")
	}
	if !isADFS && !slices.Contains(azureSignInHosts, strings.ToLower(host)) {
		report.add("note", "the provider must also reach login.microsoftonline.com, which its SDK first asks about %s; that is not checked",
			host)
		report.NotChecked = append(report.NotChecked, "login.microsoftonline.com")
	}
}

// azureMetadataRequest returns the request for a managed identity's token. An identity
// that starts with a slash is a resource id, and any other a client id.
func azureMetadataRequest(login *cloudconfig.AzureLogin, cloud azureCloud) *http.Request {
	query := url.Values{"api-version": {"2018-02-01"}, "resource": {cloud.audience}}
	if id := login.UserAssignedIdentityID; strings.HasPrefix(id, "/") {
		query.Set("msi_res_id", id)
	} else if id != "" {
		query.Set("client_id", id)
	}
	u := &url.URL{Scheme: "http", Host: "169.254.169.254", Path: "/metadata/identity/oauth2/token", RawQuery: query.Encode()}
	return &http.Request{Method: http.MethodGet, Header: http.Header{"Metadata": {"true"}}, URL: u}
}

// azureCode finds the code of Entra ID or ADFS in an error's description.
var azureCode = lazyregexp.New(`\b(AADSTS|MSIS)\d+`)

// azureVerdict returns nil if the answer holds a token, and otherwise says why not.
func azureVerdict(got check.Answer, endpoint, secret string) *Error {
	var reply struct {
		Token       string `json:"access_token"`
		Error       string `json:"error"`
		Description string `json:"error_description"`
	}
	_ = json.Unmarshal(got.Body, &reply) // anything else is neither a token nor a refusal
	switch {
	case got.Status == http.StatusOK && reply.Token != "":
		return nil
	case check.IsOutage(got.Status):
		return failure(Unreachable, endpoint, fmt.Sprint(got.Status), fmt.Sprintf("%s answered %d", endpoint, got.Status),
			"the service, or a gateway before it, is failing")
	case reply.Error == "":
		return failure(Misconfigured, endpoint, fmt.Sprint(got.Status),
			fmt.Sprintf("%s answered %d, and not as a token service does", endpoint, got.Status),
			"check cloud and tenantId, and that no proxy or portal answers in its place")
	}
	said, _, _ := strings.Cut(redact.Values(reply.Description, secret), "Trace ID:")
	code := cmp.Or(azureCode.FindString(said), redact.Values(reply.Error, secret))
	meaning := azureMeaning(code)
	return failure(meaning.kind, endpoint, code, fmt.Sprintf("%s (%s)", meaning.problem, cmp.Or(redact.Line(said, 600), code)), meaning.fix)
}
