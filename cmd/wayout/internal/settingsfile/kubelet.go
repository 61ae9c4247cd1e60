package settingsfile

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
)

// A kubelet works out a container's variables from the objects in the file.
type kubelet struct {
	budget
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
			s := source{o.kind, o.name()}
			k.sources[s] = append(k.sources[s], o)
		}
	}
	return k
}

func (k *kubelet) environment(c *container) (*environment, error) {
	env := newEnvironment(formatPod)
	imports, err := c.spec.mappings("envFrom")
	if err != nil {
		return nil, err
	}
	complete := true
	for _, entry := range imports {
		found, err := k.importAll(env, entry, c.workload.namespace())
		if err != nil {
			return nil, err
		}
		complete = complete && found
	}
	entries, err := c.spec.mappings("env")
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if err := k.setOne(env, entry, c.workload.namespace(), complete); err != nil {
			return nil, err
		}
	}
	for _, key := range []string{"command", "args"} {
		if line := c.spec.at(key).find(proxyAssignment.MatchString); line != 0 {
			env.blindSpot(line, "sets a proxy variable in the container's command")
		}
	}
	return env, nil
}

// importAll applies an entry of envFrom, and reports whether it could.
func (k *kubelet) importAll(env *environment, entry *node, namespace string) (bool, error) {
	s := source{"ConfigMap", entry.at("configMapRef", "name").String()}
	if ref := entry.at("secretRef"); ref != nil {
		s = source{"Secret", ref.at("name").String()}
	}
	data, err := k.data(s, namespace, entry.line)
	if err != nil {
		return false, err
	}
	prefix := entry.at("prefix").String()
	if data == nil && mayStartProxyName(prefix) {
		env.blindSpot(entry.line, fmt.Sprintf("takes variables from %s, which is not in the file", s))
	}
	for key, v := range data {
		if err := cmp.Or(k.spend(literal(prefix+key)), k.spend(v.value)); err != nil {
			return false, fmt.Errorf("line %d: %w", entry.line, err)
		}
		env.variables[prefix+key] = v
	}
	return data != nil, nil
}

func mayStartProxyName(prefix string) bool {
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"} {
		if strings.HasPrefix(name, strings.TrimPrefix(strings.ToUpper(prefix), "JUJU_CHARM_")) {
			return true
		}
	}
	return false
}

// data returns nil if the source is not in the file. An object with no
// namespace goes wherever the file is applied, so it matches any.
func (k *kubelet) data(s source, namespace string, line int) (map[string]variable, error) {
	var found *node
	for _, o := range k.sources[s] {
		if err := k.spend(nil); err != nil {
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
		if namespace != "" && o.namespace() != "" && o.namespace() != namespace {
			continue
		}
		if found != nil {
			return nil, fmt.Errorf("%s is at line %d and again at line %d; keep one", s, found.line, o.line)
		}
		found = o.node
	}
	if data, done := k.decoded[found]; done || found == nil {
		return data, nil
	}
	data := map[string]variable{}
	for _, section := range []string{"data", "stringData"} {
		if err := found.at(section).expect(mapping, section); err != nil {
			return nil, err
		}
		for key, n := range cmp.Or(found.at(section), &node{}).fields {
			n = cmp.Or(n, &node{line: found.line, shape: scalar})
			v := literal(n.text)
			if n.shape != scalar {
				v = unknown("", fmt.Sprintf("a value in %s that is not text", s))
			} else if s.kind == "Secret" && section == "data" {
				decoded, err := base64.StdEncoding.DecodeString(n.text)
				if v = literal(string(decoded)); err != nil {
					v = unknown("", fmt.Sprintf("a value in %s that is not base64", s))
				}
			}
			data[key] = variable{v, n.line}
		}
	}
	k.decoded[found] = data
	return data, nil
}

// setOne applies an entry of env. complete says that every envFrom was read.
func (k *kubelet) setOne(env *environment, entry *node, namespace string, complete bool) error {
	name, text, from := entry.at("name").String(), entry.at("value"), entry.at("valueFrom")
	if name == "" {
		return fmt.Errorf("line %d: an entry of env has no name", entry.line)
	}
	if proxyAssignment.MatchString(name) || isProxy(name) && text == nil && from == nil && len(entry.fields) > 1 && !entry.has("value") {
		return fmt.Errorf("line %d: an entry of env needs the keys name and value", entry.line)
	}
	if err := text.expect(scalar, "value"); err != nil {
		return err
	}
	if text.String() != "" || from == nil {
		v, err := k.expand(env, name, text.String(), complete)
		if err != nil {
			return fmt.Errorf("line %d: %w", entry.line, err)
		}
		env.set(name, v, entry.line)
		return nil
	}
	kind, ref := "ConfigMap", from.at("configMapKeyRef")
	if ref == nil {
		kind, ref = "Secret", from.at("secretKeyRef")
	}
	written := "$(" + name + ")"
	if ref == nil {
		env.set(name, unknown(written, "a field of the running pod"), entry.line)
		return nil
	}
	s, key := source{kind, ref.at("name").String()}, ref.at("key").String()
	data, err := k.data(s, namespace, entry.line)
	if err != nil {
		return err
	}
	if v, ok := data[key]; ok {
		env.variables[name] = v
		if err := k.spend(v.value); err != nil {
			return fmt.Errorf("line %d: %w", entry.line, err)
		}
	} else if data == nil || ref.at("optional").String() != "true" {
		env.set(name, unknown(written, fmt.Sprintf("the key %s of %s, which is not in the file", printable(key), s)), entry.line)
	}
	return nil
}

var (
	podReference    = regexp.MustCompile(`\$\$|\$\([^)]*\)`)
	serviceVariable = regexp.MustCompile(`_SERVICE_(?:HOST|PORT)|_PORT(?:_\d+_|$)`)
)

// expand replaces $(NAME) by an earlier variable and $$ by $, and leaves a
// reference to nothing as it is.
func (k *kubelet) expand(env *environment, name, text string, complete bool) (value, error) {
	if isProxy(name) && strings.Contains(text, "$$") {
		env.note(name + " has $$, which the kubelet turns into one $.")
	}
	// No reference can close in the tail, where each search would run to the end.
	end := strings.LastIndex(text, ")") + 1
	text, tail := text[:end], strings.ReplaceAll(text[end:], "$$", "$")
	var v value
	for {
		at := podReference.FindStringIndex(text)
		if at == nil {
			return append(v, part{text: text + tail}), k.spend(literal(text + tail))
		}
		written := text[at[0]:at[1]]
		referent := strings.TrimSuffix(written[2:], ")")
		earlier, defined := env.variables[referent]
		next := literal(written)
		switch {
		case written == "$$":
			next = literal("$")
		case defined:
			next = earlier.value
		case serviceVariable.MatchString(referent):
			next = unknown(written, "a Service's variable, which the kubelet sets")
		case !complete:
			next = unknown(written, "a ConfigMap or Secret that is not in the file")
		case isProxy(name):
			env.note(name + " has a $(NAME) that no earlier entry sets, which the kubelet leaves as written.")
		}
		v = append(v, part{text: text[:at[0]]})
		if err := cmp.Or(k.spend(v[len(v)-1:]), k.spend(next)); err != nil {
			return nil, err
		}
		v, text = append(v, next...), text[at[1]:]
	}
}
