package credentials

import (
	"slices"

	cc "github.com/wayout/wayout/internal/cloudconfig"
)

const cloudsYAML = "clouds.yaml"

// A secretKey is a setting that a Secret can give, with its key in each of the two
// layouts that have one key to a setting. A key is empty if the layout lacks it.
type secretKey struct {
	setting        cc.Setting
	openrc, manila string
}

// secretKeys lists every setting that is merged.
var secretKeys = []secretKey{
	{cc.AuthURL, "OS_AUTH_URL", "os-authURL"},
	{cc.Region, "OS_REGION_NAME", "os-region"},
	{cc.Username, "OS_USERNAME", "os-userName"},
	{cc.UserID, "OS_USER_ID", "os-userID"},
	{cc.Password, "OS_PASSWORD", "os-password"},
	{cc.ProjectName, "OS_PROJECT_NAME", "os-projectName"},
	{cc.ProjectID, "OS_PROJECT_ID", "os-projectID"},
	{cc.UserDomainName, "OS_USER_DOMAIN_NAME", "os-userDomainName"},
	{cc.UserDomainID, "OS_USER_DOMAIN_ID", "os-userDomainID"},
	{cc.ProjectDomainName, "OS_PROJECT_DOMAIN_NAME", "os-projectDomainName"},
	{cc.ProjectDomainID, "OS_PROJECT_DOMAIN_ID", "os-projectDomainID"},
	{cc.DomainName, "OS_DOMAIN_NAME", "os-domainName"},
	{cc.DomainID, "OS_DOMAIN_ID", "os-domainID"},
	{cc.CredentialID, "OS_APPLICATION_CREDENTIAL_ID", "os-applicationCredentialID"},
	{cc.CredentialName, "OS_APPLICATION_CREDENTIAL_NAME", "os-applicationCredentialName"},
	{cc.CredentialSecret, "OS_APPLICATION_CREDENTIAL_SECRET", "os-applicationCredentialSecret"},
	{cc.TenantName, "OS_TENANT_NAME", ""},
	{cc.TenantID, "OS_TENANT_ID", ""},
	{cc.DefaultDomain, "OS_DEFAULT_DOMAIN", ""},
	{cc.TrustID, "OS_TRUST_ID", "os-trustID"},
	{cc.TrusteeID, "", "os-trusteeID"},
	{cc.TrusteePassword, "", "os-trusteePassword"},
}

// manilaUnmerged are the other keys that Manila's CSI driver reads, each of which gets
// a warning. A path among them leads into that driver's pod, and not the provider's.
var manilaUnmerged = []string{
	"os-certAuthority", "os-certAuthorityPath", "os-TLSInsecure", "os-clientCertPath", "os-clientKeyPath",
	"os-endpointType", "os-token", "os-useClouds", "os-cloudsFile", "os-cloud",
}

// openStackKeys returns every key that is read, apart from clouds.yaml.
func openStackKeys() []string {
	var openrc, manila []string
	for _, k := range secretKeys {
		openrc = append(openrc, k.openrc)
		manila = append(manila, k.manila)
	}
	return slices.DeleteFunc(slices.Concat(openrc, manila, manilaUnmerged), func(key string) bool { return key == "" })
}

// A secretLayout says where one way of laying out a Secret keeps a setting.
type secretLayout func(secretKey) origin

func fileLayout(k secretKey) origin   { return origin{key: cloudsYAML, part: string(k.setting)} }
func openrcLayout(k secretKey) origin { return origin{key: k.openrc} }
func manilaLayout(k secretKey) origin { return origin{key: k.manila} }
