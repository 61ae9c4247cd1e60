package cloudconfig

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/edit"
)

// A KeystoneLogin is what a config tells its consumer to ask of Keystone.
type KeystoneLogin struct {
	URL          *url.URL // ends in /v3, or has no version
	Identity     KeystoneIdentity
	Scope        *KeystoneScope // nil if the token is to have none
	Region       string
	EndpointType string   // public, internal or admin
	Secrets      []string // the values of the config's secret fields
	Notes        []string // what the config's owner may not expect
	CutSecret    string   // describes a secret that a comment may have cut short, if any
}

// TokenRequest returns the body of a request for a token. scope may be nil.
func (l *KeystoneLogin) TokenRequest(scope *KeystoneScope) []byte {
	var request struct {
		Auth struct {
			Identity KeystoneIdentity `json:"identity"`
			Scope    *KeystoneScope   `json:"scope,omitempty"`
		} `json:"auth"`
	}
	request.Auth.Identity, request.Auth.Scope = l.Identity, scope
	body, _ := json.Marshal(request) // strings always encode
	return body
}

// ParseKeystoneLogin reads the login of one cloud in a cloud.conf or a clouds.yaml.
func ParseKeystoneLogin(config []byte, cloud string) (*KeystoneLogin, *LoginProblem) {
	file, err := parseOpenStack(openStackFormat, config, cloud)
	if err != nil {
		return nil, unusable(openStackTitle, err)
	}
	endpointType, e := file.endpointType()
	if e != nil {
		return nil, e
	}
	s := keystoneSettings(file.Settings)
	switch {
	case file.NamesCloud:
		return nil, &LoginProblem{Unsupported: true,
			Problem: "cloud is set, so the provider takes its login from that entry of a clouds.yaml, and this file was not checked",
			Fix:     "check that clouds.yaml, or remove cloud to use the login in this file"}
	case s[Token] != "":
		return nil, &LoginProblem{Unsupported: true,
			Problem: "the config logs in by a token, which outranks a password and an application credential, so it was not checked"}
	case !slices.Contains([]string{"", "password", "v3password", "v3applicationcredential"}, s[AuthType]):
		return nil, &LoginProblem{Unsupported: true,
			Problem: "the config logs in by neither a password nor an application credential, so it was not checked"}
	}
	login := &KeystoneLogin{
		Region: s[Region], EndpointType: endpointType, CutSecret: file.cutSecret(), Notes: file.notes(),
		Secrets: []string{s[Password], s[TrusteePassword], s[CredentialSecret]},
	}
	if CopiesDomain(func(name Setting) string { return s[name] }, file.CloudConf) {
		s.inheritDomain(UserDomainID, UserDomainName)
		s.inheritDomain(ProjectDomainID, ProjectDomainName)
	}
	e = s.fill(login)
	switch {
	case e == nil:
		return login, nil
	case file.UseClouds:
		return nil, &LoginProblem{Unsupported: true,
			Problem: "use-clouds leaves settings to a clouds.yaml, so this file was not checked", Fix: "check that clouds.yaml"}
	case login.CutSecret != "":
		e.Problem += "; also, " + login.CutSecret
	}
	return nil, e
}

// endpointType returns the interface that the consumer looks for in the catalogue.
// A cloud.conf's word reaches gophercloud as it is, while a clouds.yaml's is mapped.
func (o OpenStackConfig) endpointType() (string, *LoginProblem) {
	get := func(name string) string { return stringAt(o.doc, o.sectionPath(name)...) }
	known := []string{"public", "internal", "admin"}
	if o.CloudConf {
		asked := cmp.Or(get("os-endpoint-type"), "public")
		if !slices.Contains(known, asked) {
			return "", keystoneIncomplete("has an os-endpoint-type that the provider does not take",
				`set it to public, internal or admin, in lower case and without "URL"`)
		}
		return asked, nil
	}
	if asked := strings.TrimSuffix(cmp.Or(get("endpoint_type"), get("interface")), "URL"); slices.Contains(known, asked) {
		return asked, nil
	}
	return "public", nil
}

// CopiesDomain reports whether gophercloud gives the plain or the default domain to
// the user and the project. A clouds.yaml's trust prevents that, but a cloud.conf's
// does not, since the provider adds it afterwards.
func CopiesDomain(get func(Setting) string, cloudConf bool) bool {
	hasCredential := get(CredentialID)+get(CredentialName)+get(CredentialSecret) != ""
	return hasCredential || get(ProjectID)+get(ProjectName) != "" && (cloudConf || get(TrustID) == "")
}

// cutSecret describes the first secret of this cloud that a comment may have cut short.
func (o OpenStackConfig) cutSecret() string {
	for _, v := range cutSecrets(o.doc) {
		if v.Section == "global" && v.Subsection == o.cloud && !v.Overridden {
			return describeCut(v)
		}
	}
	return ""
}

// notes says what a check of this cloud leaves out.
func (o OpenStackConfig) notes() []string {
	var notes []string
	if o.UseClouds {
		notes = append(notes, "use-clouds is set, and what a clouds.yaml would add was not read; "+
			"a token or a password there can outrank this login")
	}
	if o.cloud == "" && len(edit.Subsections(o.doc, "Global")) > 1 {
		notes = append(notes, `only the plain [Global] was checked; `+
			`each [Global "name"] is a cloud of its own, which is checked when it is named`)
	}
	return notes
}
