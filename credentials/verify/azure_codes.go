package verify

import "slices"

// An azureCause is what some error codes of the sign-in service mean.
type azureCause struct {
	codes        []string
	kind         Kind
	problem, fix string
}

// azureCauses lists the codes of Entra ID and ADFS, and those of OAuth itself.
var azureCauses = []azureCause{
	{[]string{"AADSTS7000215"}, Rejected, "the client secret is wrong", "use the secret's value, not its id, with no stray white space"},
	{[]string{"AADSTS7000222"}, Rejected, "the client secret has expired", "make a new one for the application, and update the Secret"},
	{
		[]string{"AADSTS700016"},
		Misconfigured,
		"the tenant has no such application",
		"check aadClientId (the application id, not its object id) and tenantId",
	},
	{[]string{"AADSTS7000229"}, Misconfigured, "the application has no service principal in this tenant", "create one, or check tenantId"},
	{
		[]string{"AADSTS90002", "AADSTS900023"},
		Misconfigured,
		"there is no such tenant",
		"check tenantId, and that cloud names the right cloud",
	},
	{[]string{"AADSTS90038", "AADSTS900382"}, Misconfigured, "the tenant belongs to another Azure cloud", "correct cloud in the config"},
	{
		[]string{"AADSTS500011", "AADSTS70011", "MSIS9602"},
		Misconfigured,
		"the token's resource is unknown there",
		"check cloud, or tokenAudience in the environment file",
	},
	{[]string{"AADSTS7000112"}, Rejected, "the application is disabled", "enable it for sign-in"},
	{
		[]string{"AADSTS53003"},
		Rejected,
		"a Conditional Access policy blocks the sign-in",
		"have it allow this application from the proxy's or the cluster's address",
	},
	{
		[]string{"AADSTS70021", "AADSTS700211", "AADSTS700213", "AADSTS70025"},
		Rejected,
		"no federated credential matches the token",
		"add one to the application, with exactly the token's issuer and subject",
	},
	{
		[]string{"AADSTS700212"},
		Rejected,
		"the token is for another audience",
		"project it with the federated credential's audience, usually api://AzureADTokenExchange",
	},
	{
		[]string{"AADSTS700024"},
		Rejected,
		"the token has expired, or is not yet valid",
		"check the clock, and that the token is a projected one that the kubelet renews",
	},
	{
		[]string{"AADSTS50166", "AADSTS501661", "AADSTS90061"},
		Rejected,
		"Entra ID cannot reach the token's issuer",
		"publish the cluster's OIDC documents where it can",
	},
	{
		[]string{"invalid_client", "unauthorized_client", "MSIS9607", "MSIS9622"},
		Rejected,
		"the client id or secret is not accepted",
		"check aadClientId and aadClientSecret",
	},
}

// azureMeaning puts an error code in plain words.
func azureMeaning(code string) azureCause {
	if i := slices.IndexFunc(azureCauses, func(c azureCause) bool { return slices.Contains(c.codes, code) }); i >= 0 {
		return azureCauses[i]
	}
	return azureCause{kind: Rejected, problem: "the sign-in was refused"}
}
