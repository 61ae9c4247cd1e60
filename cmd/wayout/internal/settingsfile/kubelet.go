package settingsfile

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/wayout/wayout/internal/lazyregexp"
)

// A kubelet works out a container's variables from the objects in the file.
type kubelet struct {
	progress
	sources map[source][]object
	decoded map[*node]map[string]variable
}

// A source is a ConfigMap or a Secret.
type source struct{ kind, name string }

func (s source) String() string { return "the " + s.kind + " " + printable(s.name) }

func newKubelet(objects []object) *kubelet {
	k := &kubelet{sources: map[source][]object{}, decoded: map[*node]map[string]variable{}}
	for _, o := range objects {
		if o.kind == "ConfigMap" || o.kind == "Secret" {
			s := source{o.kind, o.name}
			k.sources[s] = append(k.sources[s], o)
		}
	}
	return k
}

// environment applies envFrom and then env, as the kubelet does.
func (k *kubelet) environment(c *container) *environment {
	env := newEnvironment(formatPod)
	complete := true
	for _, entry := range k.mappings(c.spec, "envFrom") {
		found := k.importAll(env, entry, c.workload.namespace)
		complete = complete && found
	}
	for _, entry := range k.mappings(c.spec, "env") {
		k.setOne(env, entry, c.workload.namespace, complete)
	}
	for _, key := range []string{"command", "args"} {
		if line := c.spec.at(key).find(proxyAssignment.MatchString); line != 0 {
			env.blindSpot(line, "sets a proxy variable in the container's command")
		}
	}
	return env
}

// mappings returns the items of the list under key, which must be mappings.
func (k *kubelet) mappings(n *node, key string) []*node {
	k.fail(n.at(key).expect(sequence, key))
	items := n.at(key).items()
	for _, item := range items {
		k.fail(item.expect(mapping, "an item of "+key))
	}
	return items
}

// importAll applies an entry of envFrom, and reports whether it could.
func (k *kubelet) importAll(env *environment, entry *node, namespace string) bool {
	s := source{"ConfigMap", entry.at("configMapRef", "name").String()}
	if ref := entry.at("secretRef"); ref != nil {
		s = source{"Secret", ref.at("name").String()}
	}
	data := k.data(s, namespace, entry.Line)
	prefix := entry.at("prefix").String()
	if data == nil && mayStartProxyName(prefix) {
		env.blindSpot(entry.Line, fmt.Sprintf("takes variables from %s, which is not in the file", s))
	}
	for key, v := range data {
		if !k.spend(len(prefix)+len(key)+len(v.value), entry.Line) {
			break
		}
		env.variables[prefix+key] = v
	}
	return data != nil
}

// data returns nil if the source is not in the file. An object with no
// namespace goes wherever the file is applied, so it matches any.
func (k *kubelet) data(s source, namespace string, line int) map[string]variable {
	var found *node
	for _, o := range k.sources[s] {
		if !k.spend(0, line) {
			return nil
		}
		if namespace != "" && o.namespace != "" && o.namespace != namespace {
			continue
		}
		if found != nil {
			k.fail(fmt.Errorf("%s is at line %d and again at line %d; keep one", s, found.Line, o.Line))
		}
		found = o.node
	}
	if data, done := k.decoded[found]; done || found == nil {
		return data
	}
	data := map[string]variable{}
	for _, section := range []string{"data", "stringData"} {
		k.fail(found.at(section).expect(mapping, section))
		for key, n := range found.at(section).fields() {
			n = cmp.Or(n, &node{Line: found.Line, Kind: scalar})
			v := literal(n.Value)
			if n.Kind != scalar {
				v = unknown("", fmt.Sprintf("a value in %s that is not text", s))
			} else if s.kind == "Secret" && section == "data" {
				decoded, err := base64.StdEncoding.DecodeString(n.Value)
				v = literal(string(decoded))
				if err != nil {
					v = unknown("", fmt.Sprintf("a value in %s that is not base64", s))
				}
			}
			data[key] = variable{v, n.Line}
		}
	}
	k.decoded[found] = data
	return data
}

// setOne applies an entry of env. complete says that every envFrom was read.
func (k *kubelet) setOne(env *environment, entry *node, namespace string, complete bool) {
	name, text, from := entry.at("name").String(), entry.at("value"), entry.at("valueFrom")
	if name == "" {
		k.fail(fmt.Errorf("line %d: an entry of env has no name", entry.Line))
	}
	if proxyAssignment.MatchString(name) || isProxy(name) && text == nil && from == nil && len(entry.Content) > 2 && !entry.has("value") {
		k.fail(fmt.Errorf("line %d: an entry of env needs the keys name and value", entry.Line))
	}
	k.fail(text.expect(scalar, "value"))
	if text.String() != "" || from == nil {
		k.setExpanded(env, name, text.String(), entry.Line, complete)
		return
	}
	kind, ref := "ConfigMap", from.at("configMapKeyRef")
	if ref == nil {
		kind, ref = "Secret", from.at("secretKeyRef")
	}
	written := "$(" + name + ")"
	if ref == nil {
		env.set(name, unknown(written, "a field of the running pod"), entry.Line)
		return
	}
	s, key := source{kind, ref.at("name").String()}, ref.at("key").String()
	data := k.data(s, namespace, entry.Line)
	if v, ok := data[key]; ok {
		env.variables[name] = v
		k.spend(len(v.value), entry.Line)
	} else if data == nil || ref.at("optional").String() != "true" {
		env.set(name, unknown(written, fmt.Sprintf("the key %s of %s, which is not in the file", printable(key), s)), entry.Line)
	}
}

var (
	podReference    = lazyregexp.New(`\$\$|\$\([^)]*\)`)
	serviceVariable = lazyregexp.New(`_SERVICE_(?:HOST|PORT)|_PORT(?:_\d+_|$)`)
)

// setExpanded sets a variable to text, in which $(NAME) is an earlier variable
// and $$ is $. A reference to nothing stays as it is.
func (k *kubelet) setExpanded(env *environment, name, text string, line int, complete bool) {
	if isProxy(name) && strings.Contains(text, "$$") {
		env.note(name + " has $$, which the kubelet turns into one $.")
	}
	k.spend(len(text), line)
	text = string(literal(text))
	// No reference can close in the tail, where each search would run to the end.
	end := strings.LastIndex(text, ")") + 1
	expanded := podReference.ReplaceAllStringFunc(text[:end], func(written string) string {
		referent := strings.TrimSuffix(written[2:], ")")
		earlier, defined := env.variables[referent]
		switch {
		case !k.spend(len(earlier.value), line):
		case written == "$$":
			return "$"
		case defined:
			return string(earlier.value)
		case serviceVariable.MatchString(referent):
			return string(unknown(written, "a Service's variable, which the kubelet sets"))
		case !complete:
			return string(unknown(written, "a ConfigMap or Secret that is not in the file"))
		case isProxy(name):
			env.note(name + " has a $(NAME) that no earlier entry sets, which the kubelet leaves as written.")
		}
		return written
	})
	env.set(name, value(expanded+strings.ReplaceAll(text[end:], "$$", "$")), line)
}
