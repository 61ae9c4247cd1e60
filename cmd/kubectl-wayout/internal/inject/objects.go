package inject

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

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
	serviceKind   = schema.GroupKind{Kind: "Service"}
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
	listKind      = schema.GroupKind{Kind: "List"}
)

// An inventory lists the objects of a stream that matter to injection.
type inventory struct {
	options   Options
	workloads []*workload
	sources   map[objectName]*object // the ConfigMaps and Secrets; the last to be applied wins
	services  []engine.Service
	noRelay   map[string]bool // for each Namespace in the stream
	passed    []Passed
	isPassed  map[Passed]bool
}

func newInventory(options Options) *inventory {
	return &inventory{options: options, sources: map[objectName]*object{}, noRelay: map[string]bool{}, isPassed: map[Passed]bool{}}
}

// pass notes an object that is not injected.
func (in *inventory) pass(name, why string) {
	if p := (Passed{name, why}); !in.isPassed[p] {
		in.passed, in.isPassed[p] = append(in.passed, p), true
	}
}

// An object is a document, or an item of a list.
type object struct {
	unstructured.Unstructured
	kind        string // an item of a typed list need not state it
	namespace   string // where it will be applied, or "" if that is not known
	annotations annotations
	document    *document
	path        string // a JSON pointer into the document
	line        int

	filled    []string // see [filledKeys]; nil until a pod asks
	isWritten bool     // it is a Secret that this run has brought up to date
}

type objectName struct{ kind, namespace, name string }

func (o *object) id() objectName { return objectName{o.kind, o.namespace, o.GetName()} }

// patch adds a change to the object's document.
func (o *object) patch(op, path string, value any) {
	o.document.patch = append(o.document.patch, podinject.Operation{Op: op, Path: o.path + path, Value: value})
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

// texts returns the scalars of a mapping as text. Unlike GetAnnotations, it does not
// drop them all for one that is null, or a number that lacks its quotes.
func (o *object) texts(path ...string) map[string]string {
	field, _, _ := unstructured.NestedFieldNoCopy(o.Object, path...)
	values, _ := field.(map[string]any)
	texts := make(map[string]string, len(values))
	for key, value := range values {
		switch value.(type) {
		case nil:
			texts[key] = ""
		case string, bool, int64, float64:
			texts[key] = fmt.Sprint(value)
		}
	}
	return texts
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
	secrets      []string       // those that the template refers to, in order
	pod          *podinject.Pod // the template before it is injected

	plan      *engine.Plan // in the form that suits the pod; nil if it is left alone
	earlier   []*object    // the Secrets of an earlier run that it refers to
	companion *companion
}

// secretReference matches a volume, a variable or an entry of envFrom that names a Secret.
var secretReference = regexp.MustCompile(`(?:"secretName"|"secret(?:Ref|KeyRef)":\{[^{}]*"name"):"([^"]+)"`)

// secretsIn returns the Secrets that a template refers to, in order. It takes compact JSON.
func secretsIn(template []byte) (secrets []string) {
	for _, match := range secretReference.FindAllSubmatch(template, -1) {
		secrets = append(secrets, string(match[1]))
	}
	slices.Sort(secrets)
	return slices.Compact(secrets)
}

func (w *workload) refersTo(secret string) bool { return slices.Contains(w.secrets, secret) }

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

	fields, err := d.fields(d.source())
	switch {
	case err != nil && (kind == configMapKind || kind == serviceKind || kind == namespaceKind):
		return nil // it is never changed, so it passes through unread
	case err != nil:
		return d.fault(0, err)
	}
	return in.add(&object{Unstructured: unstructured.Unstructured{Object: fields}, document: d}, root, kind)
}

// add adds an object, whose syntax is node, or else the items of a list.
func (in *inventory) add(o *object, node *yaml.Node, kind schema.GroupKind) error {
	o.kind, o.line, o.namespace = kind.Kind, node.Line, cmp.Or(o.GetNamespace(), in.options.Namespace)
	if implied, isList := itemKind(kind); isList {
		return in.addItems(o, resolve(lookup(node, "items")), implied)
	}
	o.annotations = o.texts("metadata", "annotations")
	switch kind {
	case secretKind, configMapKind:
		in.sources[o.id()] = o
		o.document.isOurs = o.path == "" && isOurs(o)
		return nil
	case serviceKind:
		isHeadless := o.texts("spec")["clusterIP"] == corev1.ClusterIPNone
		in.services = append(in.services, engine.Service{Namespace: o.namespace, Name: o.GetName(), Headless: isHeadless})
		return nil
	case namespaceKind:
		in.noRelay[o.GetName()] = o.texts("metadata", "labels")[engine.RelayLabel] == engine.RelayDisabled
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
		in.pass(o.String(), "there is no pod template")
		return nil
	}
	encoded, err := json.Marshal(template)
	if err != nil {
		return o.fault(err)
	}
	pod, err := podinject.Measure(encoded).Read()
	if err != nil {
		return o.fault(err)
	}
	in.workloads = append(in.workloads, &workload{object: o, templatePath: templatePath, secrets: secretsIn(encoded), pod: pod})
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
	// Definitions and policies speak of containers, and run none.
	if kind.Group != "apiextensions.k8s.io" && !strings.HasSuffix(kind.Kind, "Policy") && namesContainer(node) {
		metadata := lookup(node, "metadata")
		in.pass(describe(kind.String(), scalarAt(metadata, "namespace"), scalarAt(metadata, "name")),
			"only built-in kinds are changed; the webhook reaches the pods of others")
	}
}

// namesContainer reports whether there is an image, or a list of containers, at any depth.
func namesContainer(n *yaml.Node) bool {
	n = resolve(n)
	for i, child := range n.Content {
		value, key := resolve(child), ""
		if n.Kind == yaml.MappingNode && i%2 == 1 {
			key = n.Content[i-1].Value
		}
		isList := value.Kind == yaml.SequenceNode && len(value.Content) > 0 && resolve(value.Content[0]).Kind == yaml.MappingNode
		if key == "image" && value.Value != "" || key == "containers" && isList || key != "metadata" && namesContainer(value) {
			return true
		}
	}
	return false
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
	return isWorkload || slices.Contains([]schema.GroupKind{secretKind, configMapKind, serviceKind, namespaceKind}, kind)
}
