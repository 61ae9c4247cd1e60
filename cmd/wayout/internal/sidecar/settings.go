package sidecar

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode"

	"github.com/wayout/wayout/internal/files"
	contract "github.com/wayout/wayout/internal/sidecar"
	"github.com/wayout/wayout/internal/trust"
	"github.com/wayout/wayout/proxy"
)

// secretSources returns the sources that are in the two Secrets.
func (s *sidecar) secretSources() []*source {
	keys := func(names ...string) func() []string {
		var paths []string
		for _, name := range names {
			paths = append(paths, s.path(contract.SettingsDir, name), s.path(contract.LoginDir, name))
		}
		return func() []string { return paths }
	}
	return []*source{{
		what:     "the settings",
		paths:    keys(contract.SettingsKey, contract.UsernameKey, contract.PasswordKey, contract.KeytabKey),
		apply:    s.applySettings,
		saved:    s.path(contract.StateDir, "settings.json"),
		required: true,
	}, {
		what:     "the extra CAs",
		paths:    keys(contract.CAKey),
		apply:    s.applyCAs,
		saved:    s.path(contract.StateDir, "cas.json"),
		required: true,
	}, {
		// The proxy may never ask for Kerberos, so bad files keep no pod from starting.
		what:  "the Kerberos files",
		paths: keys(contract.Krb5ConfKey, contract.KeytabKey, contract.PasswordKey),
		apply: s.applyKerberos,
		saved: s.path(contract.StateDir, "kerberos.json"),
	}}
}

// loginDir returns the directory whose login counts.
func (s *sidecar) loginDir(c content) string {
	for _, key := range []string{contract.UsernameKey, contract.PasswordKey, contract.KeytabKey} {
		if c[s.path(contract.LoginDir, key)] != nil {
			return contract.LoginDir
		}
	}
	return contract.SettingsDir
}

func (s *sidecar) applySettings(c content) error {
	path := s.path(contract.SettingsDir, contract.SettingsKey)
	if c[path] == nil {
		return fmt.Errorf("%s is missing or empty", path)
	}
	text, _ := files.Decode(c[path]) // What it cannot decode is damaged below.
	settings, err := contract.Decode[contract.Settings](text)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	config := s.config
	config.HTTPProxy, config.HTTPSProxy, config.NoProxy = settings.HTTPProxy, settings.HTTPSProxy, settings.NoProxy
	for _, address := range []*string{&config.HTTPProxy, &config.HTTPSProxy} {
		rules, _ := proxy.Config{HTTPSProxy: *address}.Compile() // setConfig refuses it by its name.
		via := rules.Route(&url.URL{Scheme: "https"}).ProxyURL()
		if via == nil {
			continue
		}
		if via.User, err = s.chooseUser(c, via.User); err != nil {
			return fmt.Errorf("the Secret at %s: %w", s.loginDir(c), err)
		}
		*address = via.String()
	}
	last := s.config
	if err := s.setConfig(config); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	switch {
	case s.service != nil && last.HTTPProxy == config.HTTPProxy && last.HTTPSProxy == config.HTTPSProxy && last.NoProxy == config.NoProxy:
	case config.HTTPProxy == "" && config.HTTPSProxy == "":
		s.log.Print("the settings have no proxy, so every request goes direct")
	default:
		s.log.Printf("took the settings: http by %s, https by %s", describe(config.HTTPProxy), describe(config.HTTPSProxy))
	}
	return nil
}

// describe names a compiled proxy without its login, whose user may be a token.
func describe(address string) string {
	via, err := url.Parse(address)
	if err != nil || address == "" {
		return "no proxy"
	}
	return via.Scheme + "://" + via.Host
}

// chooseUser returns the login for a proxy whose URL has inURL. With none, a keytab's first principal is the user.
func (s *sidecar) chooseUser(c content, inURL *url.Userinfo) (*url.Userinfo, error) {
	dir := s.loginDir(c)
	name, err := oneLine(c[s.path(dir, contract.UsernameKey)])
	if err != nil {
		return nil, fmt.Errorf("its key %s: %w", contract.UsernameKey, err)
	}
	password, err := oneLine(c[s.path(dir, contract.PasswordKey)])
	if err != nil {
		return nil, fmt.Errorf("its key %s: %w", contract.PasswordKey, err)
	}
	name = strings.TrimSpace(name)
	switch {
	case password != "" && name == "" && inURL.Username() == "":
		return nil, errors.New("it has no key username, and the proxy's URL has no user")
	case password != "":
		return url.UserPassword(cmp.Or(name, inURL.Username()), password), nil
	case name != "" && c[s.path(dir, contract.KeytabKey)] == nil:
		return nil, errors.New("it has the key username, but neither password nor " + contract.KeytabKey)
	case name != "":
		return url.User(name), nil
	case dir == contract.LoginDir:
		return nil, nil
	}
	return inURL, nil
}

// oneLine returns a Secret's value without what an editor or echo adds. Spaces may be a password's, and stay.
func oneLine(data []byte) (string, error) {
	data, err := files.Decode(data)
	line := strings.Trim(string(data), "\r\n")
	if strings.ContainsFunc(line, func(c rune) bool { return unicode.IsControl(c) && c != '\t' }) {
		return "", errors.New("it has more than one line, or a control character")
	}
	return line, err
}

func (s *sidecar) applyCAs(c content) error {
	config, path := s.config, s.path(contract.SettingsDir, contract.CAKey)
	config.TrustedCA = c[path]
	if err := s.setConfig(config); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	extra, _ := trust.Decode(config.TrustedCA) // It is empty, or has just been compiled.
	s.trust.set(extraCAs, extra.Certs)
	return nil
}

func (s *sidecar) applyKerberos(c content) error {
	conf := c[s.path(contract.LoginDir, contract.Krb5ConfKey)]
	if conf == nil {
		conf = c[s.path(contract.SettingsDir, contract.Krb5ConfKey)]
	}
	return s.login.kerberos.set(conf, c[s.path(s.loginDir(c), contract.KeytabKey)])
}

func (s *sidecar) setConfig(config proxy.Config) error {
	rules, err := config.Compile()
	if err != nil {
		return err
	}
	s.config = config
	s.router.Store(rules)
	return nil
}
