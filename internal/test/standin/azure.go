// Package standin has stand-ins for clouds that tests cannot reach. They follow
// the services' documented replies, and the lab checks that the real SDKs accept them.
package standin

import (
	"fmt"
	"net/http"
	"strings"
)

// The one application that [Azure] knows, and the secrets that it recognises.
const (
	AzureTenant        = "00000000-0000-0000-0000-00000000aaaa"
	AzureClient        = "11111111-1111-1111-1111-11111111cccc"
	AzureSecret        = "SECRET~azure&1"
	AzureExpiredSecret = "SECRET~expired"
	AzureAssertion     = "SECRET.federated.token"
)

// Azure answers as Entra ID does, as ADFS does under /adfs, and as a resource
// manager does at /metadata/endpoints, where it lists itself as the sign-in host of
// AzureCloud and AzureStackCloud. Unlike them, it echoes a wrong secret.
func Azure(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	tenant, rest, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	base := "https://" + r.Host + "/" + tenant
	refuse := func(status int, kind, description string) {
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"error":%q,"error_description":%q}`, kind, description+" Trace ID: 0")
	}
	adfs, tokenPath := tenant == "adfs", "oauth2/v2.0/token"
	if adfs {
		tokenPath = "oauth2/token"
	}
	switch secret, assertion := r.PostFormValue("client_secret"), r.PostFormValue("client_assertion"); {
	case tenant == "metadata" && r.FormValue("api-version") != "2019-05-01":
		refuse(http.StatusBadRequest, "InvalidApiVersion", "Unknown api-version.")
	case tenant == "metadata":
		const cloud = `{"name":%q,"authentication":{"loginEndpoint":"https://%s/%s","audiences":[%q]}}`
		fmt.Fprintf(w, "["+cloud+","+cloud+"]",
			"AzureCloud", r.Host, "", "https://management.entra.test",
			"AzureStackCloud", r.Host, "adfs", "https://management.stack.test/1")
	case !adfs && tenant != AzureTenant:
		refuse(http.StatusBadRequest, "invalid_request", "AADSTS90002: Unknown tenant.")
	case strings.HasSuffix(rest, ".well-known/openid-configuration"):
		fmt.Fprintf(w, `{"issuer":%q,"authorization_endpoint":%q,"token_endpoint":%q}`, base+"/v2.0", base+"/authorize", base+"/"+tokenPath)
	case rest != tokenPath:
		http.NotFound(w, r)
	case r.PostFormValue("grant_type") != "client_credentials",
		!strings.Contains(r.PostFormValue("scope"), "/.default") && (!adfs || r.PostFormValue("resource") == ""):
		refuse(http.StatusBadRequest, "invalid_scope", "AADSTS70011: Bad scope.")
	case r.PostFormValue("client_id") != AzureClient:
		refuse(http.StatusBadRequest, "unauthorized_client", "AADSTS700016: Unknown application.")
	case secret == AzureSecret, assertion == AzureAssertion:
		fmt.Fprint(w, `{"token_type":"Bearer","expires_in":3599,"access_token":"SECRET-access-token"}`)
	case adfs:
		refuse(http.StatusBadRequest, "invalid_client", "MSIS9622: Client authentication failed.")
	case assertion != "":
		refuse(http.StatusUnauthorized, "invalid_client", "AADSTS700213: No federated credential for "+assertion)
	case secret == AzureExpiredSecret:
		refuse(http.StatusUnauthorized, "invalid_client", "AADSTS7000222: Expired secret.")
	default:
		refuse(http.StatusUnauthorized, "invalid_client", "AADSTS7000215: Bad secret\r\n\u202e"+secret)
	}
}
