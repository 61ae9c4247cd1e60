package podinject

import (
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/internal/inject"
)

// A Patch is a JSON patch, as in RFC 6902. Pass it to json.Marshal.
type Patch []Operation

// An Operation is one step of a [Patch].
type Operation struct {
	Op    string `json:"op"`   // Add, Replace or Remove
	Path  string `json:"path"` // a JSON pointer
	Value any    `json:"value,omitempty"`
}

// These are the operations that a [Patch] uses.
const (
	Add     = "add"
	Replace = "replace"
	Remove  = "remove"
)

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

func (p *Patch) append(op, path string, value any) {
	*p = append(*p, Operation{Op: op, Path: path, Value: value})
}

// maxRemovals is for one list, which the API server's patcher and ours copy for
// each removal. An injection leaves some 20 items in one.
const maxRemovals = 1000

// check refuses a patch that would take long to apply.
func (p Patch) check() error {
	removals := map[string]int{}
	for _, operation := range p {
		if operation.Op != Remove {
			continue
		}
		list := path.Dir(operation.Path)
		removals[list]++
		if removals[list] > maxRemovals {
			return fmt.Errorf("its list %s has more than %d injected items to remove; start from a fresh template", list, maxRemovals)
		}
	}
	return nil
}

// diffAnnotations adds the operations that give a pod the annotations after.
// before is nil if the pod has no metadata.
func (p *Patch) diffAnnotations(before *metadata, after map[string]string) {
	const path = "/metadata/annotations"
	var old map[string]string
	if before != nil {
		old = before.Annotations
	}
	switch {
	case maps.Equal(old, after):
	case before == nil:
		p.append(Add, "/metadata", map[string]map[string]string{"annotations": after})
	case len(old) == 0:
		p.append(Add, path, after)
	case len(after) == 0:
		p.append(Remove, path, nil)
	default:
		for _, key := range slices.Sorted(maps.Keys(old)) {
			if _, kept := after[key]; !kept {
				p.append(Remove, path+"/"+pointerEscaper.Replace(key), nil)
			}
		}
		for _, key := range slices.Sorted(maps.Keys(after)) {
			if old[key] != after[key] {
				p.append(Add, path+"/"+pointerEscaper.Replace(key), after[key])
			}
		}
	}
}

// diffSpec adds the operations for the lists that injection changes.
func (p *Patch) diffSpec(before, after *corev1.PodSpec) {
	name := func(c corev1.Container) string { return c.Name }
	diffList(p, "/spec/initContainers", before.InitContainers, after.InitContainers, name)
	diffList(p, "/spec/containers", before.Containers, after.Containers, name)
	diffList(p, "/spec/volumes", before.Volumes, after.Volumes, func(v corev1.Volume) string { return v.Name })
}

// diffContainer changes a container's lists. The relay is ours, and is replaced whole.
func (p *Patch) diffContainer(path string, before, after corev1.Container) {
	if inject.IsRelay(after) {
		p.append(Replace, path, after)
		return
	}
	diffList(p, path+"/env", before.Env, after.Env, variableName)
	diffList(p, path+"/envFrom", before.EnvFrom, after.EnvFrom, func(f corev1.EnvFromSource) string { return inject.SourceOf(f).Name })
	diffList(p, path+"/volumeMounts", before.VolumeMounts, after.VolumeMounts, func(m corev1.VolumeMount) string { return m.Name })
}

// variableName pairs a variable that has a source with itself when it is set aside, since
// the source may be of a kind that this build could not write again.
func variableName(v corev1.EnvVar) string {
	if v.ValueFrom == nil {
		return v.Name
	}
	return "from " + strings.TrimPrefix(v.Name, inject.AsidePrefix)
}

// diffList adds the operations that turn one list into another, and leaves
// alone the items that both have.
//
// It works from the end, so that no operation moves an item that a later one
// names. That also pairs the pod's own items first, since injected ones go
// before them.
func diffList[T any](p *Patch, path string, before, after []T, name func(T) string) {
	switch {
	case len(before) == 0 && len(after) == 0:
		return
	case len(before) == 0:
		p.append(Add, path, after)
		return
	case len(after) == 0:
		p.append(Remove, path, nil)
		return
	}
	end := len(before) // the items from here on are done
	removeFrom := func(start int) {
		for ; end > start; end-- {
			p.append(Remove, index(path, end-1), nil)
		}
	}
	places := map[string][]int{} // by name, which may repeat in a list
	for i, item := range before {
		places[name(item)] = append(places[name(item)], i)
	}
	for _, item := range slices.Backward(after) {
		namesakes := places[name(item)]
		left, _ := slices.BinarySearch(namesakes, end)
		i := counterpart(before, namesakes[:left], item)
		if i < 0 {
			p.append(Add, index(path, end), item)
			continue
		}
		removeFrom(i + 1)
		p.diffItem(index(path, i), before[i], item)
		end = i
	}
	removeFrom(0)
}

// counterpart returns the last of some places in list that holds item, or else the
// last place, or else -1. It looks only so far back, as any of them gives a right patch.
func counterpart[T any](list []T, places []int, item T) int {
	const reach = 8
	for _, i := range slices.Backward(places[max(len(places)-reach, 0):]) {
		if reflect.DeepEqual(list[i], item) {
			return i
		}
	}
	if len(places) == 0 {
		return -1
	}
	return places[len(places)-1]
}

// diffItem replaces an item that has changed. Of a plain variable it sets only
// the value, since Java's options are joined to a variable of the pod's own.
func (p *Patch) diffItem(path string, before, after any) {
	old, isVariable := before.(corev1.EnvVar)
	updated, _ := after.(corev1.EnvVar)
	container, isContainer := before.(corev1.Container)
	switch {
	case reflect.DeepEqual(before, after):
	case isContainer:
		p.diffContainer(path, container, after.(corev1.Container))
	case isVariable && old.ValueFrom == nil && updated.ValueFrom == nil:
		p.append(Add, path+"/value", updated.Value)
	case isVariable && old.Value == updated.Value && reflect.DeepEqual(old.ValueFrom, updated.ValueFrom):
		p.append(Replace, path+"/name", updated.Name)
	default:
		p.append(Replace, path, after)
	}
}

func index(path string, i int) string { return path + "/" + strconv.Itoa(i) }
