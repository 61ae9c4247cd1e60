package credentials

import (
	"cmp"
	"maps"

	cc "github.com/wayout/wayout/internal/cloudconfig"
	"github.com/wayout/wayout/internal/lazyregexp"
)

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
type openStackMerge struct {
	fromSecret, old, changed settings
	cloudConf                bool // the config is a cloud.conf, and not a clouds.yaml
}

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

// usePassword takes the Secret's password and trust, and clears every other way of logging in.
func (m openStackMerge) usePassword() {
	m.clear(cc.CredentialID, cc.CredentialName, cc.CredentialSecret, cc.Token, cc.TrusteeID, cc.TrusteePassword)
	if project.in(m.fromSecret) {
		m.clearPairs(tenantProject)
		m.clear(cc.SystemScope, cc.TrustID)
	}
	m.take(cc.Password, cc.TrustID)
	if kind := m.old[cc.AuthType]; kind != "" && !takesPassword.MatchString(kind) {
		m.clear(cc.AuthType)
	}
}

// takesPassword matches each auth_type that logs in with a password, such as v3oidcpassword.
var takesPassword = lazyregexp.New(`password|multifactor|http_basic`)

// sameUser reports whether the config names the Secret's user already.
func (m openStackMerge) sameUser() bool {
	for _, s := range []cc.Setting{userDomain.name, userDomain.id, domain.name, domain.id} {
		if m.old[s] != "" && m.get(s) != m.old[s] && m.get(user.id) == "" {
			return false
		}
	}
	return m.get(user.id) == cmp.Or(m.old[cc.TrusteeID], m.old[user.id]) && (m.get(user.id) != "" || m.get(user.name) == m.old[user.name])
}

// keepTrustee moves the user's id and password into the trustee's fields, if the Secret
// has them there and the config's format has such fields.
func (m openStackMerge) keepTrustee() {
	for trustee, own := range trusteeSettings {
		if m.cloudConf && m.fromSecret[trustee] != "" && m.get(cc.TrustID) != "" {
			m.take(trustee)
			m.clear(own)
		}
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
