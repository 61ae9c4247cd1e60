package credentials

import (
	cc "github.com/wayout/wayout/internal/cloudconfig"
	"github.com/wayout/wayout/internal/edit"
)

// OpenStackOptions adjusts [OpenStack]. The zero value works.
type OpenStackOptions struct {
	// Cloud names the entry of a clouds.yaml, be that in the Secret or the config,
	// and the [Global "name"] section of a cloud.conf that has such sections. Empty
	// means the plain [Global], else the one named "openstack", else the only one.
	Cloud string
}

// OpenStack returns the Cloud for a cloud.conf, as OpenStack's cloud provider
// and CSI drivers read it, or a clouds.yaml. An empty config becomes a cloud.conf.
//
// The Secret holds a clouds.yaml, one key for each openrc variable, such as
// OS_USERNAME, or the keys of Manila's CSI driver, such as os-userName. It needs a
// user and a password, or an application credential and its secret; of both, the
// password is used, with a warning. The URL, the region, the project, the trust
// and the domains are merged if the Secret gives them.
//
// Whatever would outrank or contradict the new credentials is cleared: a token, a
// name beside a new id and the reverse, an application credential beside a
// password, and a password, project or trust beside an application credential. An old
// trust is cleared beside the Secret's project, and otherwise stays for the same user.
//
// What would outrank them and cannot safely be cleared is refused: another user's trust,
// a cloud.conf that has cloud or use-clouds, and a clouds.yaml with a part of the old
// login outside the fields that are merged, as in a region's values.
//
// With cloud, the provider takes its whole login from a clouds.yaml. With use-clouds
// alone it fills empty fields from there, which can bring back a password or a token.
//
// # Entries and layouts
//
// An entry is added only to a clouds.yaml that has none. In a cloud.conf with
// [Global "name"] sections, only the chosen one changes, and a name that none has is
// refused. So is a key that is repeated in one mapping, as gophercloud does.
//
// A Secret's layouts must agree. Its tenant_name and tenant_id are read as the
// project's, and project_name and project_id win over them. An application credential
// sets auth_type to v3applicationcredential. Manila's trustee goes into trustee-id and
// trustee-password, or becomes the user in a clouds.yaml. Its other keys, such as
// os-certAuthority, are not carried over, and each gets a warning.
//
// In a cloud.conf, ; or # outside double quotes starts a comment. If one touches a
// secret, a warning names the line, since the rest of that secret may stay in the file.
//
// # Domains
//
//   - A Secret with both a name and an id is refused for the user and its domain, as
//     gophercloud does. For other domains the id is written.
//   - default_domain becomes the id of the user's domain and of the project's, for each
//     that the Secret gives no other.
//   - The plain domain is cleared if the Secret gives both specific ones. If it collides
//     with a specific one (an id beside a name) or with a user id, it moves into the
//     specific field that still needs it.
//   - Beside a trust, the plain domain is also written as the user's wherever
//     gophercloud would leave the user without one.
func OpenStack(options OpenStackOptions) Cloud {
	keys := openStackKeys()
	return Cloud{
		name: cc.OpenStack.Title,
		keys: append([]string{cloudsYAML}, keys...),
		expected: "clouds.yaml, or OS_USERNAME with OS_PASSWORD, " +
			"or OS_APPLICATION_CREDENTIAL_ID with OS_APPLICATION_CREDENTIAL_SECRET, or Manila's keys, such as os-userName with os-password",
		pick: func(all Values) Values {
			values := pick(all, keys)
			if file, ok := all[cloudsYAML]; ok { // whole, as its last line end may belong to a value
				values[cloudsYAML] = file
			}
			return values
		},
		text:   cc.Text,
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
	if config.NamesCloud || config.UseClouds {
		// Clearing them would lose what else that file gives, such as the URL and the CA.
		return p, &ConfigError{Reason: "cloud or use-clouds is set, so the provider would take the login, or a part of it, " +
			"from a clouds.yaml; merge into that clouds.yaml, or copy its other settings here and remove both"}
	}
	m := openStackMerge{fromSecret: secret.settings, old: config.Settings, changed: settings{}, cloudConf: config.CloudConf}
	m.take(cc.AuthURL, cc.Region)
	m.takePairs(user, project, userDomain, projectDomain, domain)
	if secret.hasPassword() {
		m.usePassword()
		if m.fromSecret[cc.CredentialSecret] != "" {
			p.warn("the Secret has a password and an application credential; the password is used")
		}
		if m.get(cc.TrustID) != "" && m.fromSecret[cc.TrustID] == "" && !m.sameUser() {
			return p, &ConfigError{Reason: "it has a trust, which would set the scope of the login and works only for its own user, " +
				"but does not name the Secret's user; remove the trust, or put it or a project in the Secret"}
		}
	} else {
		m.useApplicationCredential()
		if m.get(cc.CredentialID) == "" && !m.has(user) {
			return p, secret.refuse("%s needs %s or %s", cc.CredentialName, cc.Username, cc.UserID)
		}
	}
	m.resolveDomains()
	m.keepTrustee()
	if err := config.CheckStrays(m.changed); err != nil {
		return p, err
	}
	for _, key := range manilaUnmerged {
		if values.has(key) {
			p.warn("the Secret's %s is not carried over; if the provider needs it, set it in the config", key)
		}
	}
	p.warnings = append(p.warnings, cc.CutSecretWarnings(doc)...)

	for setting, path := range config.Fields {
		if value, ok := m.changed[setting]; ok && value == "" {
			p.clear(path...)
		} else if ok {
			p.set(secret.origins[m.takenFrom(setting)], value, path...)
		}
	}
	return p, nil
}
