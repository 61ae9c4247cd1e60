package bundles

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/wayout/wayout/internal/lazyregexp"
	"github.com/wayout/wayout/internal/trust"
)

var (
	npmFile     = lazyregexp.New(`(?m)^[ \t]*cafile[ \t]*=[ \t]*(["'].*["']|[^;#\n]*?)[ \t]*(?:[;#].*)?$`)
	npmInline   = lazyregexp.New(`(?m)^[ \t]*ca(?:\[\])?[ \t]*=.*-----.*`)
	npmVariable = lazyregexp.New(`\$\{\w+\}`)
)

// addNpm serves an npm whose config names CAs, since it then ignores Node's.
func (s *Set) addNpm() error {
	setting := func(name string) string {
		return cmp.Or(s.env.Get("npm_config_"+name), s.env.Get("NPM_CONFIG_"+strings.ToUpper(name)))
	}
	if setting("cafile") != "" {
		return nil // It has a bundle like any other variable.
	}
	var path, inline string
	for _, config := range []string{ // A later one wins.
		cmp.Or(setting("globalconfig"), firstFile(under(cmp.Or(setting("prefix"), installRoot("node")), "etc/npmrc"), "/etc/npmrc")),
		cmp.Or(setting("userconfig"), under(s.home(), ".npmrc")),
		filepath.Join(npmProject(), ".npmrc"),
	} {
		text := readConfig(config)
		path = cmp.Or(lastMatch(npmFile, text), path)
		inline = cmp.Or(strings.Join(npmInline.FindAllString(text, -1), "\n"), inline)
	}
	path = s.expandHome(npmVariable.ReplaceAllStringFunc(unquote(path), func(name string) string { return os.Expand(name, s.env.Get) }))

	var own roots
	var err error
	switch {
	case s.hasContent("npm's cafile", path):
		own, err = s.readSetting("npm's cafile", path)
	case inline != "":
		own.certs, err = trust.Parse([]byte(inline))
		err = cannotKeep("npm's ca", err)
	default:
		return nil
	}
	s.Variables = s.Variables.With("npm_config_cafile", s.addPEM(own))
	return err
}

// npmProject returns the nearest directory that npm takes for a project's, or else this one.
func npmProject() string {
	for dir, _ := os.Getwd(); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if firstFile(under(dir, "package.json"), under(dir, "node_modules")) != "" {
			return dir
		}
	}
	return "."
}
