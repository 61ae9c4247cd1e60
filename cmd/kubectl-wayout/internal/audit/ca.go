package audit

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"github.com/wayout/wayout/internal/sidecar"
	"github.com/wayout/wayout/internal/truststore"
)

// systemTrustPaths are where distributions keep the roots that clients read unasked.
var systemTrustPaths = []string{"/etc/ssl", "/etc/pki", "/usr/local/share/ca-certificates", "/usr/share/ca-certificates"}

// checkCA looks for the cluster's CAs among the files that a container mounts,
// if it needs them. Their absence is no error, since the image may have them,
// and the proxy may not intercept the hosts that it calls.
func (c *container) checkCA() {
	settings := c.namespace.settings()
	if settings == nil || len(settings.cas) == 0 || !c.needsCAs(settings) {
		return
	}
	search, err := c.searchMounts(len(settings.cas))
	f := Finding{Code: CAMissing, Severity: Info, Fix: "inject it, or mount the cluster's CAs with the public roots and set SSL_CERT_FILE"}
	switch {
	case len(search.trusted) == len(settings.cas):
		c.checkCAVariables()
		return
	case err != nil:
		c.addFailure("whether it has the cluster's CAs is not checked", err)
		return
	case search.opaque != "":
		c.addFailure("whether it has the cluster's CAs is not checked",
			hiddenError{"the volume " + search.opaque, "has files that only the node can see"})
		return
	case len(search.trusted) > 0: // the rest may be intermediates, or retired
		f.Problem = fmt.Sprintf("it mounts only %d of the cluster's %d CAs", len(search.trusted), len(settings.cas))
	case search.elsewhere != "":
		f.Problem = "it mounts the cluster's CAs at " + search.elsewhere +
			", where no variable points, so the program has to load them itself"
	default:
		f.Severity = Warning
		f.Problem = fmt.Sprintf("it mounts none of the cluster's CAs, such as %.100q, so intercepted TLS fails unless the image has them",
			settings.cas[0].Subject)
	}
	if c.isOutdated() {
		f.Fix = makeAnew
	}
	c.add(f)
}

// checkCASecret reports a container that waits for the Secret with its injected CAs. That one
// is too large for a plain kubectl apply, which refuses it and still applies the workload.
func (c *container) checkCASecret() {
	for _, mount := range c.spec.VolumeMounts {
		if mount.MountPath != sidecar.MountDir || c.hasStarted() {
			continue
		}
		from := volumeOf(c.pod, mount.Name).Secret
		if from == nil || ptr.Deref(from.Optional, false) {
			continue
		}
		if _, err := c.namespace.read(secret(from.SecretName)); apierrors.IsNotFound(err) {
			c.add(Finding{
				Code: SourceMissing, Severity: Error,
				Problem: fmt.Sprintf("the %v, with its CAs, does not exist, so the container cannot start", secret(from.SecretName)),
				Fix:     "inject the pod again, and use kubectl apply --server-side; the webhook makes the Secret for a new pod",
			})
		}
	}
}

// needsCAs reports whether the container uses the cluster's proxy. Where the
// cluster has CAs and no proxy, as behind a transparent one, only the
// namespace's label can tell.
func (c *container) needsCAs(settings *settings) bool {
	if len(settings.proxies) > 0 {
		own, wanted := c.proxies["https"], settings.proxies["https"]
		return own != nil && wanted != nil && (address(own) == address(wanted) || c.relay.serves(own.String()))
	}
	optedIn, err := c.namespace.optedIn()
	if err != nil {
		c.addFailure("whether its namespace opted in is not checked", err)
	}
	return optedIn && !isNeverInjected(c.pod)
}

