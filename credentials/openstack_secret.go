package credentials

import (
	"fmt"
	"slices"

	cc "github.com/wayout/wayout/internal/cloudconfig"
	"github.com/wayout/wayout/internal/files"
)

// An openStackSecret holds the settings that a Secret gives in one layout.
type openStackSecret struct {
	settings settings              // those that are not empty
	origins  map[cc.Setting]origin // where each setting is, or would be
}

// readOpenStackSecret reads any layout. A Secret may have several, if the others only
// repeat what the main one says: that is the clouds.yaml, else the fuller one.
func readOpenStackSecret(values Values, cloud string) (openStackSecret, error) {
	layouts := []openStackSecret{readSettingKeys(values, openrcLayout), readSettingKeys(values, manilaLayout)}
	if len(layouts[1].settings) > len(layouts[0].settings) {
		slices.Reverse(layouts)
	}
	if files.TrimLineEnd(values[cloudsYAML].Reveal()) != "" {
		file, err := readCloudsYAML(values[cloudsYAML], cloud)
		if err != nil {
			return openStackSecret{}, err
		}
		layouts = slices.Insert(layouts, 0, file)
	} else if _, blank := values[cloudsYAML]; blank && len(values) == 1 {
		return openStackSecret{}, missingKey(cloudsYAML)
	}
	secret := layouts[0]
	for _, other := range layouts[1:] {
		if err := secret.agreesWith(other); err != nil {
			return secret, err
		}
	}
	if err := secret.useTrustee(); err != nil {
		return secret, err
	}
	secret.useDefaultDomain()
	return secret, secret.check()
}

// readLayout takes the value of each setting from get.
func readLayout(layout secretLayout, get func(secretKey) string) openStackSecret {
	s := openStackSecret{settings: settings{}, origins: map[cc.Setting]origin{}}
	for _, k := range secretKeys {
		s.origins[k.setting] = layout(k)
		if value := get(k); value != "" {
			s.settings[k.setting] = value
		}
	}
	return s
}

// readSettingKeys reads a layout that has one key to a setting.
func readSettingKeys(values Values, layout secretLayout) openStackSecret {
	s := readLayout(layout, func(k secretKey) string { return values[layout(k).key].Reveal() })
	s.useTenant()
	return s
}

// readCloudsYAML reads one cloud of the Secret's clouds.yaml.
func readCloudsYAML(text Secret, cloud string) (openStackSecret, error) {
	file, err := cc.ParseCloudsYAML([]byte(text.Reveal()), cloud)
	if err != nil {
		return openStackSecret{}, &SecretError{Keys: []string{cloudsYAML}, Reason: fmt.Sprintf("%s: %v", cloudsYAML, err)}
	}
	s := readLayout(fileLayout, func(k secretKey) string { return file.Settings[k.setting] })
	if !project.in(s.settings) { // in a file, gophercloud lets no tenant_id outrank a project_name
		s.useTenant()
	}
	return s, nil
}

// agreesWith requires each setting of other to have the same value in s.
func (s openStackSecret) agreesWith(other openStackSecret) error {
	for _, k := range secretKeys {
		if value := other.settings[k.setting]; value != "" && value != s.settings[k.setting] {
			keys := []string{s.origins[k.setting].key, other.origins[k.setting].key}
			if keys[0] == "" {
				return &SecretError{Keys: keys[1:], Reason: keys[1] + " belongs to another layout than the other keys; keep one layout"}
			}
			return &SecretError{Keys: keys, Reason: fmt.Sprintf("%s and %s disagree; keep one of them", keys[0], keys[1])}
		}
	}
	return nil
}

// assign gives one setting the value and the origin of another, unless that is empty.
func (s openStackSecret) assign(to, from cc.Setting) {
	if s.settings[from] != "" {
		s.settings[to] = s.settings[from]
		s.origins[to] = s.origins[from]
	}
}

// useTenant turns the tenant, which is the project's older name, into the project. As
// in gophercloud, the name and the id each yield to the project's own.
func (s openStackSecret) useTenant() {
	for own, older := range map[cc.Setting]cc.Setting{cc.ProjectName: cc.TenantName, cc.ProjectID: cc.TenantID} {
		if s.settings[own] == "" {
			s.assign(own, older)
		}
		delete(s.settings, older)
	}
}

// trusteeSettings maps each setting of a trustee to the user's that it replaces.
var trusteeSettings = map[cc.Setting]cc.Setting{cc.TrusteeID: cc.UserID, cc.TrusteePassword: cc.Password}

// useTrustee makes the trustee the user, as the provider does beside a trust.
func (s openStackSecret) useTrustee() error {
	if s.settings[cc.TrusteeID]+s.settings[cc.TrusteePassword] != "" && s.settings[cc.TrustID] == "" {
		return s.refuse("%s is missing or empty, and a trustee needs it", cc.TrustID)
	}
	for trustee, own := range trusteeSettings {
		s.assign(own, trustee)
	}
	return nil
}

// useDefaultDomain gives the default domain, which is an id, to the user and to the
// project, unless they have another.
func (s openStackSecret) useDefaultDomain() {
	for _, p := range []pair{userDomain, projectDomain} {
		if !p.in(s.settings) && !domain.in(s.settings) {
			s.assign(p.id, cc.DefaultDomain)
		}
	}
}

func (s openStackSecret) hasPassword() bool {
	return user.in(s.settings) && s.settings[cc.Password] != ""
}

// check requires one complete way of logging in, and names what is missing.
func (s openStackSecret) check() error {
	for _, p := range []pair{user, userDomain} {
		if s.settings[p.name] != "" && s.settings[p.id] != "" {
			return s.refuse("%s and %s are both set, which the client rejects; keep one of them", p.name, p.id)
		}
	}
	named, secret := credential.in(s.settings), s.settings[cc.CredentialSecret] != ""
	switch {
	case s.hasPassword(), named && secret:
		return nil
	case named:
		return s.refuse("%s is missing or empty", cc.CredentialSecret)
	case secret:
		return s.refuse("%s and %s are both missing or empty; one is required", cc.CredentialID, cc.CredentialName)
	case s.settings[cc.Password] != "":
		return s.refuse("%s and %s are both missing or empty; one is required", cc.Username, cc.UserID)
	case user.in(s.settings):
		return s.refuse("%s is missing or empty", cc.Password)
	}
	return s.refuse("expected %s with %s, or %s with %s", cc.Username, cc.Password, cc.CredentialID, cc.CredentialSecret)
}

// refuse returns an error that names the settings as this Secret's layout spells them.
func (s openStackSecret) refuse(format string, list ...cc.Setting) error {
	keys, names := make([]string, len(list)), make([]any, len(list))
	for i, setting := range list {
		from := s.origins[setting]
		keys[i], names[i] = from.key, from
	}
	return &SecretError{Keys: slices.Compact(keys), Reason: fmt.Sprintf(format, names...)}
}
