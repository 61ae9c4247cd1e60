package credentials_test

import (
	"testing"

	"github.com/wayout/wayout/credentials"
)

const (
	azureLogin  = id + "|" + secret
	azureFields = "aadClientId: id\naadClientSecret: $\n"
)

func TestKeepTenantHoldsOnlyBesideAClientSecret(t *testing.T) {
	const (
		login     = azureLogin + "|" + tenant
		federated = "aadClientId: id\naadFederatedTokenFile: /token\nuseFederatedWorkloadIdentityExtension: true\n"
	)
	checkDecisions(t, credentials.Azure(credentials.AzureOptions{KeepTenant: true}), map[string]decision{
		"another tenant":  {config: azureFields + "tenantid: ours\n", secret: login, warning: "azure_tenant_id differs"},
		"the same tenant": {config: azureFields + "tenantId: TENANT\n", secret: login},
		"no tenant":       {config: azureFields + "tenantId: ''\n", secret: login, want: azureFields + "tenantId: \"tenant\"\n"},
		"a token file": {
			config: federated + "tenantId: ours\n",
			secret: id + "|" + tenant + "|" + tokenFile,
			want:   federated + "tenantId: \"tenant\"\n",
		},
	})
}

func TestAWrongTypeIsRefusedOnlyIfItWouldStay(t *testing.T) {
	disable := credentials.Azure(credentials.AzureOptions{DisableManagedIdentity: true})
	checkDecisions(t, azure, map[string]decision{
		"cleared": {
			cloud:  disable,
			config: azureFields + "useManagedIdentityExtension: 'true'\n",
			secret: azureLogin,
			want:   azureFields,
		},
		"an empty string": {
			cloud:  disable,
			config: azureFields + "useManagedIdentityExtension: ''\n",
			secret: azureLogin,
			want:   azureFields + "useManagedIdentityExtension: false\n",
		},
		"false for a string": {
			config: azureFields + "aadFederatedTokenFile: false\n",
			secret: azureLogin,
			want:   azureFields + "aadFederatedTokenFile: \"\"\n",
		},
		"replaced": {
			cloud:   keepIdentity,
			config:  "aadClientId: [1]\naadClientSecret: $\nuseManagedIdentityExtension: true\n",
			secret:  azureLogin,
			want:    "aadClientId: \"id\"\naadClientSecret: $\nuseManagedIdentityExtension: true\n",
			warning: "useManagedIdentityExtension is true",
		},
		"a boolean that stays": {
			cloud:   keepIdentity,
			config:  "useManagedIdentityExtension: 'true'",
			secret:  azureLogin,
			refusal: "useManagedIdentityExtension to be a bool",
		},
		"a tenant that stays": {config: "aadClientId: [1]\ntenantId: [1]", secret: azureLogin, refusal: "tenantId to be a string"},
	})
}

func TestAnAzureConfigThatLostItsSettingsIsRefused(t *testing.T) {
	checkDecisions(t, azure, map[string]decision{
		"no bytes":              {secret: azureLogin, refusal: "it is empty"},
		"blank":                 {config: "\ufeff \t\r\n", secret: azureLogin, refusal: "it is empty"},
		"curly throughout":      {config: "{\n“cloud”: “$”}", secret: azureLogin, refusal: "line 2: it has curly quotes"},
		"one curly value":       {config: "a:\n  - ‘$’", secret: azureLogin, refusal: "line 2: it has curly quotes"},
		"a curly closing quote": {config: `{"a": "$”, "b": "c"}`, secret: azureLogin, refusal: "curly quotes"},
		"curly quotes as text":  {config: azureFields + "a: \"“b”\" # “c”\nd: O’Brien\ne: |\n  “f”\n", secret: azureLogin},
	})
}

func TestPaddingInASecretsValueIsWrittenAndNamed(t *testing.T) {
	const warning = "azure_client_secret has a byte-order mark, a space or a line break at one end"
	config := func(value string) string { return "aadClientId: id\naadClientSecret: \"" + value + "\"\n" }
	checkDecisions(t, azure, map[string]decision{
		"a byte-order mark": {config: config(`\ufeff$`), secret: id + "|azure_client_secret=\ufeff$\r\n", warning: warning},
		"a space":           {config: config("$ "), secret: azureLogin + " \n", warning: warning},
		"a blank line":      {config: config(`$\n`), secret: azureLogin + "\n\n", warning: warning},
		"a space inside":    {config: config("$ 2"), secret: azureLogin + " 2\r\n"},
	})
}

func TestPastedTextInAnAzureConfigIsNamed(t *testing.T) {
	const fields = "{aadClientId: id, aadClientSecret: $,\n"
	checkDecisions(t, azure, map[string]decision{
		"a Markdown fence":         {config: "```json\n{}\n```\n", secret: azureLogin, refusal: "Markdown fence"},
		"a no-break space":         {config: "a:\u00a0$\nb: c\n", secret: azureLogin, refusal: "no-break spaces"},
		"a comment that fails":     {config: "// $\n{\n\"a\": 1}", secret: azureLogin, refusal: "has to start with #"},
		"a comment that loads":     {config: fields + `/* c */ "cloud": "x"}`, secret: azureLogin, warning: "comment hides the setting"},
		"an indent that is a name": {config: fields + "\u00a0\"cloud\": \"x\"}", secret: azureLogin, warning: "no-break space"},
	})
}
