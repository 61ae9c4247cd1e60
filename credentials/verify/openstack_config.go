package verify

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	cc "github.com/wayout/wayout/internal/cloudconfig"
)

// A keystoneLogin is what a config tells its consumer to ask of Keystone.
type keystoneLogin struct {
	url                  *url.URL // ends in /v3, or has no version
	identity             keystoneIdentity
	scope                *keystoneScope
	region, endpointType string
	hidden, notes        []string
}

// A keystoneRef names a user, project, domain, role or trust.
type keystoneRef struct {
	ID       string       `json:"id,omitempty"`
	Name     string       `json:"name,omitempty"`
	Domain   *keystoneRef `json:"domain,omitempty"`
	Password string       `json:"password,omitempty"`
}

type keystoneIdentity struct {
	Methods    []string            `json:"methods"`
	Password   *keystonePassword   `json:"password,omitempty"`
	Credential *keystoneCredential `json:"application_credential,omitempty"`
}

type keystonePassword struct {
	User *keystoneRef `json:"user"`
}

type keystoneCredential struct {
	ID     string       `json:"id,omitempty"`
	Name   string       `json:"name,omitempty"`
	User   *keystoneRef `json:"user,omitempty"`
	Secret string       `json:"secret"`
}

type keystoneScope struct {
	Project *keystoneRef    `json:"project,omitempty"`
	Domain  *keystoneRef    `json:"domain,omitempty"`
	Trust   *keystoneRef    `json:"OS-TRUST:trust,omitempty"`
	System  map[string]bool `json:"system,omitempty"`
}

// keystoneSettings follow gophercloud's clientconfig, which the cloud provider
// and the CSI drivers use. What it refuses is refused here, with no request.
type keystoneSettings map[cc.Setting]string

func readKeystoneLogin(config []byte, cloud string) (*keystoneLogin, *Error) {
	doc, err := cc.Parse(cc.OpenStackFormat, config)
	var file cc.OpenStack
	if err == nil {
		file, err = cc.ReadOpenStack(doc, cloud)
	}
	if err != nil {
		return nil, failure(Misconfigured, "", "", "the OpenStack config cannot be used: "+err.Error(), "correct the file")
	}
	s := keystoneSettings(file.Settings)
	login := &keystoneLogin{region: s[cc.Region], endpointType: "public", hidden: []string{s[cc.Password], s[cc.TrusteePassword], s[cc.CredentialSecret]}}
	for setting, path := range file.Fields {
		sibling := func(path []string, name string) string {
			value, _ := doc.Get(append(slices.Clone(path[:len(path)-1]), name)...).(string)
			return value
		}
		switch setting {
		case cc.Region:
			asked := strings.TrimSuffix(cmp.Or(sibling(path, "os-endpoint-type"), sibling(path, "endpoint_type"), sibling(path, "interface")), "URL")
			if asked == "internal" || asked == "admin" {
				login.endpointType = asked
			}
		case cc.AuthURL:
			s[keystoneDefaultDomain] = sibling(path, string(keystoneDefaultDomain))
		}
	}

	if s[cc.Token] != "" || !slices.Contains([]string{"", "password", "v3password", "v3applicationcredential"}, s[cc.AuthType]) {
		return nil, loginNotTried("the config logs in by neither a password nor an application credential, so it was not checked", "")
	}
	e := s.fill(login)
	switch {
	case e != nil && file.UseClouds:
		return nil, loginNotTried("use-clouds leaves settings to a clouds.yaml, so this file was not checked", "check that clouds.yaml")
	case file.UseClouds:
		login.notes = append(login.notes, "use-clouds is set, and what a clouds.yaml would add was not read")
	}
	return login, e
}

const keystoneDefaultDomain cc.Setting = "default_domain"

func keystoneIncomplete(problem, fix string) *Error {
	return failure(Misconfigured, "", "", "the OpenStack config "+problem, fix)
}

func (s keystoneSettings) fill(login *keystoneLogin) (e *Error) {
	if login.url, e = s.authURL(); e != nil {
		return e
	}
	if s[cc.TrustID] != "" {
		s[cc.UserID], s[cc.Password] = cmp.Or(s[cc.TrusteeID], s[cc.UserID]), cmp.Or(s[cc.TrusteePassword], s[cc.Password])
	}
	hasCredential := s[cc.CredentialID]+s[cc.CredentialName]+s[cc.CredentialSecret] != ""
	if hasCredential || s[cc.ProjectID]+s[cc.ProjectName]+s[cc.Username] != "" {
		s.inheritDomain(cc.UserDomainID, cc.UserDomainName)
		s.inheritDomain(cc.ProjectDomainID, cc.ProjectDomainName)
	}
	if s[cc.Password] == "" {
		login.identity.Methods = []string{"application_credential"}
		login.identity.Credential, e = s.credential()
		return e
	}
	user, e := s.user()
	if e != nil {
		return e
	}
	login.identity = keystoneIdentity{Methods: []string{"password"}, Password: &keystonePassword{user}}
	if hasCredential && s[cc.TrustID] == "" {
		login.notes = append(login.notes, "the password outranks the application credential, which still makes the client drop the project")
		return nil
	}
	login.scope, e = s.scope()
	return e
}

