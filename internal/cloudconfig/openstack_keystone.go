package cloudconfig

import (
	"cmp"
	"net/url"
	"strings"
)

// A KeystoneRef names a user, project, domain, role or trust.
type KeystoneRef struct {
	ID       string       `json:"id,omitempty"`
	Name     string       `json:"name,omitempty"`
	Domain   *KeystoneRef `json:"domain,omitempty"`
	Password string       `json:"password,omitempty"`
}

// A KeystoneIdentity is the part of a token request that proves who asks.
type KeystoneIdentity struct {
	Methods    []string            `json:"methods"`
	Password   *KeystonePassword   `json:"password,omitempty"`
	Credential *KeystoneCredential `json:"application_credential,omitempty"`
}

// A KeystonePassword is a login by password, which User holds.
type KeystonePassword struct {
	User *KeystoneRef `json:"user"`
}

// A KeystoneCredential is an application credential, named by its id, or by its name
// and its owner.
type KeystoneCredential struct {
	ID     string       `json:"id,omitempty"`
	Name   string       `json:"name,omitempty"`
	User   *KeystoneRef `json:"user,omitempty"`
	Secret string       `json:"secret"`
}

// A KeystoneScope is what a token is asked for. Exactly one field is set.
type KeystoneScope struct {
	Project *KeystoneRef    `json:"project,omitempty"`
	Domain  *KeystoneRef    `json:"domain,omitempty"`
	Trust   *KeystoneRef    `json:"OS-TRUST:trust,omitempty"`
	System  map[string]bool `json:"system,omitempty"`
}

// keystoneSettings turn a config's settings into a login as gophercloud's clientconfig
// does, which the cloud provider and the CSI drivers use. What it refuses is refused
// here, with no request.
type keystoneSettings map[Setting]string

// KeystoneURLFix says what a usable auth URL looks like.
const KeystoneURLFix = "set the auth URL to the identity endpoint, such as https://HOST:5000/v3"

func keystoneIncomplete(problem, fix string) *LoginProblem {
	return &LoginProblem{Problem: "the OpenStack config " + problem, Fix: fix}
}

// fill sets the login's URL, identity and scope. A password outranks an application
// credential.
func (s keystoneSettings) fill(login *KeystoneLogin) (e *LoginProblem) {
	login.URL, e = s.authURL()
	if e != nil {
		return e
	}
	if s[TrustID] != "" {
		s[UserID] = cmp.Or(s[TrusteeID], s[UserID])
		s[Password] = cmp.Or(s[TrusteePassword], s[Password])
	}
	hasCredential := s[CredentialID]+s[CredentialName]+s[CredentialSecret] != ""
	if s[Password] == "" {
		login.Identity.Methods = []string{"application_credential"}
		login.Identity.Credential, e = s.credential()
		return e
	}
	user, e := s.user()
	if e != nil {
		return e
	}
	login.Identity = KeystoneIdentity{Methods: []string{"password"}, Password: &KeystonePassword{user}}
	if hasCredential && s[TrustID] == "" {
		login.Notes = append(login.Notes, "the password outranks the application credential, which still makes the client drop the project")
		return nil
	}
	login.Scope, e = s.scope()
	return e
}

