package credentials

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/wayout/wayout/internal/edit"
)

// AzureOptions adjusts [Azure]. The zero value works.
type AzureOptions struct {
	// DisableManagedIdentity clears useManagedIdentityExtension. The provider
	// prefers a managed identity to a client secret, so without this option a
	// config that has that field on gets a warning.
	DisableManagedIdentity bool
}

const (
	azureClientID     = "azure_client_id"
	azureTenantID     = "azure_tenant_id"
	azureClientSecret = "azure_client_secret"
	azureTokenFile    = "azure_federated_token_file"

	azureIDField         = "aadClientId"
	azureTenantField     = "tenantId"
	azureSecretField     = "aadClientSecret"
	azureTokenField      = "aadFederatedTokenFile"
	azureFederationField = "useFederatedWorkloadIdentityExtension"
	azureManagedField    = "useManagedIdentityExtension"
)

// Azure returns the Cloud for the config of Azure's cloud provider and CSI
// drivers, Stack Hub included, in JSON or YAML.
//
//	Secret key                  Field
//	azure_client_id             aadClientId            required
//	azure_tenant_id             tenantId               required with a token file
//	azure_client_secret         aadClientSecret        this or the next
//	azure_federated_token_file  aadFederatedTokenFile  a path, which is not opened
//
// A client secret clears aadFederatedTokenFile and
// useFederatedWorkloadIdentityExtension, which would outrank it. A token file
// turns the latter on and clears aadClientSecret. A Secret with both is
// refused. Certificate fields stay, as both ways outrank them.
//
// The provider matches fields in any letter case, so every spelling is edited.
func Azure(options AzureOptions) Cloud {
	return Cloud{
		name:     "Azure",
		keys:     []string{azureClientID, azureTenantID, azureClientSecret, azureTokenFile},
		expected: fmt.Sprintf("%s with %s, or with %s and %s", azureClientID, azureClientSecret, azureTokenFile, azureTenantID),
		format:   edit.YAML{FoldCase: true},
		plan:     options.plan,
		confirm:  confirmAzure,
	}
}

func (o AzureOptions) plan(values Values, config edit.Document) (plan, error) {
	if err := checkAzureKeys(values); err != nil {
		return plan{}, err
	}
	current, err := loadAzure(config.Text())
	if err != nil {
		return plan{}, err
	}
	rows := []row{fill(azureClientID, azureIDField)}
	if values.has(azureTenantID) {
		rows = append(rows, fill(azureTenantID, azureTenantField))
	}
	if values.has(azureTokenFile) {
		rows = append(rows, fill(azureTokenFile, azureTokenField), switchOn(azureFederationField), leftover(azureSecretField))
	} else {
		rows = append(rows, fill(azureClientSecret, azureSecretField), leftover(azureTokenField), leftover(azureFederationField))
	}
	p := plan{rows: rows}
	for key := range config.Settings() {
		if strings.HasPrefix(fmt.Sprint(key), "//") {
			p.warn("a // comment hides the setting after it but is read as part of its name, so an old secret there stays in the file; remove it")
			break
		}
	}
	if o.DisableManagedIdentity {
		p.add(leftover(azureManagedField))
	} else if current.UseManagedIdentityExtension && values.has(azureClientSecret) {
		p.warn("%s is true, so the provider will use the managed identity and ignore %s; to turn it off, use --disable-identity-extension-auth or DisableManagedIdentity", azureManagedField, azureClientSecret)
	}
	return p, nil
}

func checkAzureKeys(values Values) error {
	refuse := func(format string, a, b string) error {
		return &SecretError{Keys: []string{a, b}, Reason: fmt.Sprintf(format, a, b)}
	}
	secret, token := values.has(azureClientSecret), values.has(azureTokenFile)
	switch {
	case !values.has(azureClientID):
		return missingKey(azureClientID)
	case !secret && !token:
		return refuse("%s and %s are both missing or empty; one is required", azureClientSecret, azureTokenFile)
	case secret && token:
		return refuse("%s and %s are both set; remove the one that is not in use", azureClientSecret, azureTokenFile)
	case token && !values.has(azureTenantID):
		return &SecretError{Keys: []string{azureTenantID}, Reason: azureTenantID + " is missing or empty; " + azureTokenFile + " requires it"}
	}
	return nil
}

// azureConfig has the fields of the provider's config that a merge edits.
type azureConfig struct {
	AADClientID                           string `json:"aadClientId"`
	TenantID                              string `json:"tenantId"`
	AADClientSecret                       string `json:"aadClientSecret"`
	AADFederatedTokenFile                 string `json:"aadFederatedTokenFile"`
	UseFederatedWorkloadIdentityExtension bool   `json:"useFederatedWorkloadIdentityExtension"`
	UseManagedIdentityExtension           bool   `json:"useManagedIdentityExtension"`
}

// loadAzure drops the loader's own message, which can quote values.
func loadAzure(text []byte) (azureConfig, error) {
	var config azureConfig
	err := yaml.Unmarshal(text, &config)
	var wrongType *json.UnmarshalTypeError
	switch {
	case errors.As(err, &wrongType):
		return config, &ConfigError{Reason: fmt.Sprintf("expected %s to be a %s", wrongType.Field, wrongType.Type)}
	case err != nil:
		return config, &ConfigError{Reason: "Azure's loader cannot convert it to JSON, which has no null keys, .inf or .nan"}
	}
	return config, nil
}

func confirmAzure(merged []byte, edits []edit.Edit) error {
	config, err := loadAzure(merged)
	if err != nil {
		return err
	}
	loaded := map[string]any{
		azureIDField:         config.AADClientID,
		azureTenantField:     config.TenantID,
		azureSecretField:     config.AADClientSecret,
		azureTokenField:      config.AADFederatedTokenFile,
		azureFederationField: config.UseFederatedWorkloadIdentityExtension,
		azureManagedField:    config.UseManagedIdentityExtension,
	}
	for _, e := range edits {
		if !e.MetBy(loaded[e.Field()]) {
			return &ConfigError{Reason: fmt.Sprintf("Azure's loader would not read %s as intended; remove the field and merge again", e.Field())}
		}
	}
	return nil
}
