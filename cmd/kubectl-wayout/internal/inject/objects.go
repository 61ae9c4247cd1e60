package inject

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/podinject"
	engine "github.com/wayout/wayout/internal/inject"
)

// templatePaths says where each built-in kind has its pod template.
var templatePaths = map[schema.GroupKind]string{
	{Kind: "Pod"}:                             "",
	{Kind: "PodTemplate"}:                     "/template",
	{Kind: "ReplicationController"}:           "/spec/template",
	{Group: "apps", Kind: "Deployment"}:       "/spec/template",
	{Group: "apps", Kind: "ReplicaSet"}:       "/spec/template",
	{Group: "apps", Kind: "StatefulSet"}:      "/spec/template",
	{Group: "apps", Kind: "DaemonSet"}:        "/spec/template",
	{Group: "extensions", Kind: "Deployment"}: "/spec/template",
	{Group: "extensions", Kind: "ReplicaSet"}: "/spec/template",
	{Group: "extensions", Kind: "DaemonSet"}:  "/spec/template",
	{Group: "batch", Kind: "Job"}:             "/spec/template",
	{Group: "batch", Kind: "CronJob"}:         "/spec/jobTemplate/spec/template",
}

var (
	configMapKind = schema.GroupKind{Kind: "ConfigMap"}
	secretKind    = schema.GroupKind{Kind: "Secret"}
	listKind      = schema.GroupKind{Kind: "List"}
)

// An inventory lists the objects of a stream that matter to injection.
type inventory struct {
	workloads []*workload
	sources   map[string][]*object // the ConfigMaps and Secrets, by kind
	passed    []string             // see Result.Passed
}

// An object is a document, or an item of a list.
type object struct {
	unstructured.Unstructured
	kind     string // an item of a typed list need not state it
	document *document
	path     string // a JSON pointer into the document
	line     int
}

// name returns the object's name, or the start of the one that it will be given.
func (o *object) name() string {
	return cmp.Or(o.GetName(), strings.TrimRight(o.GetGenerateName(), "-."))
}

// keys returns the keys of a field such as a Secret's data, in order.
func (o *object) keys(field string) []string {
	values, _ := o.Object[field].(map[string]any)
	return slices.Sorted(maps.Keys(values))
}

func (o *object) String() string { return describe(o.kind, o.GetNamespace(), o.name()) }

func describe(kind, namespace, name string) string {
	return strings.TrimSpace(kind + " " + path.Join(namespace, name))
}

func (o *object) fault(err error) error {
	return o.document.fault(o.line, fmt.Errorf("%s: %w", o, err))
}

// A workload is an object with a pod template.
type workload struct {
	*object
	templatePath string
	template     []byte         // JSON
	pod          *podinject.Pod // the template before it is injected
	companion    *companion
}

// refersTo reports whether the template has a Secret's name as a value.
func (w *workload) refersTo(secret string) bool {
	return strings.Contains(string(w.template), `:"`+secret+`"`)
}

// sourceKeys are the keys of a stream's ConfigMaps and Secrets.
type sourceKeys map[sourceName][]string

type sourceName struct{ kind, namespace, name string }

func (in *inventory) sourceKeys(defaultNamespace string) sourceKeys {
	keys := sourceKeys{}
	for kind, objects := range in.sources {
		for _, o := range objects { // the last to be applied wins
			name := sourceName{kind, cmp.Or(o.GetNamespace(), defaultNamespace), o.GetName()}
			keys[name] = append(o.keys("data"), o.keys("stringData")...)
		}
	}
	return keys
}

// reader returns the reader of envFrom in a namespace. A source that is not in
// the stream is unknown even if it is optional, since the cluster may have it.
func (k sourceKeys) reader(namespace string) engine.KeyReader {
	return func(source engine.Source) ([]string, bool) {
		keys, known := k[sourceName{source.Kind, namespace, source.Name}]
		return keys, known
	}
}

// addDocument checks a document's syntax, and adds its objects.
func (in *inventory) addDocument(d *document) error {
	root, err := d.parse()
	if err != nil {
		return d.fault(0, err)
	}
	if root == nil || root.Tag == "!!null" {
		return nil
	}
	if root.Kind != yaml.MappingNode {
		return d.fault(root.Line, errors.New("it is not a Kubernetes object, with an apiVersion and a kind"))
	}
	kind := kindOf(root, schema.GroupKind{})
	if _, isList := itemKind(kind); !isList && !matters(kind) {
		in.noteCustomResource(root, kind)
		return nil
	}

	fields, err := d.fields()
	switch {
	case err != nil && kind == configMapKind:
		return nil // it is never changed, so it passes through unread
	case err != nil:
		return d.fault(0, err)
	}
	return in.add(&object{Unstructured: unstructured.Unstructured{Object: fields}, document: d}, root, kind)
}

