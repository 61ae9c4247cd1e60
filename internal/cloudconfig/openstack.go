package cloudconfig

import (
	"github.com/wayout/wayout/internal/edit"
)

// The formats of OpenStack's configs. Gophercloud rejects a repeated YAML key.
var (
	CloudsYAML      = edit.YAML{UniqueKeys: true}
	OpenStackFormat = edit.Detect{YAML: CloudsYAML, Blank: edit.Gcfg{}}
)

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
	ini     string // under [Global]; empty if cloud.conf lacks it
	yaml    level
}

type level int

const (
	nowhere level = iota
	inCloud
	inAuth
)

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
	{CredentialID, "application-credential-id", inAuth},
	{CredentialName, "application-credential-name", inAuth},
	{CredentialSecret, "application-credential-secret", inAuth},
	{TrustID, "trust-id", inAuth},
	{TrusteeID, "trustee-id", nowhere},
	{TrusteePassword, "trustee-password", nowhere},
	{Token, "", inAuth},
	{SystemScope, "", inAuth},
	{TenantName, "", inAuth},
	{TenantID, "", inAuth},
	{CAFile, "ca-file", inCloud},
}

// OpenStack is a cloud.conf, or one cloud of a clouds.yaml.
type OpenStack struct {
	Settings map[Setting]string // those that are not empty
	// UseClouds is set when a cloud.conf also has the provider read a clouds.yaml.
	UseClouds bool

	ini   bool
	cloud string
}

// ReadOpenStack reads a document of [OpenStackFormat]. In a clouds.yaml, an
// empty cloud means the one named "openstack", else the only one. A file with no
// cloud at all reads as one with no settings.
func ReadOpenStack(doc edit.Document, cloud string) (OpenStack, error) {
	type entry struct {
		Auth  map[Setting]scalar
		Other map[string]scalar `yaml:",inline"`
	}
	var file struct{ Clouds map[string]entry }
	o := OpenStack{Settings: map[Setting]string{}, ini: isINI(doc)}
	if o.ini {
		o.UseClouds = isTrue(doc.Get("Global", "use-clouds"))
	} else {
		err := decodeYAML(doc, &file, "clouds, each cloud in it and its auth to be mappings")
		if _, ok := doc.Settings()["clouds"]; !ok && len(doc.Settings()) > 0 {
			err = &edit.Error{Reason: "it has settings but no clouds mapping, so it is neither a clouds.yaml nor a cloud.conf"}
		}
		if err == nil {
			o.cloud, err = chooseCloud(file.Clouds, cloud)
		}
		if err != nil {
			return OpenStack{}, err
		}
	}
	for _, p := range places {
		path := o.path(p)
		if path == nil {
			continue
		}
		decoded := file.Clouds[o.cloud].Auth[p.setting]
		if p.yaml == inCloud {
			decoded = file.Clouds[o.cloud].Other[string(p.setting)]
		}
		value, err := text(doc, path, decoded)
		if err != nil {
			return OpenStack{}, err
		}
		if value != "" {
			o.Settings[p.setting] = value
		}
	}
	return o, nil
}

// chooseCloud lists no names in its errors: in a file that is wrongly indented,
// they could be anything.
func chooseCloud[T any](clouds map[string]T, asked string) (string, error) {
	name := asked
	if name == "" {
		name = "openstack"
	}
	if _, found := clouds[name]; found || len(clouds) == 0 {
		return name, nil
	}
	if asked != "" {
		return "", refuse("it has no cloud named %q", asked)
	}
	if len(clouds) > 1 {
		return "", refuse("it has %d clouds and none is named %q; name the one to use", len(clouds), name)
	}
	for only := range clouds {
		name = only
	}
	return name, nil
}

// Fields calls yield with each setting that the format has, and its path.
func (o OpenStack) Fields(yield func(Setting, []string) bool) {
	for _, p := range places {
		if path := o.path(p); path != nil && !yield(p.setting, path) {
			return
		}
	}
}

func (o OpenStack) path(p place) []string {
	switch {
	case o.ini && p.ini != "":
		return []string{"Global", p.ini}
	case o.ini, p.yaml == nowhere:
		return nil
	case p.yaml == inCloud:
		return []string{"clouds", o.cloud, string(p.setting)}
	}
	return []string{"clouds", o.cloud, "auth", string(p.setting)}
}
