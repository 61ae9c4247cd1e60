package bundles

import (
	"cmp"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/wayout/wayout/internal/files"
	"github.com/wayout/wayout/internal/lazyregexp"
	"github.com/wayout/wayout/internal/truststore"
)

var (
	// wgetCA matches the line that names a bundle. wget ignores case, dashes and
	// underscores in a setting's name.
	wgetCA = lazyregexp.New(`(?im)^[ \t]*ca[_-]*certificate[ \t]*=[ \t]*(.*?)[ \t\r]*$\n?`)

	wget2Include = lazyregexp.New(`(?m)^[ \t]*include[ \t]+(.*?)[ \t\r]*$`)
)

// addWget serves wget, and wget2, which is Fedora's wget and has files of its own.
func (s *Set) addWget() error {
	if err := s.addWgetrc("WGETRC", "/etc/wgetrc", under(s.home(), ".wgetrc")); err != nil {
		return err
	}
	config := cmp.Or(s.env.Get("XDG_CONFIG_HOME"), under(s.home(), ".config"))
	return s.addWgetrc("WGET2RC", "/etc/wget2rc", under(config, "wget/wget2rc"), under(s.home(), ".wget2rc"))
}

// addWgetrc adds a copy of the user's settings that names our bundle. wget reads the
// system's file and then one of the user's, which the variable chooses.
func (s *Set) addWgetrc(variable, systemFile string, userFiles ...string) error {
	path := cmp.Or(s.env.Get(variable), firstFile(userFiles...))
	user, err := files.ReadText(path, maxConfigSize)
	if err != nil && s.hasContent(variable, path) {
		return fmt.Errorf("cannot keep wget's settings: %w", err)
	}
	all := readConfig(cmp.Or(s.env.Get("SYSTEM_"+variable), systemFile)) + "\n" + string(user)
	all = wget2Include.ReplaceAllStringFunc(all, func(line string) (included string) {
		paths, _ := filepath.Glob(s.expandHome(lastMatch(wget2Include, line)))
		for _, path := range paths {
			included += readConfig(path) + "\n"
		}
		return included
	})
	own, err := s.readSetting("wget's ca_certificate", s.expandHome(unquote(lastMatch(wgetCA, all))))
	if err != nil {
		return err
	}
	text := strings.TrimSpace(wgetCA.ReplaceAllString(string(user), ""))
	mode := fs.FileMode(0o644)
	if text != "" {
		text += "\n"
		mode = 0o600 // The user's settings may hold passwords.
	}
	text += truststore.WgetSetting(s.addPEM(own))
	s.Variables = s.Variables.With(variable, s.add(".wgetrc", []byte(text), mode))
	return nil
}
