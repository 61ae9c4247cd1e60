package launcher

import (
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/wayout/wayout/cmd/internal/containerfiles"
	"github.com/wayout/wayout/internal/truststore"
)

// certDirs are the directories in which Go looks for the system's roots.
var certDirs = []string{"/etc/ssl/certs", "/etc/pki/tls/certs"}

// clientPrograms are the programs that doctor warns about if they are installed.
var clientPrograms = []string{"curl", "python3", "python", "java"}

// pathOption matches an option whose value is a path, such as
// --ca-file=/ca.pem or -Djavax.net.ssl.trustStore=/cacerts.
var pathOption = regexp.MustCompile(`(^|\s)-[\w.-]+=/\S*`)

// A view finds the target's files from this container.
type view struct{ containerfiles.View }

// rewrite returns a variable's value or an argument, with its paths leading to
// the target's files.
func (v view) rewrite(text string) string {
	if !path.IsAbs(text) {
		return pathOption.ReplaceAllStringFunc(text, func(option string) string {
			name, value, _ := strings.Cut(option, "=")
			return name + "=" + v.Locate(value)
		})
	}
	list := strings.Split(text, ":")
	for i, name := range list {
		if path.IsAbs(name) {
			list[i] = v.Locate(name)
		}
	}
	return strings.Join(list, ":")
}

// widenPath adds to the target's PATH the directories in which its clients really
// are, since doctor can follow no absolute link to them, and that of its program.
func (v view) widenPath(list, program string) string {
	dirs := strings.Split(list, ":")
	for _, dir := range strings.Split(list, ":") {
		for _, client := range clientPrograms {
			if file := v.Resolve(path.Join(dir, client)); containerfiles.Exists(v.Root + file) {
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
		if there := v.Locate(name); containerfiles.Exists(there) {
			bundle = there
			break
		}
	}
	flags := []string{"--system-ca-file=" + bundle}
	for _, dir := range certDirs {
		flags = append(flags, "--system-ca-dir="+v.Locate(dir))
	}
	// A CA is often mounted as one more file in such a directory.
	for _, mount := range slices.Sorted(maps.Keys(v.Mounts)) {
		if slices.Contains(certDirs, path.Dir(mount)) {
			flags = append(flags, "--system-ca-dir="+path.Dir(v.Mounts[mount]))
		}
	}
	return flags
}
