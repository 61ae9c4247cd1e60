package settingsfile

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

// An object is a document, or an item of a list.
type object struct {
	*node
	kind string
}

func (o object) name() string { return o.at("metadata", "name").String() }

func (o object) namespace() string { return o.at("metadata", "namespace").String() }

var objectName = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*$`)

// printable guards messages against a value that has slipped into a name's place.
func printable(name string) string {
	if len(name) <= 253 && objectName.MatchString(name) { // as a bounded repeat, the limit would slow every start
		return name
	}
	return "(unnamed)"
}

func flatten(objects []object, documents []*node, defaultKind string) []object {
	for _, n := range documents {
		kind := cmp.Or(n.at("kind").String(), defaultKind)
		switch items := n.at("items"); {
		case n.shape == sequence:
			objects = flatten(objects, n.items, "")
		case items != nil && (kind == "" || strings.HasSuffix(kind, "List")):
			// The API server leaves the kind out of a PodList's items.
			objects = flatten(objects, items.items, strings.TrimSuffix(kind, "List"))
		default:
			objects = append(objects, object{n, kind})
		}
	}
	return objects
}

func readDocuments(documents []*node, container string) (*environment, error) {
	objects := flatten(nil, documents, "")
	var models, proxies, workloads []object
	for _, o := range objects {
		switch {
		case o.kind == "Proxy":
			proxies = append(proxies, o)
		case podSpec(o) != nil:
			workloads = append(workloads, o)
		case isJujuModel(o.node):
			models = append(models, o)
		}
	}
	sources := append(append(models, proxies...), workloads[:min(1, len(workloads))]...)
	switch {
	case len(workloads) > 0 && (container != "" || len(sources) == 1):
		return readWorkloads(workloads, objects, container)
	case len(sources) > 1:
		return nil, fmt.Errorf("the objects at lines %d and %d are both sources of proxy settings; keep one", sources[0].line, sources[1].line)
	case len(proxies) == 1:
		return readOpenShift(proxies[0])
	case len(models) == 1:
		return readJujuModel(models[0].node)
	case len(objects) == 0:
		return nil, fmt.Errorf("the file holds no objects; expected %s", knownFormats)
	case objects[0].kind != "":
		return nil, fmt.Errorf("the %s at line %d is no OpenShift Proxy and has no pod template with containers", printable(objects[0].kind), objects[0].line)
	}
	return nil, fmt.Errorf("the YAML or JSON at line %d has no kind and none of Juju's proxy keys; expected %s", objects[0].line, knownFormats)
}
