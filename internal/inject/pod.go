package inject

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Surroundings are what is known of the place where a pod will run. All may be unknown.
type Surroundings struct {
	Namespace string
	Services  []Service // of any namespace, best in the order of [CompareServices]; one that names none is in the pod's

	// Read gives the variables of envFrom, which then count as a container's own.
	Read KeyReader
}

// A Result is what goes with an injected template.
type Result struct {
	Secret    *corev1.Secret // the companion as it should now be, or nil if none was given
	Defaults  *corev1.Secret // a second Secret that the template refers to, or nil; see defaults.go
	Omissions []Omission
}

// Apply makes a template follow its plan, which [Plan.For] gives, or on an error leaves
// it as it was. Of the companion, which may be nil, it reads the names and the key.
func (p *Plan) Apply(template *corev1.PodTemplateSpec, companion *corev1.Secret, around Surroundings) (Result, error) {
	if err := checkLimits(&template.Spec); err != nil {
		return Result{}, err
	}
	p, err := p.For(template)
	if err != nil {
		return Result{}, err
	}
	secret, err := p.newCompanion(companion)
	if err != nil {
		return Result{}, err
	}
	before, err := readRecord(template.Annotations)
	if err != nil {
		return Result{}, err
	}
	e, draft := p.newEditor(SecretName(secret), around.Read), template.DeepCopy()
	e.skipped = SkippedContainers(template.Annotations)
	e.findNames(template, around)
	if before.Version == 0 {
		before = e.recoverRecord(&draft.Spec)
	}
	after, err := e.editPod(&draft.Spec, before)
	if err != nil {
		return Result{}, err
	}
	if err := after.annotate(draft, p.Revision(secret)); err != nil {
		return Result{}, err
	}
	e.reportUnread(after)
	*template = *draft
	result := Result{Secret: secret, Omissions: e.omissions}
	e.storeDefaults(&result, companion)
	return result, nil
}

// SkippedContainers returns the names in a pod's [SkipAnnotation].
func SkippedContainers(annotations map[string]string) sets.Set[string] {
	return sets.New(strings.Fields(strings.ReplaceAll(annotations[SkipAnnotation], ",", " "))...)
}

// An editor fits a plan into one pod. Its copy of the plan has the companion's
// name filled in, and gathers that pod's omissions.
type editor struct {
	Plan
	companion string
	skipped   sets.Set[string]
	pod       podNames
	trustDirs map[string][]string // see [sidecar.Pod]

	read      KeyReader
	sources   map[Source]sourceKeys // what read gave
	unread    []unreadSources
	defaulted bool // some container takes the defaults

	imported int // keys of sources, counted for each use
	added    int // bytes; see [editor.grow]
}

func (p *Plan) newEditor(companion string, read KeyReader) *editor {
	own := (&corev1.PodSpec{Volumes: p.volumes, InitContainers: p.inits}).DeepCopy()
	e := &editor{Plan: *p, companion: companion, read: read, sources: map[Source]sourceKeys{}, trustDirs: map[string][]string{}}
	e.env, e.volumes, e.inits, e.omissions = cloneVariables(p.env), own.Volumes, own.InitContainers, slices.Clone(p.omissions)
	for _, v := range e.env {
		if v.ValueFrom != nil {
			v.ValueFrom.SecretKeyRef.Name = companion
		}
	}
	for _, v := range e.volumes {
		if v.Secret != nil {
			v.Secret.SecretName = cmp.Or(v.Secret.SecretName, companion)
		}
	}
	return e
}

// includes reports whether a list of containers has name. An empty list has all.
func includes(list []string, name string) bool { return len(list) == 0 || slices.Contains(list, name) }

// selects reports whether a container is to get the proxy and the CAs.
func (e *editor) selects(name string) bool {
	return includes(e.options.Containers, name) && !e.skipped.Has(name)
}