// checkCAVariables reports a container that points some clients at the
// cluster's CAs and others away from them. Injection leaves it so if the
// container has a variable of its own.
func (c *container) checkCAVariables() {
	var toward, away []string
	for _, name := range c.namespace.settings().caVariables() {
		paths, _ := c.lookup(name) // trustPaths has looked it up
		if paths.String() == "" {
			continue
		}
		switch has, readable, err := c.hasCAsIn(paths.text); {
		case err != nil:
			c.addFailure("whether "+name+" has the cluster's CAs is not checked", err)
		case has:
			toward = append(toward, name)
		case readable:
			away = append(away, name)
		}
	}
	if len(toward) == 0 || len(away) == 0 {
		return
	}
	f := Finding{
		Code: CAMissing, Severity: Warning,
		Problem: "clients that read " + joinWords(away) +
			" do not get the cluster's CAs that it mounts, so their intercepted TLS fails unless the image has them",
		Fix: "add the CAs to what is named there, or remove the variable",
	}
	if slices.Equal(away, []string{certFileVariable}) && slices.Contains(toward, certDirVariable) {
		f.Severity = Info // Go and OpenSSL read both
		f.Problem = "clients that read only " + certFileVariable + ", such as httpx, do not get the cluster's CAs"
	}
	c.add(f)
}

const (
	certFileVariable = "SSL_CERT_FILE"
	certDirVariable  = "SSL_CERT_DIR"
)

