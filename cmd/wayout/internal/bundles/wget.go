package bundles

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/wayout/wayout/cmd/wayout/internal/environ"
	"github.com/wayout/wayout/internal/files"
	"github.com/wayout/wayout/internal/truststore"
)

const maxWgetrcSize = 1 << 20

// wgetCA matches the line that names a bundle. wget ignores case, dashes and
// underscores in a setting's name.
var wgetCA = regexp.MustCompile(`(?im)^[ \t]*ca[_-]*certificate[ \t]*=[ \t]*(.*?)[ \t\r]*$\n?`)

// addWget adds a copy of the user's wgetrc that names our bundle. wget reads
// the system's file and then one of the user's, which WGETRC chooses.
func (s *Set) addWget(env environ.List) error {
	user, err := s.readWgetrc(env)
	if err != nil {
		return fmt.Errorf("cannot keep wget's settings: %w", err)
	}
	system, _ := files.ReadText(cmp.Or(env.Get("SYSTEM_WGETRC"), "/etc/wgetrc"), maxWgetrcSize) // wget reports a broken one.

	var bundle string
	for _, match := range wgetCA.FindAllStringSubmatch(string(system)+"\n"+string(user), -1) {
		bundle = match[1]
	}
	if rest, ok := strings.CutPrefix(bundle, "~/"); ok {
		bundle = filepath.Join(env.Get("HOME"), rest)
	}
	own, err := s.readOwn("wget's ca_certificate", bundle, readPEM)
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
	s.Variables = s.Variables.With("WGETRC", s.add(".wgetrc", []byte(text), mode))
	return nil
}

// readWgetrc returns the user's settings for wget, if there are any.
func (s *Set) readWgetrc(env environ.List) ([]byte, error) {
	path := env.Get("WGETRC")
	if path == "" {
		path = filepath.Join(env.Get("HOME"), ".wgetrc")
		if _, err := os.Stat(path); err != nil || env.Get("HOME") == "" {
			return nil, nil //nolint:nilerr // wget too takes a file that it cannot see for none.
		}
	}
	text, err := files.ReadText(path, maxWgetrcSize)
	if errors.Is(err, fs.ErrNotExist) {
		s.note("WGETRC", path, "does not exist")
		return nil, nil
	}
	return text, err
}