// fields returns the document as kubectl reads it.
func (d *document) fields() (map[string]any, error) {
	converted, err := d.toJSON(d.source())
	if err != nil {
		return nil, err
	}
	var fields map[string]any
	if kubejson.Unmarshal(converted, &fields) != nil {
		return nil, errors.New("it has a number that is out of range")
	}
	return fields, nil
}

// add adds an object, whose syntax is node, or else the items of a list.
func (in *inventory) add(o *object, node *yaml.Node, kind schema.GroupKind) error {
	o.kind, o.line = kind.Kind, node.Line
	if implied, isList := itemKind(kind); isList {
		return in.addItems(o, resolve(lookup(node, "items")), implied)
	}
	if kind == secretKind || kind == configMapKind {
		in.sources[kind.Kind] = append(in.sources[kind.Kind], o)
		return nil
	}
	templatePath, isWorkload := templatePaths[kind]
	if !isWorkload {
		in.noteCustomResource(node, kind)
		return nil
	}
	template, _, err := unstructured.NestedFieldNoCopy(o.Object, strings.Split(templatePath, "/")[1:]...)
	if err != nil { // it quotes the value
		return o.fault(errors.New("its spec is not a mapping"))
	}
	if template == nil {
		in.passed = append(in.passed, o.String())
		return nil
	}
	encoded, err := json.Marshal(template)
	if err != nil {
		return o.fault(err)
	}
	pod, err := podinject.Read(encoded)
	if err != nil {
		return o.fault(err)
	}
	in.workloads = append(in.workloads, &workload{object: o, templatePath: templatePath, template: encoded, pod: pod})
	return nil
}

func (in *inventory) addItems(list *object, nodes *yaml.Node, implied schema.GroupKind) error {
	if list.Object["items"] == nil {
		return nil
	}
	items, ok := list.Object["items"].([]any)
	if !ok || nodes == nil || len(nodes.Content) != len(items) {
		return list.fault(errors.New("its items are not a list"))
	}
	for i, item := range items {
		fields, ok := item.(map[string]any)
		if !ok {
			return list.fault(fmt.Errorf("item %d is not a Kubernetes object", i+1))
		}
		o := &object{
			Unstructured: unstructured.Unstructured{Object: fields},
			document:     list.document,
			path:         fmt.Sprintf("%s/items/%d", list.path, i),
		}
		if err := in.add(o, nodes.Content[i], kindOf(nodes.Content[i], implied)); err != nil {
			return err
		}
	}
	return nil
}

// noteCustomResource notes an object of another kind that looks like a workload.
func (in *inventory) noteCustomResource(node *yaml.Node, kind schema.GroupKind) {
	if lookup(node, "spec", "template", "spec", "containers") != nil || lookup(node, "spec", "containers") != nil {
		metadata := lookup(node, "metadata")
		in.passed = append(in.passed, describe(kind.String(), scalarAt(metadata, "namespace"), scalarAt(metadata, "name")))
	}
}

// kindOf returns the kind that an object states, or else the one that its list implies.
func kindOf(node *yaml.Node, implied schema.GroupKind) schema.GroupKind {
	kind := schema.GroupKind{Group: implied.Group, Kind: cmp.Or(scalarAt(node, "kind"), implied.Kind)}
	if version := scalarAt(node, "apiVersion"); version != "" {
		kind.Group = schema.FromAPIVersionAndKind(version, "").Group
	}
	return kind
}

// itemKind reports whether kind is a list that may hold objects that matter,
// and returns the kind that it implies for its items.
func itemKind(kind schema.GroupKind) (schema.GroupKind, bool) {
	name, isList := strings.CutSuffix(kind.Kind, "List")
	item := schema.GroupKind{Group: kind.Group, Kind: name}
	return item, kind == listKind || isList && matters(item)
}

func matters(kind schema.GroupKind) bool {
	_, isWorkload := templatePaths[kind]
	return isWorkload || kind == secretKind || kind == configMapKind
}
