package cloudconfig

// A Setting of OpenStack goes by its name in clouds.yaml, if it has one.
type Setting string

// The settings that bear on authentication.
const (
	AuthURL           Setting = "auth_url"
	Region            Setting = "region_name"
	AuthType          Setting = "auth_type"
	Username          Setting = "username"
	UserID            Setting = "user_id"
	Password          Setting = "password"
	ProjectName       Setting = "project_name"
	ProjectID         Setting = "project_id"
	UserDomainName    Setting = "user_domain_name"
	UserDomainID      Setting = "user_domain_id"
	ProjectDomainName Setting = "project_domain_name"
	ProjectDomainID   Setting = "project_domain_id"
	DomainName        Setting = "domain_name"
	DomainID          Setting = "domain_id"
	DefaultDomain     Setting = "default_domain" // the id of the domain for a user or a project that has no other
	CredentialID      Setting = "application_credential_id"
	CredentialName    Setting = "application_credential_name"
	CredentialSecret  Setting = "application_credential_secret"
	TrustID           Setting = "trust_id"
	TrusteeID         Setting = "trustee_id"
	TrusteePassword   Setting = "trustee_password"
	Token             Setting = "token"
	SystemScope       Setting = "system_scope"
	TenantName        Setting = "tenant_name" // the older name of ProjectName in clouds.yaml
	TenantID          Setting = "tenant_id"
	CAFile            Setting = "cacert"
)

// A place is where the two formats keep a setting.
type place struct {
	setting Setting
	ini     string // in a [Global] section; empty if cloud.conf lacks it
	yaml    level
}

// A level says where in a cloud's entry clouds.yaml keeps a setting.
type level int

const (
	nowhere level = iota
	inCloud
	inAuth
)

// places lists every setting. Merge edits the fields in this order.
var places = []place{
	{AuthURL, "auth-url", inAuth},
	{Region, "region", inCloud},
	{AuthType, "", inCloud},
	{Username, "username", inAuth},
	{UserID, "user-id", inAuth},
	{Password, "password", inAuth},
	{ProjectName, "tenant-name", inAuth},
	{ProjectID, "tenant-id", inAuth},
	{UserDomainName, "user-domain-name", inAuth},
	{UserDomainID, "user-domain-id", inAuth},
	{ProjectDomainName, "tenant-domain-name", inAuth},
	{ProjectDomainID, "tenant-domain-id", inAuth},
	{DomainName, "domain-name", inAuth},
	{DomainID, "domain-id", inAuth},
	{DefaultDomain, "", inAuth},
	{CredentialID, "application-credential-id", inAuth},
	{CredentialName, "application-credential-name", inAuth},
	{CredentialSecret, "application-credential-secret", inAuth},
	{TrustID, "trust-id", inAuth},
	{TrusteeID, "trustee-id", nowhere},
	{TrusteePassword, "trustee-password", nowhere},
	{Token, "token", inAuth},
	{SystemScope, "", inAuth},
	{TenantName, "", inAuth},
	{TenantID, "", inAuth},
	{CAFile, "ca-file", inCloud},
}
