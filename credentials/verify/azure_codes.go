package verify

// An azureCause is what an error code of the sign-in service means.
type azureCause struct {
	kind         Kind
	problem, fix string
}

// azureMeaning puts a code of Entra ID or ADFS, or else of OAuth, in plain words.
func azureMeaning(code string) azureCause {
	switch code {
	case "AADSTS7000215":
		return azureCause{Rejected, "the client secret is wrong", "use the secret's value, not its id, with no stray white space"}
	case "AADSTS7000222":
		return azureCause{Rejected, "the client secret has expired", "make a new one for the application, and update the Secret"}
	case "AADSTS700016":
		return azureCause{Misconfigured, "the tenant has no such application", "check aadClientId (the application id, not its object id) and tenantId"}
	case "AADSTS7000229":
		return azureCause{Misconfigured, "the application has no service principal in this tenant", "create one, or check tenantId"}
	case "AADSTS90002", "AADSTS900023":
		return azureCause{Misconfigured, "there is no such tenant", "check tenantId, and that cloud names the right cloud"}
	case "AADSTS90038", "AADSTS900382":
		return azureCause{Misconfigured, "the tenant belongs to another Azure cloud", "correct cloud in the config"}
	case "AADSTS500011", "AADSTS70011", "MSIS9602":
		return azureCause{Misconfigured, "the token's resource is unknown there", "check cloud, or tokenAudience in the environment file"}
	case "AADSTS7000112":
		return azureCause{Rejected, "the application is disabled", "enable it for sign-in"}
	case "AADSTS53003":
		return azureCause{Rejected, "a Conditional Access policy blocks the sign-in", "have it allow this application from the proxy's or the cluster's address"}
	case "AADSTS70021", "AADSTS700211", "AADSTS700213", "AADSTS70025":
		return azureCause{Rejected, "no federated credential matches the token", "add one to the application, with exactly the token's issuer and subject"}
	case "AADSTS700212":
		return azureCause{Rejected, "the token is for another audience", "project it with the federated credential's audience, usually api://AzureADTokenExchange"}
	case "AADSTS700024":
		return azureCause{Rejected, "the token has expired, or is not yet valid", "check the clock, and that the token is a projected one that the kubelet renews"}
	case "AADSTS50166", "AADSTS501661", "AADSTS90061":
		return azureCause{Rejected, "Entra ID cannot reach the token's issuer", "publish the cluster's OIDC documents where it can"}
	case "invalid_client", "unauthorized_client", "MSIS9607", "MSIS9622":
		return azureCause{Rejected, "the client id or secret is not accepted", "check aadClientId and aadClientSecret"}
	}
	return azureCause{Rejected, "the sign-in was refused", ""}
}
