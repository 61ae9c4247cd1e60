package operand

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// recoverRecord returns the record of a template that has none, as after its
// annotations were replaced. It lists only what nobody else would have written,
// so it is empty for a fresh template.
func (p *injectPlan) recoverRecord(pod *corev1.PodSpec) injectRecord {
	record := injectRecord{Containers: map[string]injectedContainer{}}
	if slices.ContainsFunc(pod.Volumes, p.isCAVolume) {
		record.Volumes = []string{injectedCAVolume}
	}
	if slices.ContainsFunc(pod.InitContainers, isMergeContainer) {
		record.InitContainers = []string{mergeContainerName}
		record.Volumes = append(record.Volumes, mergeConfigVolume, mergeCredentialsVolume, mergeOutputVolume)
	}
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		record.Containers[c.Name] = p.recoverContainer(c, record.Volumes)
	}
	return record
}

// recoverContainer finds a container's mounts of our volumes, and our variables.
func (p *injectPlan) recoverContainer(c corev1.Container, volumes []string) injectedContainer {
	ours := injectedContainer{Env: map[string]string{}, Mounts: map[string]string{}}
	for _, m := range c.VolumeMounts {
		forContainers := m.Name == injectedCAVolume || m.Name == mergeOutputVolume
		if forContainers && slices.Contains(volumes, m.Name) && m.ReadOnly && m.SubPath == "" {
			ours.Mounts[m.Name] = m.MountPath
		}
	}
	if len(ours.Mounts) == 0 && !slices.ContainsFunc(c.Env, p.readsCompanion) && !slices.ContainsFunc(c.Env, isInjectedJavaVariable) {
		return ours // nothing shows that it was ever injected
	}
	for _, v := range c.Env {
		if p.readsCompanion(v) || pointsToCA(v, ours.Mounts[injectedCAVolume]) || p.isAsPlanned(v.Name, c.Env) {
			ours.Env[v.Name] = variableFingerprint(v)
		}
	}
	return ours
}

func (p *injectPlan) isCAVolume(v corev1.Volume) bool {
	return v.Name == injectedCAVolume && v.Secret != nil && v.Secret.SecretName == p.secret.Name
}

func isMergeContainer(c corev1.Container) bool {
	return c.Name == mergeContainerName && slices.Contains(c.Args, "--creds-path="+mergeCredentialsDir)
}

// readsCompanion reports whether v takes its value from the companion Secret,
// under the key that we would use.
func (p *injectPlan) readsCompanion(v corev1.EnvVar) bool {
	if v.ValueFrom == nil || v.ValueFrom.SecretKeyRef == nil {
		return false
	}
	ref := v.ValueFrom.SecretKeyRef
	return ref.Name == p.secret.Name && ref.Key == strings.ToLower(v.Name) && (ref.Key == "http_proxy" || ref.Key == "https_proxy")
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
func (p *injectPlan) isAsPlanned(name string, env []corev1.EnvVar) bool {
	fingerprints := func(env []corev1.EnvVar) (found []string) {
		for _, v := range env {
			if strings.EqualFold(v.Name, name) {
				found = append(found, v.Name+"="+variableFingerprint(v))
			}
		}
		return found
	}
	return slices.Equal(fingerprints(env), fingerprints(p.env))
}