// findCAVariables returns the variables from which clients take their only roots: the usual
// ones, and whichever the engine points at the CAs.
func (s *settings) findCAVariables() (names []string) {
	for _, v := range truststore.Variables {
		if !v.Optional {
			names = append(names, v.Name)
		}
	}
	if plan, err := s.plan(false); err == nil {
		for name, value := range plan.Defaults() {
			if bytes.HasPrefix(value, []byte(sidecar.MountDir)) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// hasCAsIn reports whether some path of a list has one of the cluster's CAs, and if not, whether all could be read.
func (c *container) hasCAsIn(paths string) (has, readable bool, err error) {
	readable = true
	for file := range strings.SplitSeq(paths, ":") {
		found, known, err := c.casAt(file)
		if len(found) > 0 || err != nil {
			return err == nil, false, err
		}
		readable = readable && known
	}
	return false, readable, nil
}

// casAt is like mountedCAs, for the innermost mount that holds a file. A file
// of the image has none.
func (c *container) casAt(file string) (found []int, readable bool, err error) {
	var innermost corev1.VolumeMount
	for _, mount := range c.spec.VolumeMounts {
		if isWithin(file, mount.MountPath) && len(mount.MountPath) > len(innermost.MountPath) {
			innermost = mount
		}
	}
	if innermost.Name == "" {
		return nil, true, nil
	}
	return c.mountedCAs(innermost)
}

// A caSearch is what a container's mounts hold.
type caSearch struct {
	trusted   map[int]bool // the cluster's CAs that are where clients look, by index
	elsewhere string       // a mount that has some, where no client looks
	opaque    string       // a volume that is where clients look, and cannot be read
}

// searchMounts reads the mounts where clients look for roots, and the others
// only if those have none. It stops once it has found the wanted number of CAs.
func (c *container) searchMounts(wanted int) (caSearch, error) {
	search := caSearch{trusted: map[int]bool{}}
	paths, err := c.trustPaths()
	if err != nil {
		return search, err
	}
	var others []corev1.VolumeMount
	for _, mount := range c.spec.VolumeMounts {
		if !slices.ContainsFunc(paths, func(p string) bool { return isWithin(p, mount.MountPath) || isWithin(mount.MountPath, p) }) {
			others = append(others, mount)
			continue
		}
		found, readable, err := c.mountedCAs(mount)
		for _, i := range found {
			search.trusted[i] = true
		}
		if err != nil || len(search.trusted) == wanted {
			return search, err
		}
		if !readable {
			search.opaque = mount.Name
		}
	}
	if len(search.trusted) > 0 || search.opaque != "" {
		return search, nil
	}
	for _, mount := range others {
		if mount.MountPath == serviceAccountDir {
			continue
		}
		found, _, err := c.mountedCAs(mount)
		if len(found) > 0 {
			search.elsewhere = mount.MountPath
		}
		if err != nil || len(found) > 0 {
			return search, err
		}
	}
	return search, nil
}

// trustPaths returns the files and directories from which the container's
// clients take their roots.
func (c *container) trustPaths() ([]string, error) {
	names := slices.Clone(c.namespace.settings().caVariables())
	for _, v := range truststore.Variables {
		if v.Optional {
			names = append(names, v.Name)
		}
	}
	paths := slices.Clone(systemTrustPaths)
	for _, name := range names {
		v, err := c.lookup(name)
		if err != nil {
			return nil, err
		}
		paths = append(paths, strings.FieldsFunc(v.String(), func(r rune) bool { return r == ':' })...)
	}
	return paths, nil
}

// isWithin reports whether a path is dir, or lies below it.
func isWithin(name, dir string) bool {
	return strings.HasPrefix(path.Clean(name)+"/", strings.TrimSuffix(path.Clean(dir), "/")+"/")
}

// A projection is the part of a volume that comes from one source.
type projection struct {
	source source
	items  []corev1.KeyToPath // empty for every key, under its own name
}

// volumeOf returns a pod's volume, which is empty if there is none of that name.
func volumeOf(pod *corev1.Pod, name string) corev1.Volume {
	if i := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == name }); i >= 0 {
		return pod.Spec.Volumes[i]
	}
	return corev1.Volume{}
}

// projections returns a volume's sources, and whether they are all that it holds.
func projections(volume corev1.Volume) (all []projection, complete bool) {
	switch {
	case volume.ConfigMap != nil:
		return []projection{{configMap(volume.ConfigMap.Name), volume.ConfigMap.Items}}, true
	case volume.Secret != nil:
		return []projection{{secret(volume.Secret.SecretName), volume.Secret.Items}}, true
	case volume.Projected == nil:
		return nil, false
	}
	complete = true
	for _, part := range volume.Projected.Sources {
		switch {
		case part.ConfigMap != nil:
			all = append(all, projection{configMap(part.ConfigMap.Name), part.ConfigMap.Items})
		case part.Secret != nil:
			all = append(all, projection{secret(part.Secret.Name), part.Secret.Items})
		case part.ClusterTrustBundle != nil:
			complete = false
		}
	}
	return all, complete
}

// A sourceKey is one key of a source.
type sourceKey struct {
	source source
	key    string
}

// mountedCAs returns the indexes of the cluster's CAs that a mount shows, and
// whether the API has all of its files.
func (c *container) mountedCAs(mount corev1.VolumeMount) (found []int, readable bool, err error) {
	parts, readable := projections(volumeOf(c.pod, mount.Name))
	if c.relay != nil && mount.Name == c.relay.trustVolume { // each of its directories has the relay's CAs
		parts, readable, mount.SubPath = []projection{{c.relay.settings, []corev1.KeyToPath{{Key: sidecar.CAKey}}}}, true, ""
	}
	for _, part := range parts {
		object, err := c.namespace.read(part.source)
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return nil, false, err
		}
		for _, key := range part.keys(object, mount.SubPath) {
			cas, _ := c.namespace.mountedCAs.get(sourceKey{part.source, key}, func() ([]int, error) {
				return findCAs(slices.Concat(object.data[key], object.binary[key]), c.namespace.settings().cas), nil
			})
			found = append(found, cas...)
		}
	}
	return found, readable, nil
}

// keys returns the keys whose files a mount with this subPath shows.
func (p projection) keys(object *contents, subPath string) []string {
	shows := func(path string) bool { return subPath == "" || isWithin(path, subPath) }
	if len(p.items) == 0 {
		return slices.DeleteFunc(slices.Clone(object.keys), func(key string) bool { return !shows(key) })
	}
	var keys []string
	for _, item := range p.items {
		if shows(item.Path) {
			keys = append(keys, item.Key)
		}
	}
	return keys
}

// findCAs returns the indexes of the CAs that a file has. It may be PEM, or hold
// them as they are, as DER and Java's unencrypted stores do.
func findCAs(file []byte, cas []*x509.Certificate) []int {
	decoded := slices.Clone(file)
	for block, rest := pem.Decode(bytes.TrimPrefix(file, []byte("\ufeff"))); block != nil; block, rest = pem.Decode(rest) {
		decoded = append(decoded, block.Bytes...)
	}
	var found []int
	for i, ca := range cas {
		if bytes.Contains(decoded, ca.Raw) {
			found = append(found, i)
		}
	}
	return found
}
