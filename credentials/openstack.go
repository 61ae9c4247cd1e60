package credentials

import (
	"maps"
	"strings"

	cc "github.com/wayout/wayout/internal/cloudconfig"
	"github.com/wayout/wayout/internal/edit"
)

// OpenStackOptions adjusts [OpenStack]. The zero value works.
type OpenStackOptions struct {
	// Cloud names the entry of a clouds.yaml, be that in the Secret or the config.
	// Empty means the one named "openstack", else the only one.
	Cloud string
}

// OpenStack returns the Cloud for a cloud.conf, as OpenStack's cloud provider
// and CSI drivers read it, or a clouds.yaml. An empty config becomes a cloud.conf.
//
// The Secret holds either a clouds.yaml or one key for each openrc variable, such
// as OS_USERNAME. It needs a user and a password, or an application credential
// and its secret; of both, the password is used, with a warning. The URL, the
// region, the project and the domains are merged if the Secret gives them.
//
// Whatever would outrank or contradict the new credentials is cleared: a name
// beside a new id and the reverse, an application credential beside a password,
// and a password, project or trust beside an application credential.
func OpenStack(options OpenStackOptions) Cloud {
	var keys []string
	for _, s := range openrcSettings {
		keys = append(keys, openrcKey(s))
	}
	return Cloud{
		name: cc.OpenStack.Title,
		keys: append([]string{cloudsYAML}, keys...),
		expected: "clouds.yaml, or OS_USERNAME with OS_PASSWORD, " +
			"or OS_APPLICATION_CREDENTIAL_ID with OS_APPLICATION_CREDENTIAL_SECRET",
		pick: func(all Values) Values {
			values := pick(all, keys)
			if file, ok := all[cloudsYAML]; ok { // whole, as its last line end may belong to a value
				values[cloudsYAML] = file
			}
			return values
		},
		format: cc.OpenStack.Format,
		plan:   options.plan,
	}
}

// plan works out which settings change, and turns them into edits of the fields that
// this config's format has.
func (o OpenStackOptions) plan(values Values, doc edit.Document) (plan, error) {
	var p plan
	secret, err := readOpenStackSecret(values, o.Cloud)
	if err != nil {
		return p, err
	}
	config, err := cc.ReadOpenStack(doc, o.Cloud)
	if err != nil {
		return p, err
	}
	m := openStackMerge{fromSecret: secret.settings, old: config.Settings, changed: settings{}}
	m.take(cc.AuthURL, cc.Region)
	m.takePairs(user, project, userDomain, projectDomain, domain)
	if secret.hasPassword() {
		m.usePassword()
		if m.fromSecret[cc.CredentialSecret] != "" {
			p.warn("the Secret has a password and an application credential; the password is used")
		}
		if m.get(cc.TrustID) != "" {
			p.warn("the config has a trust, which stays; it works only for the user that it was made for")
		}
	} else {
		m.useApplicationCredential()
		if m.get(cc.CredentialID) == "" && !m.has(user) {
			return p, secret.refuse("%s needs %s or %s", cc.CredentialName, cc.Username, cc.UserID)
		}
	}
	m.resolveDomains()
	if config.UseClouds {
		p.warn("use-clouds is true, so the provider also reads a clouds.yaml, whose credentials may outrank these")
	}

	for setting, path := range config.Fields {
		if value, ok := m.changed[setting]; ok && value == "" {
			p.clear(path...)
		} else if ok {
			p.set(secret.origin(m.takenFrom(setting)), value, path...)
		}
	}
	return p, nil
}

// settings are values by their setting. A missing one reads as empty.
type settings = map[cc.Setting]string

// A pair is the two settings that can refer to one thing: its name and its id.
type pair struct{ name, id cc.Setting }

var (
	user          = pair{cc.Username, cc.UserID}
	project       = pair{cc.ProjectName, cc.ProjectID}
	tenantProject = pair{cc.TenantName, cc.TenantID}
	userDomain    = pair{cc.UserDomainName, cc.UserDomainID}
	projectDomain = pair{cc.ProjectDomainName, cc.ProjectDomainID}
	domain        = pair{cc.DomainName, cc.DomainID}
	credential    = pair{cc.CredentialName, cc.CredentialID}
)

// in reports whether either half of the pair is set in s.
func (p pair) in(s settings) bool { return s[p.name] != "" || s[p.id] != "" }

// An openStackMerge works out the settings that change, from those of the Secret and
// the config's old ones. A setting that changes to "" is cleared.
type openStackMerge struct{ fromSecret, old, changed settings }

