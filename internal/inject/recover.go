package inject

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// recoverRecord returns the record of a template that has none, as after its
// annotations were replaced. It lists only what nobody else would have written,
// so it is empty for a fresh template.
func (e *editor) recoverRecord(pod *corev1.PodSpec) podRecord {
	record := podRecord{Containers: map[string]containerRecord{}}
	if slices.ContainsFunc(pod.Volumes, e.isCAVolume) {
		record.Volumes = []string{caVolume}
	}
	if slices.ContainsFunc(pod.InitContainers, IsMergeContainer) {
		record.InitContainers = []string{mergeContainerName}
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
		if forContainers && slices.Contains(volumes, m.Name) && m.ReadOnly && m.SubPath == "" {
			ours.Mounts[m.Name] = m.MountPath
		}
	}
	if len(ours.Mounts) == 0 && !slices.ContainsFunc(c.Env, e.readsCompanion) && !slices.ContainsFunc(c.Env, isInjectedJavaVariable) {
		return ours // nothing shows that it was ever injected
	}
	asPlanned := map[string]bool{}
	for _, v := range e.env {
		asPlanned[v.Name] = e.isAsPlanned(v.Name, c.Env)
	}
	for _, v := range c.Env {
		if e.readsCompanion(v) || pointsToCA(v, ours.Mounts[caVolume]) || asPlanned[v.Name] {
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
	return ref.Name == e.companion && ref.Key == strings.ToLower(v.Name) && IsRetiredWithSettings(ref.Key) && ref.Key != UnusedKey
}

// pointsToCA reports whether v is one of our variables for a bundle that is
// mounted at dir.
func pointsToCA(v corev1.EnvVar, dir string) bool {
	if dir == addedCADir && slices.Contains(rootsVariables(), v) {
		return true
	}
	switch v.Name {
	case "SSL_CERT_DIR":
		return dir != "" && v.Value == dir+":"+imageCertDirs
	case "NODE_EXTRA_CA_CERTS":
		return dir != "" && strings.HasPrefix(v.Value, dir+"/")
	case "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO":
		return dir == replacedCADir && strings.HasPrefix(v.Value, dir+"/")
	}
	return false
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
