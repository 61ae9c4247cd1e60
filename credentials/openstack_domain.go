package credentials

import (
	"maps"

	cc "github.com/wayout/wayout/internal/cloudconfig"
)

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
	copied := cc.CopiesDomain(m.get, m.cloudConf)
	if m.fromSecret[cc.DefaultDomain] != "" {
		m.clear(cc.DefaultDomain)
	}
	if byID && copied {
		m.moveDefaultDomain()
	}
	if !byID && !copied && m.get(cc.TrustID) != "" {
		m.giveUserThePlainDomain()
	}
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

// moveDefaultDomain leaves the config's default domain to the project alone, since a
// user id must have no domain.
func (m openStackMerge) moveDefaultDomain() {
	if id := m.get(cc.DefaultDomain); id != "" && m.has(project) && !m.has(projectDomain) && !m.has(domain) {
		m.changed[projectDomain.id] = id
	}
	m.clear(cc.DefaultDomain)
}

// giveUserThePlainDomain writes the plain domain, else the default one, as the user's
// own, for a login in which gophercloud will not.
func (m openStackMerge) giveUserThePlainDomain() {
	if userDomain.in(m.fromSecret) || m.has(userDomain) && !domain.in(m.fromSecret) {
		return
	}
	m.clearPairs(userDomain)
	switch {
	case m.get(domain.id) != "":
		m.changed[userDomain.id] = m.get(domain.id)
	case m.get(domain.name) != "":
		m.changed[userDomain.name] = m.get(domain.name)
	default:
		m.changed[userDomain.id] = m.get(cc.DefaultDomain)
	}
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
