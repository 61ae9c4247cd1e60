package credentials

import (
	"fmt"
	"strings"

	cc "github.com/wayout/wayout/internal/cloudconfig"
	"github.com/wayout/wayout/internal/edit"
)

// AzureOptions adjusts [Azure]. The zero value works.
type AzureOptions struct {
	// DisableManagedIdentity clears useManagedIdentityExtension even beside a token
	// file, which outranks it, and in spite of KeepManagedIdentity.
	DisableManagedIdentity bool

	// KeepManagedIdentity leaves useManagedIdentityExtension on beside a client secret,
	// as OpenShift's azure-config-credentials-injector does. The provider then ignores
	// the secret, and a warning says so.
	KeepManagedIdentity bool

	// KeepTenant leaves the config's tenantId as it is beside a client secret, as
	// OpenShift's azure-config-credentials-injector does. A Secret that names another
	// tenant gets a warning. A config with no tenant still gets the Secret's.
	KeepTenant bool
}

// The keys of the Secret.
const (
	azureClientID     = "azure_client_id"
	azureTenantID     = "azure_tenant_id"
	azureClientSecret = "azure_client_secret"
	azureTokenFile    = "azure_federated_token_file"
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
// A client secret clears aadFederatedTokenFile, useFederatedWorkloadIdentityExtension
// and useManagedIdentityExtension, which would outrank it. A token file turns
// useFederatedWorkloadIdentityExtension on and clears aadClientSecret. A Secret with
// both is refused. Certificate fields stay, as both ways outrank them.
//
// The provider matches fields in any letter case, so every spelling is edited. A
// field of the wrong type is refused only if the merge would leave it.
//
// An empty or blank config is refused, as is one with curly quotes in place of
// straight ones. To start from no settings, pass nil or "{}".
func Azure(options AzureOptions) Cloud {
	return Cloud{
		name:     cc.Azure.Title,
		keys:     []string{azureClientID, azureTenantID, azureClientSecret, azureTokenFile},
		expected: fmt.Sprintf("%s with %s, or with %s and %s", azureClientID, azureClientSecret, azureTokenFile, azureTenantID),
		format:   cc.Azure.Format,
		text:     cc.AzureText,
		plan:     options.plan,
		confirm:  cc.ConfirmAzure,
	}
}

// plan writes the Secret's way of logging in, and clears the other.
func (o AzureOptions) plan(values Values, config edit.Document) (plan, error) {
	if err := checkAzureKeys(values); err != nil {
		return plan{}, err
	}
	current, err := cc.ReadAzureCredentials(config)
	if err != nil {
		return plan{}, err
	}
	var p plan
	p.setFromKey(values, azureClientID, cc.AzureClientID)
	keepTenant := o.KeepTenant && values.has(azureClientSecret) && current.TenantID != ""
	switch {
	case !values.has(azureTenantID):
	case !keepTenant:
		p.setFromKey(values, azureTenantID, cc.AzureTenantID)
	case !strings.EqualFold(current.TenantID, values[azureTenantID].Reveal()):
		p.warn("%s differs from the config's %s, which stays", azureTenantID, cc.AzureTenantID)
	}
	if values.has(azureTokenFile) {
		p.setFromKey(values, azureTokenFile, cc.AzureTokenFile)
		p.set(origin{}, true, cc.AzureUseWorkloadIdentity)
		clearAzureField(&p, config, cc.AzureClientSecret, "")
	} else {
		p.setFromKey(values, azureClientSecret, cc.AzureClientSecret)
		clearAzureField(&p, config, cc.AzureTokenFile, "")
		clearAzureField(&p, config, cc.AzureUseWorkloadIdentity, false)
	}
	warnOfHiddenSettings(&p, config)
	switch {
	case o.DisableManagedIdentity, values.has(azureClientSecret) && !o.KeepManagedIdentity:
		clearAzureField(&p, config, cc.AzureUseManagedIdentity, false)
	case values.has(azureClientSecret) && current.UseManagedIdentity:
		p.warn("%s is true, so the provider will use the managed identity and ignore %s; set it to false",
			cc.AzureUseManagedIdentity, azureClientSecret)
	}
	return p, nil
}

// warnOfHiddenSettings warns of text that the provider reads as part of a setting's
// name, so that it does not find the setting.
func warnOfHiddenSettings(p *plan, config edit.Document) {
	var comment, space bool
	for key := range config.Settings() {
		name, _ := key.(string)
		comment = comment || strings.HasPrefix(name, "//") || strings.HasPrefix(name, "/*")
		space = space || strings.Contains(name, "\u00a0")
	}
	if comment {
		p.warn("a // comment hides the setting after it, as does /*: it is read as part of the name, " +
			"so an old secret there stays in the file; remove it")
	}
	if space {
		p.warn("a no-break space (U+00A0) is read as part of a setting's name, so the provider will not find that setting; " +
			"use a plain space")
	}
}

// clearAzureField clears a field whose empty value is zero. Clearing leaves any empty
// value in place, so one of the wrong type, such as "" for a boolean, is overwritten.
func clearAzureField(p *plan, config edit.Document, field string, zero any) {
	for key, value := range config.Settings() {
		if (value == "" || value == false) && value != zero && strings.EqualFold(fmt.Sprint(key), field) {
			p.set(origin{}, zero, field)
			return
		}
	}
	p.clear(field)
}

// checkAzureKeys requires a client id, and exactly one way of logging in.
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
		return &SecretError{
			Keys:   []string{azureTenantID},
			Reason: azureTenantID + " is missing or empty; " + azureTokenFile + " requires it",
		}
	}
	return nil
}
