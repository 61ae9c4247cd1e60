package verify

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/wayout/wayout/internal/cloudconfig"
	"github.com/wayout/wayout/internal/edit"
	"github.com/wayout/wayout/internal/redact"
)

// AzureOptions adjust [Azure]. The zero value works.
type AzureOptions struct {
	// Environ is the consumer's environment, as "KEY=value" pairs.
	// AZURE_TENANT_ID, AZURE_CLIENT_ID, AZURE_CLIENT_SECRET and
	// AZURE_FEDERATED_TOKEN_FILE outrank the config. AZURE_ENVIRONMENT_FILEPATH
	// and AZURE_AUTHORITY_HOST name endpoints.
	Environ []string

	// AllowMetadata lets a managed identity be checked, at the metadata service.
	AllowMetadata bool
}

type azureConfig struct {
	Cloud, IdentitySystem, ResourceManagerEndpoint                     string
	TenantID, AADClientID, AADClientSecret, AADFederatedTokenFile      string
	AADClientCertPath, UserAssignedIdentityID                          string
	UseManagedIdentityExtension, UseFederatedWorkloadIdentityExtension bool

	env map[string]string
}

// Azure gets a token from Entra ID, or from Stack Hub's ADFS, with a merged
// cloud config. Like the cloud provider it prefers workload identity, then a
// managed identity, then a client secret.
//
// For a managed identity without AllowMetadata, and for a client certificate,
// it checks nothing, and the error matches [errors.ErrUnsupported].
func Azure(ctx context.Context, client *http.Client, config []byte, options AzureOptions) (Report, error) {
	var report Report
	if e := azure(ctx, client, config, options, &report); e != nil {
		return report, e
	}
	return report, nil
}

func azure(ctx context.Context, client *http.Client, config []byte, options AzureOptions, report *Report) *Error {
	c, e := readAzureConfig(config, options.Environ, report)
	if e != nil {
		return e
	}
	form := url.Values{"grant_type": {"client_credentials"}, "client_id": {c.AADClientID}}
	secret, managed := c.AADClientSecret, false
	switch {
	case c.UseFederatedWorkloadIdentityExtension:
		report.add("method", "workload identity, with the token in %s", c.AADFederatedTokenFile)
		if secret, e = readTokenFile(c.AADFederatedTokenFile); e != nil {
			return e
		}
		form.Set("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer")
		form.Set("client_assertion", secret)
	case c.UseManagedIdentityExtension:
		if managed = true; secret != "" {
			report.add("note", "useManagedIdentityExtension is true, so the client secret is not used")
		}
		if !options.AllowMetadata {
			return azureUnchecked("the config uses a managed identity, which only the metadata service can confirm", "allow that with --metadata")
		}
		report.add("method", "managed identity")
	case secret != "":
		report.add("method", "client secret")
		form.Set("client_secret", secret)
	case c.AADClientCertPath != "":
		return azureUnchecked("the config uses a client certificate, which is not checked", "")
	default:
		return failure(Misconfigured, "", "", "the config has no aadClientSecret, and turns on neither workload nor managed identity",
			"give the merged config; wayout merge makes it")
	}
	adfs := strings.EqualFold(c.IdentitySystem, "adfs") || strings.EqualFold(c.TenantID, "adfs")
	if !managed && c.AADClientID == "" {
		return failure(Misconfigured, "", "", "the config has no aadClientId", "give the merged config; wayout merge makes it")
	}

	cloud, e := c.findCloud(ctx, client)
	if e != nil {
		return e
	}
	req := &http.Request{Method: http.MethodGet, Header: http.Header{"Metadata": {"true"}}, URL: c.metadataURL(cloud.audience)}
	if !managed {
		if req, e = c.tokenRequest(cloud, adfs, form); e != nil {
			return e
		}
	}
	report.Endpoint = origin(req.URL)
	report.add("resource", "%s", cloud.audience)
	got, e := exchange(ctx, client, req, secret)
	if e != nil {
		return e
	}
	if e := azureVerdict(got, report.Endpoint, secret); e != nil {
		return e
	}
	if report.Identity = "the managed identity " + c.UserAssignedIdentityID; !managed {
		report.Identity = "the application " + c.AADClientID
	}
	report.Identity = redact.Line(redact.Values(report.Identity, secret), 300)
	return nil
}

func azureUnchecked(problem, fix string) *Error {
	e := failure(Misconfigured, "", "", problem, fix)
	e.Err = errors.ErrUnsupported
	return e
}

