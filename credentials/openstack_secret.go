package credentials

import (
	"fmt"
	"slices"
	"strings"

	cc "github.com/wayout/wayout/internal/cloudconfig"
	"github.com/wayout/wayout/internal/files"
)

const cloudsYAML = "clouds.yaml"

// openrcSettings are the settings that a Secret can give.
var openrcSettings = []cc.Setting{
	cc.AuthURL, cc.Region, cc.Username, cc.UserID, cc.Password, cc.ProjectName, cc.ProjectID,
	cc.UserDomainName, cc.UserDomainID, cc.ProjectDomainName, cc.ProjectDomainID, cc.DomainName, cc.DomainID,
	cc.CredentialID, cc.CredentialName, cc.CredentialSecret,
}

// openrcKey returns the variable of an openrc file that holds a setting.
func openrcKey(s cc.Setting) string { return "OS_" + strings.ToUpper(string(s)) }

// An openStackSecret holds the settings of a Secret, which has either a clouds.yaml
// (fromFile) or one key for each openrc variable.
type openStackSecret struct {
	settings settings
	fromFile bool
}

// readOpenStackSecret reads either layout. A Secret may have both, if they agree.
func readOpenStackSecret(values Values, cloud string) (openStackSecret, error) {
	secret := openStackSecret{settings: settings{}, fromFile: files.TrimLineEnd(values[cloudsYAML].Reveal()) != ""}
	var file cc.OpenStackConfig
	if secret.fromFile {
		var err error
		file, err = cc.ParseCloudsYAML([]byte(values[cloudsYAML].Reveal()), cloud)
		if err != nil {
			return secret, &SecretError{Keys: []string{cloudsYAML}, Reason: fmt.Sprintf("%s: %v", cloudsYAML, err)}
		}
	} else if _, blank := values[cloudsYAML]; blank && len(values) == 1 {
		return secret, missingKey(cloudsYAML)
	}
	for _, s := range openrcSettings {
		key := openrcKey(s)
		value := values[key].Reveal()
		if secret.fromFile {
			if value != "" && value != file.Settings[s] {
				return secret, &SecretError{Keys: []string{cloudsYAML, key}, Reason: fmt.Sprintf("%s and %s disagree; keep one of them", cloudsYAML, key)}
			}
			value = file.Settings[s]
		}
		secret.settings[s] = value
	}
	return secret, secret.check()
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

// origin says where in the Secret a setting is.
func (s openStackSecret) origin(setting cc.Setting) origin {
	if s.fromFile {
		return origin{key: cloudsYAML, part: string(setting)}
	}
	return origin{key: openrcKey(setting)}
}

// refuse returns an error that names the settings as this Secret's layout spells them.
func (s openStackSecret) refuse(format string, list ...cc.Setting) error {
	keys, names := make([]string, len(list)), make([]any, len(list))
	for i, setting := range list {
		from := s.origin(setting)
		keys[i], names[i] = from.key, from
	}
	return &SecretError{Keys: slices.Compact(keys), Reason: fmt.Sprintf(format, names...)}
}
