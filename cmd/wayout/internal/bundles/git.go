package bundles

import (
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

// defaultCertDir is the directory that git reads unless it is given another.
const defaultCertDir = "/etc/ssl/certs"

// addGit gives git the extra CAs as a directory. That leaves http.sslCAInfo in force as
// it is: for one URL, in a repository that the command goes to, or after "git -c".
func (s *Set) addGit() error {
	if s.env.Get(gitFileVariable) != "" {
		return nil // It has a bundle like any other variable.
	}
	var dirs []string
	hasFile, hasFileForAll := false, false
	for entry := range strings.SplitSeq(s.gitConfig(), "\x00") {
		if key, path, _ := strings.Cut(entry, "\n"); strings.HasSuffix(key, ".sslcapath") {
			dirs = append(dirs, path)
		} else if key != "" {
			hasFile, hasFileForAll = true, hasFileForAll || key == "http.sslcainfo"
		}
	}

	var own roots
	switch dir := s.env.Get(gitDirVariable); {
	case dir != "":
		dirs = []string{dir}
	case len(dirs) > 0 && !hasFile: // Here it is the directory that the config has chosen.
		s.Variables = s.Variables.With(gitFileVariable, s.addPEM(roots{certs: s.system}))
		return nil
	case len(dirs) == 0:
		own = readDirectory(defaultCertDir, hashedFiles)
		if !hasFileForAll { // git-lfs takes the directory in place of the system's roots.
			own.certs = append(own.certs, s.system...)
		}
	}
	for _, dir := range dirs {
		own = own.with(readDirectory(dir, "*")) // as GnuTLS does
	}
	s.Variables = s.Variables.With(gitDirVariable, s.addDirectory(truststore.Directory(slices.Concat(own.certs, s.extra)), 0o644))
	return nil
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
