package launcher

import (
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/truststore"
)

// maxLinks is how many symbolic links Linux follows in one path.
const maxLinks = 40

// certDirs are the directories in which Go looks for the system's roots.
var certDirs = []string{"/etc/ssl/certs", "/etc/pki/tls/certs"}

// clientPrograms are the programs that doctor warns about if they are installed.
var clientPrograms = []string{"curl", "python3", "python", "java"}

// pathOption matches an option whose value is a path, such as
// --ca-file=/ca.pem or -Djavax.net.ssl.trustStore=/cacerts.
var pathOption = regexp.MustCompile(`(^|\s)-[\w.-]+=/\S*`)

// A view finds the target's files from this container.
type view struct {
	root  string            // the target's root directory, if it can be read
	moved map[string]string // otherwise, as in Options
}

// rewrite returns a variable's value or an argument, with its paths leading to
// the target's files.
func (v view) rewrite(text string) string {
	if !path.IsAbs(text) {
		return pathOption.ReplaceAllStringFunc(text, func(option string) string {
			name, value, _ := strings.Cut(option, "=")
			return name + "=" + v.locate(value)
		})
	}
	list := strings.Split(text, ":")
	for i, name := range list {
		if path.IsAbs(name) {
			list[i] = v.locate(name)
		}
	}
	return strings.Join(list, ":")
}

// locate returns the path by which this container sees what the target sees at
// name. A name that means the same to both stays, so that messages show it as
// the user wrote it, and so does text that only looks like a path.
func (v view) locate(name string) string {
	if v.root == "" {
		return v.locateMoved(name)
	}
	there := v.root + resolve(v.root, name)
	ours, ourErr := os.Stat(name)
	theirs, theirErr := os.Stat(there)
	if ourErr != nil && theirErr != nil || ourErr == nil && theirErr == nil && os.SameFile(ours, theirs) {
		return name
	}
	return there
}

func (v view) locateMoved(name string) string {
	// Backward order tries an inner mount before the one around it.
	for _, mount := range slices.Backward(slices.Sorted(maps.Keys(v.moved))) {
		rest, ok := strings.CutPrefix(path.Clean(name)+"/", strings.TrimSuffix(mount, "/")+"/")
		if there := path.Join(v.moved[mount], rest); ok && exists(there) {
			return there
		}
	}
	return name
}

// resolve follows the symbolic links of name as a process would whose root
// directory is root. The kernel would follow an absolute one out to ours.
func resolve(root, name string) string {
	resolved, rest := "/", strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		next := path.Join(resolved, rest[0])
		rest = rest[1:]
		link, err := os.Readlink(root + next)
		if err != nil || links == maxLinks {
			resolved = next
			continue
		}
		links++
		if path.IsAbs(link) {
			resolved = "/"
		}
		rest = append(strings.Split(link, "/"), rest...)
	}
	return resolved
}

// widenPath adds to the target's PATH the directories in which its clients really
// are, since doctor can follow no absolute link to them, and that of its program.
func (v view) widenPath(list, program string) string {
	dirs := strings.Split(list, ":")
	for _, dir := range strings.Split(list, ":") {
		for _, client := range clientPrograms {
			if file := resolve(v.root, path.Join(dir, client)); exists(v.root + file) {
				dirs = append(dirs, path.Dir(file))
			}
		}
	}
	if program != "" {
		dirs = append(dirs, path.Dir(program))
	}
	return strings.Join(dirs, ":")
}

// rootFlags returns the flags that make doctor trust the target's system roots
// in place of those of its own image.
func (v view) rootFlags() []string {
	bundle := os.DevNull // The target has no bundle, unless one is found.
	for _, name := range truststore.SystemFiles {
		if there := v.locate(name); exists(there) {
			bundle = there
			break
		}
	}
	flags := []string{"--system-ca-file=" + bundle}
	for _, dir := range certDirs {
		flags = append(flags, "--system-ca-dir="+v.locate(dir))
	}
	// A CA is often mounted as one more file in such a directory.
	for _, mount := range slices.Sorted(maps.Keys(v.moved)) {
		if slices.Contains(certDirs, path.Dir(mount)) {
			flags = append(flags, "--system-ca-dir="+path.Dir(v.moved[mount]))
		}
	}
	return flags
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}
