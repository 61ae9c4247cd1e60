package settingsfile

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const noAPIServer = "The in-cluster API address is not in the file. " +
	"In a pod it comes from KUBERNETES_SERVICE_HOST, and wayout sends it direct without its being listed."

// podSpec goes by structure, so that custom workloads are read too.
func podSpec(o object) *node {
	for _, path := range [][]string{
		{"spec"}, {"spec", "template", "spec"}, {"spec", "jobTemplate", "spec", "template", "spec"}, {"template", "spec"},
	} {
		if spec := o.at(path...); spec.at("containers") != nil {
			return spec
		}
	}
	return nil
}

// A container is one container of a workload, with its variables once they are read.
type container struct {
	spec     *node
	workload object
	path     []string // its namespace, kind, workload and name
	label    string   // what a person passes to pick it
	env      *environment
}

// answersTo takes NAME, WORKLOAD/NAME and, where even that repeats,
// NAMESPACE/KIND/WORKLOAD/NAME or any tail of it.
func (c *container) answersTo(wanted string) bool {
	return strings.HasSuffix("/"+strings.Join(c.path, "/"), "/"+wanted)
}

// listContainers gives each container the shortest label that no other has.
func (k *kubelet) listContainers(workloads []object) ([]*container, error) {
	var all []*container
	tails := map[string]int{}
	for _, w := range workloads {
		for _, key := range []string{"containers", "initContainers", "ephemeralContainers"} {
			specs := k.mappings(podSpec(w), key)
			if len(all)+len(specs) > maxContainers {
				return nil, fmt.Errorf("the file has more than %d containers; save one workload", maxContainers)
			}
			for _, spec := range specs {
				path := []string{printable(w.namespace), printable(w.kind), printable(w.name), printable(spec.at("name").String())}
				all = append(all, &container{spec: spec, workload: w, path: path})
				for i := range path {
					tails[strings.Join(path[i:], "/")]++
				}
			}
		}
	}
	if len(all) == 0 {
		k.fail(errors.New("the manifest has no containers"))
	}
	for _, c := range all {
		for i := len(c.path) - 1; i >= 0 && tails[c.label] != 1; i-- {
			c.label = strings.Join(c.path[i:], "/")
		}
	}
	return all, k.err
}

const maxContainers = 10000

// labels lists containers for a message.
func labels(containers []*container) string {
	const most = 20
	var names []string
	for _, c := range containers[:min(most, len(containers))] {
		names = append(names, c.label)
	}
	if len(containers) > most {
		names = append(names, fmt.Sprintf("and %d more", len(containers)-most))
	}
	return strings.Join(names, ", ")
}

// readWorkloads gives the settings of the wanted container or, if none is
// named, those on which all containers with any settings agree.
func readWorkloads(workloads, objects []object, wanted string) (*environment, error) {
	k := newKubelet(objects)
	all, err := k.listContainers(workloads)
	if err != nil {
		return nil, err
	}
	candidates := slices.DeleteFunc(slices.Clone(all), func(c *container) bool { return wanted != "" && !c.answersTo(wanted) })
	if len(candidates) == 0 {
		return nil, fmt.Errorf("no container has that name; the file has %s", labels(all))
	}
	var with, without []*container
	for _, c := range candidates {
		c.env = k.environment(c)
		if k.err != nil {
			return nil, k.err
		}
		if c.env.has(isProxy) {
			with = append(with, c)
		} else {
			without = append(without, c)
		}
	}
	env := candidates[0].env
	if len(with) > 0 {
		env = with[0].env
		first := proxyVariables(env)
		differs := func(c *container) bool { return !maps.Equal(first, proxyVariables(c.env)) }
		if wanted != "" && len(without) > 0 {
			with = candidates
		}
		if slices.ContainsFunc(with, differs) {
			return nil, fmt.Errorf("the containers have different proxy settings; with --container, name one of %s", labels(with))
		}
		if len(candidates) > 1 {
			env.note("The settings are those of " + labels(with) + ".")
		}
		if len(without) > 0 {
			env.note("The file shows no proxy settings for " + labels(without) + ".")
		}
		candidates = with
	}
	for _, c := range candidates[1:] {
		env.blindSpots = append(env.blindSpots, c.env.blindSpots[:min(len(c.env.blindSpots), max(0, maxNotes-len(env.blindSpots)))]...)
	}
	if !env.has(isURL) {
		findStraySettings(env, candidates, wanted != "")
	}
	if !env.has(func(name string) bool { return name == "KUBERNETES_SERVICE_HOST" }) {
		env.note(noAPIServer)
	}
	return env, nil
}

// proxyVariables gives the settings in a form to compare, with each gap's
// source: two containers that read different Secrets do not agree.
func proxyVariables(env *environment) map[string]value {
	settings := map[string]value{}
	for name, v := range env.variables {
		if isProxy(name) && v.value != "" {
			settings[name] = v.value
		}
	}
	return settings
}

// findStraySettings looks for signs of a proxy that no env entry accounts for,
// such as an env that is indented wrongly.
func findStraySettings(env *environment, containers []*container, named bool) {
	declared := map[string]bool{}
	for _, c := range containers {
		for name := range c.env.variables {
			declared[name] = true
		}
	}
	searched := map[*node]bool{}
	for _, c := range containers {
		scope := c.spec
		if !named {
			scope = c.workload.node
		}
		if searched[scope] {
			continue
		}
		searched[scope] = true
		if n := c.workload.at("metadata", "annotations", "config.openshift.io/inject-proxy"); n != nil {
			env.blindSpot(n.Line, "asks OpenShift to inject the cluster's proxy")
		}
		if line := scope.find(func(text string) bool { return !declared[text] && isURL(strings.TrimSpace(text)) }); line != 0 {
			env.blindSpot(line, "names a proxy variable that is not an entry of a container's env")
		}
	}
}
