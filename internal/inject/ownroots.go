package inject

import (
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/internal/truststore"
)

// A container may mount CAs over its system's. The relay is shown those, and joins
// them to the roots. Where it cannot, no setting that replaces the system's is given.

// ownRootsDir is where the relay mounts such volumes.
const ownRootsDir = "/etc/wayout/own/"

// systemJavaStores are where systems keep Java's roots. A JDK's own are under lib/security.
var systemJavaStores = []string{"/etc/ssl/certs/java/cacerts", "/etc/pki/ca-trust/extracted/java/cacerts", "/etc/pki/java/cacerts"}

// ownRoots says what becomes of the CAs that a container mounts.
type ownRoots struct {
	dir       string // the container's among the relay's directories
	pem, java bool   // it mounts CAs of this form that the injected files lack
}

// filesUnder returns those of some paths that a mount covers, relative to it.
func filesUnder(mount string, paths []string) (found []string) {
	for _, file := range paths {
		if rest, ok := strings.CutPrefix(file+"/", mount+"/"); ok {
			found = append(found, path.Clean(rest))
		}
	}
	return found
}

// findOwnRoots looks at a container's own mounts, and shows the relay those that it can read.
func (e *editor) findOwnRoots(c *corev1.Container, volumes map[string]corev1.VolumeSource) (roots ownRoots) {
	if !e.hasRoots || !e.selects(c.Name) {
		return roots
	}
	var files []string
	for _, m := range c.VolumeMounts {
		at, stores := path.Join("/", m.MountPath), systemJavaStores
		if home, _, ok := strings.Cut(at, "/lib/security"); ok {
			stores = []string{home + "/lib/security/cacerts", home + "/lib/security/jssecacerts"}
		}
		pem, java := filesUnder(at, truststore.SystemFiles), filesUnder(at, stores)
		if len(pem)+len(java) == 0 || m.Name == caVolume { // which CAReplace may have left there
			continue
		}
		// Any other volume may be filled by an init container, after the relay has started.
		v := volumes[m.Name]
		isReady := v.ConfigMap != nil || v.Secret != nil || v.Projected != nil || v.HostPath != nil
		if !e.HasRelay() || !isReady || m.SubPathExpr != "" {
			roots.pem, roots.java = roots.pem || len(pem) > 0, roots.java || len(java) > 0
			continue
		}
		dir := e.showRelay(m)
		for _, file := range slices.Concat(pem, java) {
			files = append(files, path.Join(dir, file))
		}
	}
	if roots.pem || roots.java {
		e.omit("own-roots-kept", c.Name, "add the proxy's CA to those",
			"container %q mounts CAs over its system's, so clients that read just one bundle, such as requests and Java, keep to theirs",
			c.Name)
	}
	if e.HasRelay() {
		roots.dir = e.trustDirFor(files)
	}
	return roots
}

// showRelay mounts in the relay what a container mounts, and returns the path.
func (e *editor) showRelay(m corev1.VolumeMount) string {
	mounts := &e.inits[0].VolumeMounts
	i := slices.IndexFunc(*mounts, func(has corev1.VolumeMount) bool { return has.Name == m.Name && has.SubPath == m.SubPath })
	if i < 0 {
		i = len(*mounts)
		at := fmt.Sprint(ownRootsDir, i)
		*mounts = append(*mounts, corev1.VolumeMount{Name: m.Name, SubPath: m.SubPath, MountPath: at, ReadOnly: true})
	}
	return (*mounts)[i].MountPath
}

// trustDirFor returns the relay's directory that has the CAs of these files.
func (e *editor) trustDirFor(files []string) string {
	for dir, has := range e.trustDirs {
		if slices.Equal(has, files) {
			return dir
		}
	}
	dir := fmt.Sprint("roots-", len(e.trustDirs))
	e.trustDirs[dir] = files
	return dir
}
