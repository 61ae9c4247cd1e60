package cloudconfig

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/wayout/wayout/internal/edit"
)

// Azure describes the config of Azure's cloud provider and CSI drivers. They
// match its fields in any letter case.
var Azure = &Cloud{
	Name:      "azure",
	Title:     "Azure",
	Format:    edit.YAML{FoldCase: true, StraightQuotes: true},
	Variables: []string{"AZURE_CLIENT_SECRET", "AZURE_FEDERATED_TOKEN_FILE"},
	signature: keyPattern(`aadClientId|aadClientSecret|aadMSIDataPlaneIdentityPath|` +
		`subscriptionId|resourceGroup|useManagedIdentityExtension|resourceManagerEndpoint`),
}

// The fields of [AzureCredentials], as Azure's documentation spells them.
const (
	AzureClientID            = "aadClientId"
	AzureTenantID            = "tenantId"
	AzureClientSecret        = "aadClientSecret"
	AzureTokenFile           = "aadFederatedTokenFile"
	AzureUseWorkloadIdentity = "useFederatedWorkloadIdentityExtension"
	AzureUseManagedIdentity  = "useManagedIdentityExtension"
)

var azureFields = []string{
	AzureClientID, AzureTenantID, AzureClientSecret, AzureTokenFile, AzureUseWorkloadIdentity, AzureUseManagedIdentity,
}

// AzureCredentials are the fields that a merge edits.
type AzureCredentials struct {
	ClientID            string `json:"aadClientId"`
	TenantID            string `json:"tenantId"`
	ClientSecret        string `json:"aadClientSecret"`
	TokenFile           string `json:"aadFederatedTokenFile"`
	UseWorkloadIdentity bool   `json:"useFederatedWorkloadIdentityExtension"`
	UseManagedIdentity  bool   `json:"useManagedIdentityExtension"`
}

// AzureText is [Text] for a merge. It also refuses a blank file, which is what a
// failed command leaves behind. A nil file stands for no config, and is accepted.
func AzureText(file []byte) ([]byte, error) {
	text, err := Text(file)
	if file != nil && err == nil && len(bytes.TrimSpace(text)) == 0 {
		return nil, refuse("it is empty, so the result would hold only credentials; if that is meant, write {} in it")
	}
	return text, err
}

var errNotJSON = refuse("Azure's loader cannot convert it to JSON, which has no null keys, .inf or .nan")

// ReadAzureCredentials reads a document with the provider's own loader. A field of
// the wrong type reads as empty, since a merge may yet replace it.
func ReadAzureCredentials(doc edit.Document) (AzureCredentials, error) {
	credentials, err := loadAzureCredentials(doc)
	if errors.Is(err, errNotJSON) {
		return credentials, err
	}
	return credentials, nil
}

// loadAzureCredentials fails where the provider's loader does. It drops the loader's
// message, which can quote values.
func loadAzureCredentials(doc edit.Document) (AzureCredentials, error) {
	if credentials, ok := plainAzureCredentials(doc.Settings()); ok {
		return credentials, nil
	}
	var credentials AzureCredentials
	err := yaml.Unmarshal(doc.Text(), &credentials)
	if wrongType, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return credentials, refuse("expected %s to be a %s", wrongType.Field, wrongType.Type)
	}
	if err != nil {
		return credentials, errNotJSON
	}
	return credentials, nil
}

// plainAzureCredentials saves parsing the text again. The loader parses it with yaml.v2, which
// gives these settings, converts what JSON or the fields' types cannot take, and passes them
// through encoding/json. This does the last, if there is nothing to convert.
func plainAzureCredentials(settings map[any]any) (credentials AzureCredentials, ok bool) {
	if !isJSON(settings) {
		return credentials, false
	}
	fields := map[string]any{}
	for key, value := range settings {
		name, _ := key.(string)
		if slices.ContainsFunc(azureFields, func(field string) bool { return strings.EqualFold(name, field) }) {
			fields[name] = value
		}
	}
	text, err := json.Marshal(fields)
	ok = err == nil && json.Unmarshal(text, &credentials) == nil
	return credentials, ok
}

// isJSON reports whether all keys in a value are strings, and all numbers finite.
func isJSON(value any) bool {
	switch value := value.(type) {
	case map[any]any:
		for key, v := range value {
			if _, ok := key.(string); !ok || !isJSON(v) {
				return false
			}
		}
	case []any:
		return !slices.ContainsFunc(value, func(v any) bool { return !isJSON(v) })
	case float64:
		return !math.IsNaN(value) && !math.IsInf(value, 0)
	}
	return true
}

// ConfirmAzure checks that the provider's loader reads each edited field as intended.
func ConfirmAzure(merged edit.Document, edits []edit.Edit) error {
	c, err := loadAzureCredentials(merged)
	if err != nil {
		return err
	}
	loaded := map[string]any{
		AzureClientID: c.ClientID, AzureTenantID: c.TenantID, AzureClientSecret: c.ClientSecret, AzureTokenFile: c.TokenFile,
		AzureUseWorkloadIdentity: c.UseWorkloadIdentity, AzureUseManagedIdentity: c.UseManagedIdentity,
	}
	for _, e := range edits {
		if !e.MetBy(loaded[e.Field()]) {
			return refuse("Azure's loader would not read %s as intended; remove the field and merge again", e.Field())
		}
	}
	return nil
}

// An AzureLogin is what the provider logs in with: its config, with the
// environment applied.
type AzureLogin struct {
	// The loader turns a number into a string only for a struct's own fields, so
	// the embedded ones are loaded separately.
	AzureCredentials `json:"-"`

	Cloud, IdentitySystem, ResourceManagerEndpoint string
	AADClientCertPath, UserAssignedIdentityID      string
	AADMSIDataPlaneIdentityPath                    string

	// EnvironmentFile and AuthorityHost come from the environment alone.
	EnvironmentFile, AuthorityHost string `json:"-"`
	// Overrides are the variables that replaced another value in the config.
	Overrides []string `json:"-"`
}

// ParseAzureLogin reads a config, and the "KEY=value" pairs that outrank it.
func ParseAzureLogin(config []byte, environ []string) (*AzureLogin, *LoginProblem) {
	login := new(AzureLogin)
	doc, err := Parse(Azure.Format, config) // for its limits, and errors that quote nothing
	if err != nil {
		return nil, &LoginProblem{Problem: "the cloud config: " + err.Error()}
	}
	login.AzureCredentials, err = loadAzureCredentials(doc)
	if err != nil || yaml.Unmarshal(doc.Text(), login) != nil {
		return nil, &LoginProblem{Problem: "the cloud config: a field has the wrong type"}
	}
	env := map[string]string{}
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	override := func(field *string, variable string) {
		if env[variable] == "" {
			return
		}
		if *field != "" && *field != env[variable] {
			login.Overrides = append(login.Overrides, variable)
		}
		*field = env[variable]
	}
	override(&login.TenantID, "AZURE_TENANT_ID")
	override(&login.ClientID, "AZURE_CLIENT_ID")
	override(&login.ClientSecret, "AZURE_CLIENT_SECRET")
	override(&login.TokenFile, "AZURE_FEDERATED_TOKEN_FILE")
	login.UseWorkloadIdentity = login.UseWorkloadIdentity || env["AZURE_FEDERATED_TOKEN_FILE"] != ""
	login.EnvironmentFile = env["AZURE_ENVIRONMENT_FILEPATH"]
	login.AuthorityHost = env["AZURE_AUTHORITY_HOST"]
	return login, nil
}