func (s keystoneSettings) authURL() (*url.URL, *Error) {
	if s[cc.AuthURL] == "" {
		return nil, keystoneIncomplete("has no auth URL", "set auth-url in cloud.conf, or auth_url in clouds.yaml")
	}
	u, err := url.Parse(s[cc.AuthURL])
	if err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" || strings.Contains(s[cc.AuthURL], "@") {
		return nil, keystoneIncomplete("has an auth URL that is not a plain http or https URL", keystoneURLFix)
	}
	path := strings.TrimRight(u.Path, "/")
	if strings.HasSuffix(path, "/v2.0") {
		return nil, keystoneIncomplete("asks for Identity v2.0, which Keystone no longer serves", "end the auth URL in /v3")
	}
	if base, _, found := strings.Cut(path, "/v3/"); found {
		path = base
	}
	return &url.URL{Scheme: u.Scheme, Host: u.Host, Path: cmp.Or(path, "/")}, nil
}

// inheritDomain fills in the id and the name separately, so both can end up set.
func (s keystoneSettings) inheritDomain(id, name cc.Setting) {
	s[id], s[name] = cmp.Or(s[id], s[cc.DomainID]), cmp.Or(s[name], s[cc.DomainName])
	if s[id]+s[name] == "" {
		s[id] = s[keystoneDefaultDomain]
	}
}

// domain prefers the id, and is nil if neither is set.
func (s keystoneSettings) domain(id, name cc.Setting) *keystoneRef {
	switch {
	case s[id] != "":
		return &keystoneRef{ID: s[id]}
	case s[name] != "":
		return &keystoneRef{Name: s[name]}
	}
	return nil
}

const keystoneUserDomainFix = "set one of user-domain-name and user-domain-id (user_domain_name and user_domain_id in clouds.yaml); a plain domain setting counts too"

func (s keystoneSettings) user() (*keystoneRef, *Error) {
	user := &keystoneRef{ID: s[cc.UserID], Name: s[cc.Username], Password: s[cc.Password], Domain: s.domain(cc.UserDomainID, cc.UserDomainName)}
	switch {
	case (user.ID == "") == (user.Name == ""):
		return nil, keystoneIncomplete("needs exactly one of a user name and a user id", "set one, and remove the other")
	case user.ID != "" && user.Domain != nil:
		return nil, keystoneIncomplete("has a user id beside a domain for the user", "remove the user's domain and the plain one; the project's domain has a setting of its own")
	case user.ID == "" && (s[cc.UserDomainID] == "") == (s[cc.UserDomainName] == ""):
		return nil, keystoneIncomplete("needs exactly one of a name and an id for the user's domain", keystoneUserDomainFix)
	}
	return user, nil
}

func (s keystoneSettings) credential() (*keystoneCredential, *Error) {
	c := &keystoneCredential{Secret: s[cc.CredentialSecret]}
	domain := s.domain(cc.UserDomainID, cc.UserDomainName)
	switch {
	case s[cc.CredentialID]+s[cc.CredentialName] == "":
		return nil, keystoneIncomplete("has no password, and names no application credential", "merge the Secret into it, as wayout merge does")
	case c.Secret == "":
		return nil, keystoneIncomplete("has an application credential with no secret", "set application-credential-secret (application_credential_secret in clouds.yaml)")
	case s[cc.CredentialID] != "":
		c.ID = s[cc.CredentialID]
	case s[cc.UserID] != "":
		c.Name, c.User = s[cc.CredentialName], &keystoneRef{ID: s[cc.UserID]}
	case s[cc.Username] != "" && domain != nil:
		c.Name, c.User = s[cc.CredentialName], &keystoneRef{Name: s[cc.Username], Domain: domain}
	default:
		return nil, keystoneIncomplete("names an application credential, but not its owner", "give its id, or add the user's id, or the user's name and domain")
	}
	return c, nil
}

func (s keystoneSettings) scope() (*keystoneScope, *Error) {
	switch {
	case s[cc.TrustID] != "":
		return &keystoneScope{Trust: &keystoneRef{ID: s[cc.TrustID]}}, nil
	case s[cc.ProjectID] != "":
		return &keystoneScope{Project: &keystoneRef{ID: s[cc.ProjectID]}}, nil
	case s[cc.ProjectName] != "":
		domain := s.domain(cc.ProjectDomainID, cc.ProjectDomainName)
		if domain == nil {
			return nil, keystoneIncomplete("names a project, but not the project's domain", "set tenant-domain-name (project_domain_name in clouds.yaml), or give the project's id")
		}
		return &keystoneScope{Project: &keystoneRef{Name: s[cc.ProjectName], Domain: domain}}, nil
	case s[cc.SystemScope] != "":
		return &keystoneScope{System: map[string]bool{"all": true}}, nil
	case s[cc.DomainID]+s[cc.DomainName] != "":
		return &keystoneScope{Domain: s.domain(cc.DomainID, cc.DomainName)}, nil
	}
	return nil, nil
}
