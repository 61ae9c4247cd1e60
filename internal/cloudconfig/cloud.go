// Package cloudconfig holds what wayout knows of each cloud's config: how to
// recognise it, its format and fields, and how its consumer reads a login and
// TLS settings from it. Merge, verify and doctor all take these facts from here.
//
// To add a cloud, describe it in a file of its own and list it in [Clouds].
//
// The package reads no file and no environment. Its values hold secrets as plain
// strings, and must not be printed. Its errors hold none.
package cloudconfig

import (
	"regexp"
	"slices"

	"github.com/wayout/wayout/internal/edit"
)

// Clouds lists every known cloud, in the order that help texts name them.
var Clouds = []*Cloud{Azure, OpenStack, VSphere, AWS}

// A Cloud describes one cloud's config.
type Cloud struct {
	Name   string // as the command line and the name of a check spell it
	Title  string // as a sentence spells it
	Format edit.Format

	// Variables are the environment variables that name credentials. Any one of
	// them is reason to check the cloud even when no config is given.
	Variables []string
	// ConfigOptional is set if the cloud's SDK finds its own config, so that the
	// cloud can be asked for by name alone.
	ConfigOptional bool

	// signature is a regular expression for what only this cloud's config has.
	signature string
	// logins is nil for a cloud whose config has one login and no TLS settings.
	logins func(config []byte, options LoginOptions) ([]Login, *LoginProblem)
}

// Names returns the name of each cloud.
func Names() []string {
	var names []string
	for _, cloud := range Clouds {
		names = append(names, cloud.Name)
	}
	return names
}

// Lookup returns the cloud of this name, or nil.
func Lookup(name string) *Cloud {
	if i := slices.Index(Names(), name); i >= 0 {
		return Clouds[i]
	}
	return nil
}

// Detect returns the cloud that a config is for, or nil if none or several fit.
// It does not parse the text, so that a broken config is still recognised.
func Detect(text []byte) *Cloud {
	var found *Cloud
	for _, cloud := range Clouds {
		if !regexp.MustCompile(`(?im)` + cloud.signature).Match(text) {
			continue
		}
		if found != nil {
			return nil
		}
		found = cloud
	}
	return found
}

// keyPattern matches any of the names, which "|" separates, as a key in INI, YAML or JSON.
func keyPattern(names string) string {
	return `(?:^|[{,])[ \t]*["']?(?:` + names + `)["']?[ \t]*[:=]`
}

// InEnvironment reports whether the environment names credentials for the cloud.
func (c *Cloud) InEnvironment(getenv func(string) string) bool {
	return slices.ContainsFunc(c.Variables, func(name string) bool { return getenv(name) != "" })
}

// Logins lists the logins in a config, each with the TLS settings that its
// consumer would use.
func (c *Cloud) Logins(config []byte, options LoginOptions) ([]Login, *LoginProblem) {
	if c.logins == nil {
		return []Login{{}}, nil
	}
	return c.logins(config, options)
}
