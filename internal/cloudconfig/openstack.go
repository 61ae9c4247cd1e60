package cloudconfig

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/edit"
)

// OpenStack describes a cloud.conf, as OpenStack's cloud provider and CSI drivers
// read it, or a clouds.yaml. An empty config counts as a cloud.conf.
var OpenStack = &Cloud{
	Name:      "openstack",
	Title:     openStackTitle,
	Format:    openStackFormat,
	signature: keyPattern(`auth[-_]url|clouds|use-clouds|application[-_]credential[-_]id`),
	logins:    openStackLogins,
}

const openStackTitle = "OpenStack"

// The formats of OpenStack's configs. Gophercloud rejects a repeated YAML key.
var (
	cloudsYAMLFormat = edit.YAML{UniqueKeys: true}
	openStackFormat  = edit.Detect{YAML: cloudsYAMLFormat, Blank: edit.Gcfg{}}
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

// An OpenStackConfig is a cloud.conf, or one cloud of a clouds.yaml.
type OpenStackConfig struct {
	Settings map[Setting]string // those that are not empty
	// UseClouds is set when a cloud.conf also has the provider read a clouds.yaml.
	UseClouds bool

	doc   edit.Document
	ini   bool
	cloud string // the entry of a clouds.yaml
}

// ParseCloudsYAML reads one cloud of a file that can only be a clouds.yaml.
func ParseCloudsYAML(file []byte, cloud string) (OpenStackConfig, error) {
	return parseOpenStack(cloudsYAMLFormat, file, cloud)
}

func parseOpenStack(format edit.Format, file []byte, cloud string) (OpenStackConfig, error) {
	doc, err := Parse(format, file)
	if err != nil {
		return OpenStackConfig{}, err
	}
	return ReadOpenStack(doc, cloud)
}

// ReadOpenStack reads a document of [OpenStack]'s format. In a clouds.yaml, an
// empty cloud means the one named "openstack", else the only one. A file with no
// cloud at all reads as one with no settings.
func ReadOpenStack(doc edit.Document, cloud string) (OpenStackConfig, error) {
	type entry struct {
		Auth  map[Setting]scalar
		Other map[string]scalar `yaml:",inline"`
	}
	var file struct{ Clouds map[string]entry }
	o := OpenStackConfig{Settings: map[Setting]string{}, doc: doc, ini: isINI(doc)}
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
			return OpenStackConfig{}, err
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
		value, err := stringField(doc, path, decoded)
		if err != nil {
			return OpenStackConfig{}, err
		}
		if value != "" {
			o.Settings[p.setting] = value
		}
	}
	return o, nil
}

// chooseCloud returns the name of the entry to use. Its errors list no names, since in
// a file that is wrongly indented they could be anything.
func chooseCloud[T any](clouds map[string]T, asked string) (string, error) {
	name := cmp.Or(asked, "openstack")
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
func (o OpenStackConfig) Fields(yield func(Setting, []string) bool) {
	for _, p := range places {
		if path := o.path(p); path != nil && !yield(p.setting, path) {
			return
		}
	}
}

// path returns where this config keeps a setting, or nil if its format lacks it.
func (o OpenStackConfig) path(p place) []string {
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

// sectionPath returns the path of a field that is directly in [Global], or in the
// cloud's entry.
func (o OpenStackConfig) sectionPath(name string) []string {
	return o.path(place{Setting(name), name, inCloud})
}

// endpointType returns the interface that the consumer looks for in the catalogue.
func (o OpenStackConfig) endpointType() string {
	get := func(name string) string { return stringAt(o.doc, o.sectionPath(name)...) }
	asked := strings.TrimSuffix(cmp.Or(get("os-endpoint-type"), get("endpoint_type"), get("interface")), "URL")
	if asked == "internal" || asked == "admin" {
		return asked
	}
	return "public"
}

// openStackLogins returns the config's one login.
func openStackLogins(config []byte, options LoginOptions) ([]Login, *LoginProblem) {
	o, err := parseOpenStack(openStackFormat, config, options.Entry)
	if err != nil {
		return nil, unusable(openStackTitle, err)
	}
	return []Login{{TLS: o.tls(options.Home)}}, nil
}

// tls reads the TLS settings, which the two formats name differently.
func (o OpenStackConfig) tls(home string) TLS {
	get := func(name string) string {
		if value := o.doc.Get(o.sectionPath(name)...); value != nil {
			return fmt.Sprint(value)
		}
		return ""
	}
	settings := TLS{CAAdvice: "the config names its CAs in ca-file (cacert in clouds.yaml), and then no others count"}
	if ca := o.Settings[CAFile]; ca != "" {
		settings.CAs = []PEM{openStackPEM(ca, home)}
	}
	if o.ini {
		settings.Cert, settings.Key = openStackPEM(get("cert-file"), home), openStackPEM(get("key-file"), home)
		settings.Insecure = get("tls-insecure") == "true" // the provider compares the text
	} else {
		settings.Cert, settings.Key = openStackPEM(get("cert"), home), openStackPEM(get("key"), home)
		settings.Insecure = slices.Contains([]string{"false", "no", "off"}, strings.ToLower(get("verify")))
	}
	return settings
}

// openStackPEM reads a setting that may be a path or the PEM text itself.
func openStackPEM(value, home string) PEM {
	if strings.Contains(value, "-----BEGIN") {
		return PEM{Text: value}
	}
	if rest, ok := strings.CutPrefix(value, "~/"); ok {
		return PEM{Path: home + "/" + rest}
	}
	return PEM{Path: value}
}
