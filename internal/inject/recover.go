package inject

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/internal/sidecar"
)

// recoverRecord returns the record of a template that has none, as after its
// annotations were replaced. It lists only what nobody else would have written,
// so it is empty for a fresh template.
func (e *editor) recoverRecord(pod *corev1.PodSpec) podRecord {
	record := podRecord{Containers: map[string]containerRecord{}}
	if slices.ContainsFunc(pod.Volumes, e.isCAVolume) {
		record.Volumes = []string{caVolume}
	}
	if slices.ContainsFunc(pod.InitContainers, IsRelay) {
		record.InitContainers = []string{sidecar.Name}
		record.Volumes = []string{caVolume, relaySettingsVolume, relayLoginVolume, relayStateVolume, relayClusterVolume}
	}
	if slices.ContainsFunc(pod.InitContainers, IsMergeContainer) {
		record.InitContainers = append(record.InitContainers, mergeContainerName)
		record.Volumes = append(record.Volumes, mergeConfigVolume, mergeCredentialsVolume, mergeOutputVolume)
	}
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		record.Containers[c.Name] = e.recoverContainer(c, record.Volumes)
	}
	return record
}

// recoverContainer finds a container's mounts of our volumes, and our variables.
func (e *editor) recoverContainer(c corev1.Container, volumes []string) containerRecord {
	ours := containerRecord{Env: map[string]string{}, Mounts: map[string]string{}}
	for _, m := range c.VolumeMounts {
		forContainers := m.Name == caVolume || m.Name == mergeOutputVolume
		asPlanned := m.ReadOnly && (m.SubPath == "" || slices.Contains(volumes, relayStateVolume))
		if forContainers && asPlanned && slices.Contains(volumes, m.Name) {
			ours.Mounts[m.Name] = m.MountPath
		}
	}
	if len(c.EnvFrom) > 0 && SourceOf(c.EnvFrom[0]).Kind == Secret {
		name := SourceOf(c.EnvFrom[0]).Name
		if suffix, ok := strings.CutPrefix(name, e.companion); ok && (suffix == "" || slices.Contains(DefaultsSuffixes, suffix)) {
			ours.EnvFrom = name
		}
	}
	isOurs := func(v corev1.EnvVar) bool {
		isPodField := strings.HasPrefix(v.Name, "WAYOUT_") && !isSetAside(v) && v.ValueFrom != nil && v.ValueFrom.FieldRef != nil
		isOurList := isList(v) && (refersTo(v, podIPVariable) || ours.EnvFrom != "" && refersTo(v, lowerList))
		isMask := ours.EnvFrom != "" && slices.Contains(fileKeys, v.Name)
		isRelays := isProxyURL(v.Name) && slices.Contains(volumes, relayStateVolume) && strings.HasPrefix(v.Value, relayAddress)
		return isPodField || isOurList || isMask || isRelays || e.readsCompanion(v) || pointsToCA(v, ours.Mounts[caVolume])
	}
	if len(ours.Mounts) == 0 && !slices.ContainsFunc(c.Env, isOurs) && !slices.ContainsFunc(c.Env, isInjectedJavaVariable) {
		return ours // nothing shows that it was ever injected
	}
	asPlanned := map[string]bool{}
	for _, v := range e.env {
		asPlanned[v.Name] = e.isAsPlanned(v.Name, c.Env)
	}
	for _, v := range c.Env {
		if isOurs(v) || asPlanned[v.Name] {
			ours.Env[v.Name] = fingerprint(v)
		}
	}
	return ours
}

func (e *editor) isCAVolume(v corev1.Volume) bool {
	return v.Name == caVolume && v.Secret != nil && v.Secret.SecretName == e.companion
}

// HasMerge reports whether a template was injected with a merge, which a plan
// without one would take out.
func HasMerge(template *corev1.PodTemplateSpec) bool {
	record, err := readRecord(template.Annotations)
	return err == nil && slices.ContainsFunc(template.Spec.InitContainers, func(c corev1.Container) bool {
		return c.Name == mergeContainerName && slices.Contains(record.InitContainers, c.Name) || record.Version == 0 && IsMergeContainer(c)
	})
}

// IsMergeContainer reports whether c is the init container of a merge.
func IsMergeContainer(c corev1.Container) bool {
	return c.Name == mergeContainerName && slices.Contains(c.Args, "--creds-path="+mergeCredentialsDir)
}

// readsCompanion reports whether v takes its value from the companion Secret,
// under the key that we would use.
func (e *editor) readsCompanion(v corev1.EnvVar) bool {
	if v.ValueFrom == nil || v.ValueFrom.SecretKeyRef == nil {
		return false
	}
	ref := v.ValueFrom.SecretKeyRef
	return ref.Name == e.companion && ref.Key == strings.ToLower(v.Name) && isProxyURL(ref.Key)
}

// pointsToCA reports whether v is one of our variables for a bundle that is
// mounted at dir.
func pointsToCA(v corev1.EnvVar, dir string) bool {
	return dir != "" && isCAVariable(v.Name) && strings.HasPrefix(v.Value, dir)
}

// isAsPlanned reports whether env has a variable just as the plan does, in the
// same letter cases.
func (e *editor) isAsPlanned(name string, env []corev1.EnvVar) bool {
	fingerprints := func(env []corev1.EnvVar) (found []string) {
		for _, v := range env {
			if strings.EqualFold(v.Name, name) {
				found = append(found, v.Name+"="+fingerprint(v))
			}
		}
		return found
	}
	return slices.Equal(fingerprints(env), fingerprints(e.env))
}