// authURL returns the auth URL, without anything that follows "/v3/".
func (s keystoneSettings) authURL() (*url.URL, *LoginProblem) {
	if s[AuthURL] == "" {
		return nil, keystoneIncomplete("has no auth URL", "set auth-url in cloud.conf, or auth_url in clouds.yaml")
	}
	u, err := url.Parse(s[AuthURL])
	if err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" || strings.Contains(s[AuthURL], "@") {
		return nil, keystoneIncomplete("has an auth URL that is not a plain http or https URL", KeystoneURLFix)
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

// inheritDomain fills in a specific domain from the plain one. It treats the id and
// the name separately, so both can end up set.
func (s keystoneSettings) inheritDomain(id, name Setting) {
	s[id], s[name] = cmp.Or(s[id], s[DomainID]), cmp.Or(s[name], s[DomainName])
	if s[id]+s[name] == "" {
		s[id] = s[DefaultDomain]
	}
}

// domain refers to a domain by its id, else by its name. It is nil if neither is set.
func (s keystoneSettings) domain(id, name Setting) *KeystoneRef {
	switch {
	case s[id] != "":
		return &KeystoneRef{ID: s[id]}
	case s[name] != "":
		return &KeystoneRef{Name: s[name]}
	}
	return nil
}

const keystoneUserDomainFix = "set one of user-domain-name and user-domain-id (user_domain_name and user_domain_id in clouds.yaml); " +
	"a plain or default domain counts only beside a project or an application credential, and not beside a trust_id"

func (s keystoneSettings) user() (*KeystoneRef, *LoginProblem) {
	user := &KeystoneRef{ID: s[UserID], Name: s[Username], Password: s[Password], Domain: s.domain(UserDomainID, UserDomainName)}
	switch {
	case (user.ID == "") == (user.Name == ""):
		return nil, keystoneIncomplete("needs exactly one of a user name and a user id", "set one, and remove the other")
	case user.ID != "" && user.Domain != nil:
		return nil, keystoneIncomplete("has a user id beside a domain for the user",
			"remove the user's domain and the plain one; the project's domain has a setting of its own")
	case user.ID == "" && (s[UserDomainID] == "") == (s[UserDomainName] == ""):
		return nil, keystoneIncomplete("needs exactly one of a name and an id for the user's domain", keystoneUserDomainFix)
	}
	return user, nil
}

func (s keystoneSettings) credential() (*KeystoneCredential, *LoginProblem) {
	c := &KeystoneCredential{Secret: s[CredentialSecret]}
	domain := s.domain(UserDomainID, UserDomainName)
	switch {
	case s[CredentialID]+s[CredentialName] == "":
		return nil, keystoneIncomplete("has no password, and names no application credential",
			"merge the Secret into it, as wayout merge does")
	case c.Secret == "":
		return nil, keystoneIncomplete("has an application credential with no secret",
			"set application-credential-secret (application_credential_secret in clouds.yaml)")
	case s[CredentialID] != "":
		c.ID = s[CredentialID]
	case s[UserID] != "":
		c.Name, c.User = s[CredentialName], &KeystoneRef{ID: s[UserID]}
	case s[Username] != "" && domain != nil:
		c.Name, c.User = s[CredentialName], &KeystoneRef{Name: s[Username], Domain: domain}
	default:
		return nil, keystoneIncomplete("names an application credential, but not its owner",
			"give its id, or add the user's id, or the user's name and domain")
	}
	return c, nil
}

// scope returns the first that is set of the trust, the project, the system and the
// domain.
func (s keystoneSettings) scope() (*KeystoneScope, *LoginProblem) {
	switch {
	case s[TrustID] != "":
		return &KeystoneScope{Trust: &KeystoneRef{ID: s[TrustID]}}, nil
	case s[ProjectID] != "":
		return &KeystoneScope{Project: &KeystoneRef{ID: s[ProjectID]}}, nil
	case s[ProjectName] != "":
		domain := s.domain(ProjectDomainID, ProjectDomainName)
		if domain == nil {
			return nil, keystoneIncomplete("names a project, but not the project's domain",
				"set tenant-domain-name (project_domain_name in clouds.yaml), or give the project's id")
		}
		return &KeystoneScope{Project: &KeystoneRef{Name: s[ProjectName], Domain: domain}}, nil
	case s[SystemScope] != "":
		return &KeystoneScope{System: map[string]bool{"all": true}}, nil
	case s[DomainID]+s[DomainName] != "":
		return &KeystoneScope{Domain: s.domain(DomainID, DomainName)}, nil
	}
	return nil, nil
}
