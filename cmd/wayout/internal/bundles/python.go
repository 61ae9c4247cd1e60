package bundles

import (
	"cmp"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/lazyregexp"
)

var (
	// pipLine matches the head of a section, or a cert.
	pipLine = lazyregexp.New(`(?im)^[ \t]*(?:\[(.+)\]|(?:--)?cert[ \t]*[=:][ \t]*(.*?)[ \t]*$)`)

	// pipOption matches pip's --cert in a command line with a zero byte before each word.
	pipOption = lazyregexp.New(`[\x00/\\](?:-m)?pip[\d.]*(?:\.exe)?(?:\x00.*)?\x00--cert[=\x00]([^\x00]+)`)

	condaCA = lazyregexp.New(`(?m)^(?:ssl_verify|verify_ssl):[ \t]*(.*[/\\].*?)(?:[ \t]+#.*)?[ \t]*$`)
)

// rootsOfPython returns the bundle for an unset REQUESTS_CA_BUNDLE. In pip and conda
// that variable outranks their own settings, so it takes over their CAs.
func (s *Set) rootsOfPython() (roots, error) {
	all := roots{certs: s.system}
	for _, setting := range []struct {
		name  string
		paths []string
	}{
		{"pip's --cert", []string{lastMatch(pipOption, "\x00"+strings.Join(s.command, "\x00"))}},
		{"PIP_CERT", []string{s.env.Get("PIP_CERT")}},
		{"pip's cert", s.pipCerts()},
		{"conda's ssl_verify", []string{s.condaCert()}},
	} {
		for _, path := range setting.paths {
			own, err := s.readSetting(setting.name, s.expandHome(path))
			if err != nil {
				return roots{}, err
			}
			all = all.with(own)
		}
	}
	return all, nil
}

// pipCerts returns the cert of each section of pip's config, where a later file wins.
func (s *Set) pipCerts() []string {
	chosen := s.env.Get("PIP_CONFIG_FILE")
	if chosen == os.DevNull || s.env.Get("PIP_CERT") != "" {
		return nil
	}
	name, home := "pip.conf", s.home()
	global := []string{"/etc"}
	for _, dir := range filepath.SplitList(cmp.Or(s.env.Get("XDG_CONFIG_DIRS"), "/etc/xdg")) {
		global = slices.Insert(global, len(global)-1, under(dir, "pip"))
	}
	user := []string{under(home, ".pip"), under(cmp.Or(s.env.Get("XDG_CONFIG_HOME"), under(home, ".config")), "pip")}
	switch runtime.GOOS {
	case "darwin":
		global, user = []string{"/Library/Application Support/pip"}, append(user, under(home, "Library/Application Support/pip"))
	case "windows":
		name, global = "pip.ini", []string{under(s.env.Get("ProgramData"), "pip")}
		user = []string{under(home, "pip"), under(s.env.Get("APPDATA"), "pip")}
	}
	if firstFile(chosen) != "" {
		user = nil
	}
	var paths []string
	for _, dir := range slices.Concat(global, user, []string{s.pythonPrefix()}) {
		paths = append(paths, under(dir, name))
	}

	bySection := map[string]string{}
	for _, path := range append(paths, chosen) {
		var section string
		for _, match := range pipLine.FindAllStringSubmatch(readConfig(path), -1) {
			if section = cmp.Or(match[1], section); match[1] == "" {
				bySection[section] = match[2]
			}
		}
	}
	return slices.Sorted(maps.Values(bySection))
}

// pythonPrefix returns the directory of the environment that pip belongs to, or "".
func (s *Set) pythonPrefix() string {
	prefix := cmp.Or(s.env.Get("VIRTUAL_ENV"), s.env.Get("CONDA_PREFIX"))
	if pip, err := exec.LookPath("pip"); prefix == "" && err == nil {
		return filepath.Dir(filepath.Dir(pip))
	}
	return prefix
}

// condaCert returns the file that conda verifies with, or "".
func (s *Set) condaCert() string {
	if path := s.env.Get("CONDA_SSL_VERIFY"); strings.ContainsAny(path, `/\`) {
		return path
	}
	var text string
	for _, path := range []string{
		"/etc/conda/.condarc", "/etc/conda/condarc", under(installRoot("conda"), ".condarc"), under(s.home(), ".conda/.condarc"),
		under(s.home(), ".condarc"), under(s.env.Get("CONDA_PREFIX"), ".condarc"), s.env.Get("CONDARC"),
	} {
		text += readConfig(path) + "\n"
	}
	return unquote(lastMatch(condaCA, text))
}

// lastMatch returns the first group of the last match, or "".
func lastMatch(setting *lazyregexp.Regexp, text string) (value string) {
	for _, match := range setting.FindAllStringSubmatch(text, -1) {
		value = match[1]
	}
	return value
}
