package settingsfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/lazyregexp"
)

// An object is a document, or an item of a list.
type object struct {
	*node
	kind, name, namespace string
}

var objectName = lazyregexp.New(`^[A-Za-z0-9][\w.-]*$`)

// printable guards messages against a value that has slipped into a name's place.
func printable(name string) string {
	if len(name) <= 253 && objectName.MatchString(name) { // as a bounded repeat, the limit would slow every start
		return name
	}
	return "(unnamed)"
}

// flatten appends the documents to objects, with each list replaced by its items.
func flatten(objects []object, documents []*node, defaultKind string) []object {
	for _, n := range documents {
		kind := cmp.Or(n.at("kind").String(), defaultKind)
		switch items := n.at("items"); {
		case n.Kind == sequence:
			objects = flatten(objects, n.items(), "")
		case items != nil && (kind == "" || strings.HasSuffix(kind, "List")):
			// The API server leaves the kind out of a PodList's items.
			objects = flatten(objects, items.items(), strings.TrimSuffix(kind, "List"))
		default:
			objects = append(objects, object{n, kind, n.at("metadata", "name").String(), n.at("metadata", "namespace").String()})
		}
	}
	return objects
}

// readDocuments reads YAML or JSON that holds one source of settings: either
// an OpenShift Proxy or a Juju model, or any number of workloads, or else
// objects in the keyFormats.
func readDocuments(in input) (*environment, error) {
	documents, err := parseDocuments(in)
	if err != nil {
		return nil, err
	}
	objects := flatten(nil, documents, "")
	versioned := slices.ContainsFunc(objects, func(o object) bool { return o.has("apiVersion") })
	if !versioned && valuesFile.MatchString(in.fileName()) {
		return nil, errHelmValues
	}
	var sources, workloads []object
	for _, o := range objects {
		if podSpec(o) != nil {
			workloads = append(workloads, o)
		} else if o.kind == "Proxy" || slices.ContainsFunc(jujuKeys, o.has) && !isDockerDaemon(o, in) {
			sources = append(sources, o)
		}
	}
	switch {
	case len(workloads) > 0 && (in.container != "" || len(sources) == 0):
		return readWorkloads(workloads, objects, in.container)
	case len(sources) == 1 && len(workloads) == 0:
		if sources[0].kind == "Proxy" {
			return readOpenShift(sources[0])
		}
		return readJujuModel(sources[0])
	case len(sources) > 0:
		sources = append(sources, workloads...)
		return nil, fmt.Errorf("the objects at lines %d and %d are both sources of proxy settings; keep one",
			sources[0].Line, sources[1].Line)
	}
	if env := readKeys(objects, in); env != nil {
		return env, env.err
	}
	switch {
	case len(objects) == 0:
		return nil, fmt.Errorf("the file holds no objects; expected %s", knownFormats)
	case objects[0].kind != "":
		return nil, fmt.Errorf("the %s at line %d is no OpenShift Proxy and has no pod template with containers",
			printable(objects[0].kind), objects[0].Line)
	}
	return nil, fmt.Errorf("the YAML or JSON at line %d has no kind; expected %s; if it is Helm values, %s",
		objects[0].Line, knownFormats, renderFirst)
}
