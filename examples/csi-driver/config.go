package main

import (
	"cmp"
	"errors"
	"regexp"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"go.yaml.in/yaml/v3"
	"gopkg.in/gcfg.v1"
)

// settings are the [Global] section of a cloud.conf, or the auth of a clouds.yaml.
type settings struct {
	AuthURL           string `gcfg:"auth-url" yaml:"auth_url"`
	Username          string `gcfg:"username" yaml:"username"`
	UserID            string `gcfg:"user-id" yaml:"user_id"`
	Password          string `gcfg:"password" yaml:"password"`
	ProjectName       string `gcfg:"tenant-name" yaml:"project_name"`
	ProjectID         string `gcfg:"tenant-id" yaml:"project_id"`
	DomainName        string `gcfg:"domain-name" yaml:"domain_name"`
	DomainID          string `gcfg:"domain-id" yaml:"domain_id"`
	UserDomainName    string `gcfg:"user-domain-name" yaml:"user_domain_name"`
	UserDomainID      string `gcfg:"user-domain-id" yaml:"user_domain_id"`
	ProjectDomainName string `gcfg:"tenant-domain-name" yaml:"project_domain_name"`
	ProjectDomainID   string `gcfg:"tenant-domain-id" yaml:"project_domain_id"`
	CredentialName    string `gcfg:"application-credential-name" yaml:"application_credential_name"`
	CredentialID      string `gcfg:"application-credential-id" yaml:"application_credential_id"`
	CredentialSecret  string `gcfg:"application-credential-secret" yaml:"application_credential_secret"`
	Region            string `gcfg:"region" yaml:"-"`
	Interface         string `gcfg:"os-endpoint-type" yaml:"-"`
}

func parseConfig(config []byte) (gophercloud.AuthOptions, gophercloud.EndpointOpts, error) {
	s, err := readSettings(config)
	auth := gophercloud.AuthOptions{
		IdentityEndpoint:            s.AuthURL,
		Username:                    s.Username,
		UserID:                      s.UserID,
		Password:                    s.Password,
		ApplicationCredentialName:   s.CredentialName,
		ApplicationCredentialID:     s.CredentialID,
		ApplicationCredentialSecret: s.CredentialSecret,
	}
	if s.UserID == "" {
		auth.DomainName, auth.DomainID = cmp.Or(s.UserDomainName, s.DomainName), cmp.Or(s.UserDomainID, s.DomainID)
	}
	switch {
	case s.Password == "": // an application credential has its own scope
	case s.ProjectID != "":
		auth.Scope = &gophercloud.AuthScope{ProjectID: s.ProjectID}
	default:
		auth.Scope = &gophercloud.AuthScope{
			ProjectName: s.ProjectName,
			DomainName:  cmp.Or(s.ProjectDomainName, s.DomainName),
			DomainID:    cmp.Or(s.ProjectDomainID, s.DomainID),
		}
	}
	availability := gophercloud.Availability(strings.TrimSuffix(s.Interface, "URL"))
	return auth, gophercloud.EndpointOpts{Region: s.Region, Availability: availability}, err
}

// checkAuth finds what gophercloud would refuse to send. From a login, that
// error could not be told from an outage.
func checkAuth(auth gophercloud.AuthOptions) error {
	scope, err := auth.ToTokenV3ScopeMap()
	if err == nil {
		_, err = auth.ToTokenV3CreateMap(scope)
	}
	return err
}

var looksINI = regexp.MustCompile(`^(\s|#.*\n)*[\[;]`)

// readSettings drops the parsers' own errors, which can quote a password.
func readSettings(config []byte) (settings, error) {
	if looksINI.Match(config) {
		var file struct{ Global settings }
		if gcfg.FatalOnly(gcfg.ReadStringInto(&file, string(config))) != nil {
			return settings{}, errors.New("the config is not a valid cloud.conf")
		}
		return file.Global, nil
	}
	var file struct {
		Clouds map[string]struct {
			Auth         settings
			Region       string `yaml:"region_name"`
			EndpointType string `yaml:"endpoint_type"`
			Interface    string
		}
	}
	if yaml.Unmarshal(config, &file) != nil {
		return settings{}, errors.New("the config is not a valid clouds.yaml")
	}
	for name, entry := range file.Clouds {
		if name == "openstack" || len(file.Clouds) == 1 {
			entry.Auth.Region, entry.Auth.Interface = entry.Region, cmp.Or(entry.EndpointType, entry.Interface)
			return entry.Auth, nil
		}
	}
	return settings{}, errors.New(`the config needs a single cloud, or one named "openstack"`)
}
