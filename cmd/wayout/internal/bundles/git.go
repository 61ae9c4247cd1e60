package bundles

import (
	"maps"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/truststore"
)

// git trusts the CAs of a file and those of a directory, and each of these variables
// outranks its config for one of the two.
const (
	gitFileVariable = "GIT_SSL_CAINFO"
	gitDirVariable  = "GIT_SSL_CAPATH"
)

// gitDirKey names the directory for the URLs that have none of their own.
const gitDirKey = "http.sslcapath"

// defaultCertDir is the directory that git reads unless it is given another.
const defaultCertDir = "/etc/ssl/certs"

// addGit gives git the extra CAs as a directory. That leaves http.sslCAInfo in force as
// it is: for one URL, in a repository that the command goes to, or after "git -c".
func (s *Set) addGit() error {
	if s.env.Get(gitFileVariable) != "" {
		return nil // It has a bundle like any other variable.
	}
	dirs := map[string]string{} // by key, whose last value counts
	hasFile, hasFileForAll := false, false
	for entry := range strings.SplitSeq(s.gitConfig(), "\x00") {
		if key, path, _ := strings.Cut(entry, "\n"); strings.HasSuffix(key, ".sslcapath") {
			dirs[key] = path
		} else if key != "" {
			hasFile, hasFileForAll = true, hasFileForAll || key == "http.sslcainfo"
		}
	}
	if dir := s.env.Get(gitDirVariable); dir != "" {
		dirs = map[string]string{gitDirKey: dir}
	} else if len(dirs) > 0 && !hasFile { // Here it is the directory that the config has chosen.
		s.Variables = s.Variables.With(gitFileVariable, s.addPEM(roots{certs: s.system}))
		return nil
	}

	add := func(own roots) string {
		return s.addDirectory(truststore.Directory(slices.Concat(own.certs, s.extra)), 0o644)
	}
	for key, dir := range dirs {
		dirs[key] = add(s.readDirectory(dir, "*")) // as GnuTLS does
	}
	if dirs[gitDirKey] == "" {
		own := s.readDirectory(defaultCertDir, hashedFiles)
		if !hasFileForAll { // git-lfs takes the directory in place of the system's roots.
			own.certs = append(own.certs, s.system...)
		}
		dirs[gitDirKey] = add(own)
	}
	if len(dirs) == 1 {
		s.Variables = s.Variables.With(gitDirVariable, dirs[gitDirKey])
	} else { // That variable would give every URL the same directory.
		s.setGitConfig(dirs)
	}
	return nil
}

// setGitConfig overrides keys of git's config, by the variable in which "git -c" does.
func (s *Set) setGitConfig(values map[string]string) {
	const variable = "GIT_CONFIG_PARAMETERS"
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	all := s.env.Get(variable)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		word := quote(key + "=" + values[key])
		if strings.Contains(key, "=") {
			word = quote(key) + "=" + quote(values[key]) // Before 2.31, git cannot read this form.
		}
		if !strings.Contains(all, word) {
			all += " " + word
		}
	}
	s.Variables = s.Variables.With(variable, strings.TrimSpace(all))
}

// gitConfig returns git's settings about CAs as they are in this directory. Each is a
// key, a newline, a path and a zero byte.
func (s *Set) gitConfig() string {
	git := exec.Command("git", "config", "--null", "--path", "--get-regexp", `^http\.(.*\.)?sslca(info|path)$`)
	if runtime.GOOS == "darwin" && git.Path == "/usr/bin/git" && exec.Command("xcode-select", "-p").Run() != nil {
		return "" // That git would only open a window that offers to install it.
	}
	git.Env = s.env
	out, _ := git.Output() // It fails if there are none.
	return string(out)
}