// get returns the value that a setting will have after the merge.
func (m openStackMerge) get(s cc.Setting) string {
	if value, ok := m.changed[s]; ok {
		return value
	}
	return m.old[s]
}

// has reports whether either half of the pair will be set after the merge.
func (m openStackMerge) has(p pair) bool { return m.get(p.name) != "" || m.get(p.id) != "" }

// take copies those of the settings that the Secret gives.
func (m openStackMerge) take(list ...cc.Setting) {
	for _, s := range list {
		if m.fromSecret[s] != "" {
			m.changed[s] = m.fromSecret[s]
		}
	}
}

// takePairs copies both halves of each pair that the Secret gives, so that no old half
// stays.
func (m openStackMerge) takePairs(pairs ...pair) {
	for _, p := range pairs {
		if p.in(m.fromSecret) {
			maps.Copy(m.changed, settings{p.name: m.fromSecret[p.name], p.id: m.fromSecret[p.id]})
		}
	}
}

func (m openStackMerge) clear(list ...cc.Setting) {
	for _, s := range list {
		m.changed[s] = ""
	}
}

func (m openStackMerge) clearPairs(pairs ...pair) {
	for _, p := range pairs {
		m.clear(p.name, p.id)
	}
}

// usePassword takes the Secret's password, and clears every other way of logging in.
func (m openStackMerge) usePassword() {
	m.take(cc.Password)
	m.clear(cc.CredentialID, cc.CredentialName, cc.CredentialSecret, cc.Token, cc.TrusteeID, cc.TrusteePassword)
	if project.in(m.fromSecret) {
		m.clearPairs(tenantProject)
		m.clear(cc.SystemScope)
	}
	// Other types, such as v3oidcpassword, take a password too.
	if kind := m.old[cc.AuthType]; strings.Contains(kind, "applicationcredential") || strings.Contains(kind, "token") {
		m.clear(cc.AuthType)
	}
}

// useApplicationCredential takes the Secret's application credential. It carries its
// own scope, so any other is cleared along with the password.
func (m openStackMerge) useApplicationCredential() {
	m.takePairs(credential)
	m.take(cc.CredentialSecret)
	m.changed[cc.AuthType] = "v3applicationcredential"
	m.clear(cc.Password, cc.Token, cc.TrustID, cc.TrusteeID, cc.TrusteePassword, cc.SystemScope)
	m.clearPairs(project, tenantProject, projectDomain)
	if m.fromSecret[cc.CredentialID] != "" {
		m.clearPairs(user)
	}
}

// resolveDomains leaves the user and the project with at most one reference to a
// domain each. Gophercloud copies the plain domain into both specific ones, id
// and name separately, and then rejects an id beside a name, and any user domain
// beside a user id.
func (m openStackMerge) resolveDomains() {
	for _, p := range []pair{projectDomain, domain} {
		if m.changed[p.id] != "" {
			m.clear(p.name)
		}
	}
	byID := m.get(cc.UserID) != ""
	if byID {
		m.clearPairs(userDomain)
	}
	// With neither of these, the plain domain is the scope and is not copied.
	copied := m.has(project) || m.get(cc.CredentialSecret) != ""
	if userDomain.in(m.fromSecret) && projectDomain.in(m.fromSecret) && (copied || !domain.in(m.fromSecret)) {
		m.clearPairs(domain)
	}
	if !copied || !m.has(domain) {
		return
	}
	if domain.in(m.fromSecret) {
		if !userDomain.in(m.fromSecret) {
			m.clearPairs(userDomain)
		}
		if project.in(m.fromSecret) && !projectDomain.in(m.fromSecret) {
			m.clearPairs(projectDomain)
		}
	}

	collides := func(p pair) bool {
		return m.get(p.name) != "" && m.get(domain.id) != "" || m.get(p.id) != "" && m.get(domain.name) != ""
	}
	if !byID && !collides(userDomain) && !collides(projectDomain) {
		return
	}
	for p, needed := range map[pair]bool{userDomain: !byID, projectDomain: m.has(project)} {
		if needed && !m.has(p) {
			maps.Copy(m.changed, settings{p.name: m.get(domain.name), p.id: m.get(domain.id)})
		}
	}
	m.clearPairs(domain)
}

// takenFrom returns the Secret's setting that a value came from, which for a
// specific domain may be the plain one.
func (m openStackMerge) takenFrom(s cc.Setting) cc.Setting {
	for _, plain := range []cc.Setting{domain.name, domain.id} {
		if m.fromSecret[s] == "" && m.fromSecret[plain] == m.changed[s] {
			return plain
		}
	}
	return s
}
