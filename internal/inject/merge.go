package inject

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Merge is operand.MergeOptions, which describes the fields.
type Merge struct {
	Image, Cloud     string
	ConfigMap        *corev1.ConfigMap
	ConfigSecret     *corev1.Secret
	ConfigKey        string
	Credentials      *corev1.Secret
	MountPath        string
	Containers, Args []string
	RunAsUser        int64
}

const (
	mergeContainerName = "wayout-merge"

	mergeConfigVolume      = "wayout-config"
	mergeCredentialsVolume = "wayout-credentials"
	mergeOutputVolume      = "wayout-merged"

	mergeConfigDir      = "/etc/wayout/config"
	mergeCredentialsDir = "/etc/wayout/credentials"
	mergeOutputDir      = "/etc/wayout/merged"
)

// addMerge plans the init container that merges credentials, and its three
// volumes.
func (p *Plan) addMerge() error {
	if p.options.Merge == nil {
		return nil
	}
	m := *p.options.Merge
	m.ConfigKey = cmp.Or(m.ConfigKey, "cloud.conf")
	m.MountPath = path.Clean(cmp.Or(m.MountPath, mergeOutputDir))
	if len(m.Containers) == 0 {
		m.Containers = p.options.Containers
	}
	if err := m.validate(); err != nil {
		return err
	}
	configVolume, config, ok := m.config()
	if !ok {
		return fmt.Errorf("the config to merge has no key %q; set Merge.ConfigKey, and pass the object with its data", m.ConfigKey)
	}
	p.watched, p.volumes, p.inits = maps.Clone(p.watched), slices.Clip(p.volumes), slices.Clip(p.inits) // they were the base plan's
	p.watched["config"] = config
	for key, value := range secretData(m.Credentials) {
		p.watched["credentials/"+key] = value
	}
	p.volumes = append(p.volumes, configVolume, secretVolume(mergeCredentialsVolume, m.Credentials.Name), memoryVolume(mergeOutputVolume))
	p.mounts = append(p.mounts, plannedMount{mergeOutputVolume, m.MountPath, m.Containers})
	p.inits = append(p.inits, corev1.Container{
		Name:            mergeContainerName,
		Image:           m.Image,
		Args:            m.args(),
		SecurityContext: restricted(m.RunAsUser),
		VolumeMounts: []corev1.VolumeMount{
			{Name: mergeConfigVolume, MountPath: mergeConfigDir, ReadOnly: true},
			{Name: mergeCredentialsVolume, MountPath: mergeCredentialsDir, ReadOnly: true},
			{Name: mergeOutputVolume, MountPath: mergeOutputDir},
		},
	})
	return nil
}

// validate refuses what the API server would accept, but no pod could start with.
func (m Merge) validate() error {
	switch {
	case m.Image == "":
		return errors.New("the merge needs an Image")
	case (m.ConfigMap == nil) == (m.ConfigSecret == nil):
		return errors.New("the merge needs exactly one of ConfigMap and ConfigSecret")
	case m.Credentials == nil || len(secretData(m.Credentials)) == 0:
		return errors.New("the merge needs Credentials: the Secret, with its data")
	case !path.IsAbs(m.MountPath) || m.MountPath == "/":
		return fmt.Errorf("the merge's MountPath %q is not an absolute path below /", m.MountPath)
	case m.Credentials.Name == "" || m.configObject().GetName() == "":
		return errors.New("the merge's config and credentials each need a name")
	}
	for _, arg := range m.Args {
		if flag, _, _ := strings.Cut(arg, "="); flag == "--watch" || flag == "--dry-run" {
			return fmt.Errorf("the merge cannot take %s: an init container has to write the file and exit", flag)
		}
	}
	return nil
}

// checkCompanion refuses objects that do not go with this companion.
func (m Merge) checkCompanion(companion *corev1.Secret) error {
	if name := companion.Name; m.Credentials.Name == name || SecretName(m.ConfigSecret) == name {
		return fmt.Errorf("the merge reads the Secret %q, which the companion Secret would overwrite; "+
			"give the companion another name", name)
	}
	for _, object := range []metav1.Object{m.configObject(), m.Credentials} {
		if has, want := object.GetNamespace(), companion.Namespace; has != "" && has != want {
			return fmt.Errorf("a pod in %q cannot mount %s/%s; copy it into the pod's namespace", want, has, object.GetName())
		}
	}
	return nil
}

func (m Merge) configObject() metav1.Object {
	if m.ConfigMap != nil {
		return m.ConfigMap
	}
	return m.ConfigSecret
}

// config returns the config's volume and content, and whether its object has
// the key.
func (m Merge) config() (volume corev1.Volume, content []byte, ok bool) {
	item := corev1.KeyToPath{Key: m.ConfigKey, Path: m.ConfigKey}
	if m.ConfigSecret != nil {
		content, ok = secretData(m.ConfigSecret)[m.ConfigKey]
		return secretVolume(mergeConfigVolume, m.ConfigSecret.Name, item), content, ok
	}
	content, ok = m.ConfigMap.BinaryData[m.ConfigKey]
	if text, isText := m.ConfigMap.Data[m.ConfigKey]; isText {
		content, ok = []byte(text), true
	}
	return corev1.Volume{Name: mergeConfigVolume, VolumeSource: corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{
		LocalObjectReference: corev1.LocalObjectReference{Name: m.ConfigMap.Name}, Items: []corev1.KeyToPath{item},
		DefaultMode: new(corev1.ConfigMapVolumeSourceDefaultMode),
	}}}, content, ok
}

// secretData returns a Secret's data with its StringData on top, which is
// the same before the Secret is stored as after.
func secretData(secret *corev1.Secret) map[string][]byte {
	data := map[string][]byte{}
	maps.Copy(data, secret.Data)
	for key, value := range secret.StringData {
		data[key] = []byte(value)
	}
	return data
}

// args returns the init container's arguments, escaped for the kubelet.
func (m Merge) args() []string {
	args := []string{
		"merge",
		"--cloud-config-file-path=" + path.Join(mergeConfigDir, m.ConfigKey),
		"--creds-path=" + mergeCredentialsDir,
		"--output-file-path=" + path.Join(mergeOutputDir, m.ConfigKey),
		// The readers' users are often known only to their images. As with a
		// Secret's own volume, the mounts decide who can read.
		"--mode=0644",
	}
	if m.Cloud != "" {
		args = append(args, "--cloud="+m.Cloud)
	}
	args = append(args, m.Args...)
	for i, arg := range args {
		args[i] = escapeForKubelet(arg)
	}
	return args
}