func readAzureConfig(config []byte, environ []string, report *Report) (*azureConfig, *Error) {
	c := &azureConfig{env: map[string]string{}}
	doc, err := cloudconfig.Parse(edit.YAML{}, config) // for its limits, and errors that quote nothing
	if err == nil && yaml.Unmarshal(doc.Text(), c) != nil {
		err = errors.New("a field has the wrong type")
	}
	if err != nil {
		return nil, failure(Misconfigured, "", "", "the cloud config: "+err.Error(), "")
	}
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		c.env[name] = value
	}
	for _, v := range []struct {
		name  string
		field *string
	}{
		{"AZURE_TENANT_ID", &c.TenantID}, {"AZURE_CLIENT_ID", &c.AADClientID},
		{"AZURE_CLIENT_SECRET", &c.AADClientSecret}, {"AZURE_FEDERATED_TOKEN_FILE", &c.AADFederatedTokenFile},
	} {
		if value := c.env[v.name]; value != "" && value != *v.field {
			if *v.field != "" {
				report.add("note", "%s differs from the config, and outranks it", v.name)
			}
			*v.field = value
		}
	}
	c.UseFederatedWorkloadIdentityExtension = c.UseFederatedWorkloadIdentityExtension || c.env["AZURE_FEDERATED_TOKEN_FILE"] != ""
	return c, nil
}

var azureTenant = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z.-]*$`)

func (c *azureConfig) tokenRequest(cloud azureCloud, adfs bool, form url.Values) (*http.Request, *Error) {
	authority, e := azureEndpoint("the sign-in endpoint", cloud.authority)
	if e != nil {
		return nil, e
	}
	path, isADFS := strings.CutSuffix(strings.TrimSuffix(authority.Path, "/"), "/adfs")
	switch {
	case adfs || isADFS:
		authority.Path = path + "/adfs/oauth2/token"
		form.Set("resource", cloud.audience)
	case !azureTenant.MatchString(c.TenantID):
		return nil, failure(Misconfigured, "", "", "tenantId is missing, or is not an id or a domain", "set it in the config, or azure_tenant_id in the Secret")
	default:
		authority.Path = path + "/" + c.TenantID + "/oauth2/v2.0/token"
		form.Set("scope", cloud.audience+"/.default")
	}
	req, err := http.NewRequest(http.MethodPost, authority.String(), strings.NewReader(form.Encode()))
	if err != nil {
		return nil, failure(Misconfigured, "", "", "the sign-in endpoint is not a URL", "")
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return req, nil
}

func (c *azureConfig) metadataURL(audience string) *url.URL {
	query := url.Values{"api-version": {"2018-02-01"}, "resource": {audience}}
	if id := c.UserAssignedIdentityID; strings.HasPrefix(id, "/") {
		query.Set("msi_res_id", id)
	} else if id != "" {
		query.Set("client_id", id)
	}
	return &url.URL{Scheme: "http", Host: "169.254.169.254", Path: "/metadata/identity/oauth2/token", RawQuery: query.Encode()}
}

var azureCode = regexp.MustCompile(`\b(AADSTS|MSIS)\d+`)

// azureVerdict returns nil if the answer holds a token.
func azureVerdict(got answer, endpoint, secret string) *Error {
	var reply struct {
		Token       string `json:"access_token"`
		Error       string `json:"error"`
		Description string `json:"error_description"`
	}
	_ = json.Unmarshal(got.body, &reply) // anything else is neither a token nor a refusal
	switch {
	case got.status == http.StatusOK && reply.Token != "":
		return nil
	case got.status >= 500, got.status == http.StatusTooManyRequests:
		return failure(Unreachable, endpoint, fmt.Sprint(got.status), fmt.Sprintf("%s answered %d", endpoint, got.status), "the service, or a gateway before it, is failing")
	case reply.Error == "":
		return failure(Misconfigured, endpoint, fmt.Sprint(got.status), fmt.Sprintf("%s answered %d, and not as a token service does", endpoint, got.status),
			"check cloud, tenantId and identitySystem, and that no proxy or portal answers in its place")
	}
	said, _, _ := strings.Cut(redact.Values(reply.Description, secret), "Trace ID:")
	code := cmp.Or(azureCode.FindString(said), redact.Values(reply.Error, secret))
	meaning := azureMeaning(code)
	return failure(meaning.kind, endpoint, code, fmt.Sprintf("%s (%s)", meaning.problem, cmp.Or(redact.Line(said, 600), code)), meaning.fix)
}