// editPod replaces what before records with what the plan has, and returns the
// new record. After an error the pod is half edited.
func (e *editor) editPod(pod *corev1.PodSpec, before podRecord) (podRecord, error) {
	after := podRecord{Version: recordVersion, Containers: map[string]containerRecord{}}
	for _, v := range e.volumes {
		after.Volumes = append(after.Volumes, v.Name)
	}
	oldVolumes, oldInits := sets.New(before.Volumes...), sets.New(before.InitContainers...)
	ourVolume := func(v corev1.Volume) bool { return oldVolumes.Has(v.Name) }
	volumes := map[string]corev1.VolumeSource{}
	for _, v := range pod.Volumes {
		volumes[v.Name] = v.VolumeSource
		if !ourVolume(v) && slices.Contains(after.Volumes, v.Name) {
			return after, fmt.Errorf("it has a volume %q of its own; rename that", v.Name)
		}
	}
	pod.Volumes = splice(pod.Volumes, e.volumes, ourVolume, func(v corev1.Volume) string { return v.Name })

	ourContainer := func(c corev1.Container) bool { return oldInits.Has(c.Name) }
	reserved := oldVolumes.Clone().Insert(after.Volumes...)
	var names []string
	for _, list := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range list {
			c := &list[i]
			if ourContainer(*c) {
				continue
			}
			names = append(names, c.Name)
			old, record, roots := before.Containers[c.Name], containerRecord{}, e.findOwnRoots(c, volumes)
			var err error
			if record.Mounts, err = e.editMounts(c, roots, old, reserved); err != nil {
				return after, err
			}
			if err := e.editEnv(c, roots, old, &record); err != nil {
				return after, err
			}
			if len(record.Env)+len(record.Mounts)+len(record.EnvFrom) > 0 {
				after.Containers[c.Name] = record
			}
		}
	}
	var err error
	if after.InitContainers, err = e.editInits(pod, ourContainer, names); err != nil {
		return after, err
	}
	return after, e.checkContainerNames(names)
}

// checkContainerNames refuses a choice of a container that is not among names.
func (e *editor) checkContainerNames(names []string) error {
	asked := slices.Clone(e.options.Containers)
	for _, m := range e.mounts {
		asked = append(asked, m.containers...)
	}
	for _, name := range asked {
		if !slices.Contains(names, name) {
			return fmt.Errorf("it has no container %q, only %q", name, names)
		}
	}
	return nil
}

// editMounts gives a container the plan's mounts, and returns their paths by
// volume. The container may have no mount of its own of a reserved volume.
func (e *editor) editMounts(
	c *corev1.Container, roots ownRoots, before containerRecord, reserved sets.Set[string],
) (map[string]string, error) {
	var taken []string
	for _, m := range c.VolumeMounts {
		if before.hasMount(m) {
			continue
		}
		if reserved.Has(m.Name) {
			return nil, fmt.Errorf("container %q has its own mount of the injected volume %q; remove that", c.Name, m.Name)
		}
		taken = append(taken, m.MountPath)
	}
	for _, d := range c.VolumeDevices {
		taken = append(taken, d.DevicePath)
	}

	record := map[string]string{}
	var wanted []corev1.VolumeMount
	for _, m := range e.mounts {
		// A container that opts out of the proxy still needs its merged config.
		if !includes(m.containers, c.Name) || m.volume == caVolume && e.skipped.Has(c.Name) {
			continue
		}
		for _, other := range taken {
			// No mount point can be made inside a read-only volume.
			if strings.HasPrefix(path.Join("/", other)+"/", m.path+"/") {
				return nil, fmt.Errorf("container %q has a mount at %s, and the volume %q needs %s; move one, or leave the container out",
					c.Name, other, m.volume, m.path)
			}
		}
		taken = append(taken, m.path)
		record[m.volume] = m.path
		mount := corev1.VolumeMount{Name: m.volume, MountPath: m.path, ReadOnly: true}
		if m.volume == caVolume {
			mount.SubPath = roots.dir
		}
		wanted = append(wanted, mount)
	}
	c.VolumeMounts = splice(c.VolumeMounts, wanted, before.hasMount, func(m corev1.VolumeMount) string { return m.Name })
	return record, nil
}

// splice replaces our items in a list with those wanted. While the
// names stay the same, so do the places: a new order would restart the pods.
// Otherwise ours go first, where the user's variables can refer to them and
// the merge runs before the user's init containers.
func splice[T any](list, wanted []T, ours func(T) bool, name func(T) string) []T {
	var places []int
	theirs := make([]T, 0, len(list))
	for i, item := range list {
		if ours(item) {
			places = append(places, i)
		} else {
			theirs = append(theirs, item)
		}
	}
	if len(places) != len(wanted) {
		return slices.Concat(wanted, theirs)
	}
	for _, item := range wanted {
		i := slices.IndexFunc(places, func(place int) bool { return name(list[place]) == name(item) })
		if i < 0 {
			return slices.Concat(wanted, theirs)
		}
		list[places[i]] = item
	}
	return list
}
