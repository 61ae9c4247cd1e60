package settingsfile

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A keyReader collects the settings from objects in the keyFormats. Where two
// places give a setting different values, it refuses to choose.
type keyReader struct {
	*environment
	row     keyFormat
	object  object
	origins map[string]origin // by plainName
	seen    map[*node]bool    // the values and lists that are accounted for
}

// An origin is where a setting was first found.
type origin struct {
	variable
	name    string
	section *node
}

// readKeys returns nil if no object is in one of the keyFormats.
func readKeys(objects []object, in input) *environment {
	r := keyReader{environment: newEnvironment(""), origins: map[string]origin{}, seen: map[*node]bool{}}
	for _, o := range objects {
		i := slices.IndexFunc(keyFormats, func(f keyFormat) bool { return f.matches(o, in) })
		if i < 0 {
			continue
		}
		r.row, r.object = keyFormats[i], o
		before := len(r.seen)
		for _, path := range r.row.paths {
			r.readSection(path)
		}
		r.findStrays(o.node)
		found := len(r.seen) > before
		if found && len(objects) > 1 {
			r.note(fmt.Sprintf("Settings are taken from the %s at line %d.", r.row.name, o.Line))
		}
		// Any YAML could be Helm values, so they must show a sign of a proxy.
		if found || r.format == "" && r.row.name != formatHelm {
			r.format = r.row.name
			r.complete()
		}
	}
	if r.format == "" && !in.isHelmValues() {
		return nil
	}
	r.format = cmp.Or(r.format, formatHelm)
	return r.environment
}

// variableFor gives the variable that a key spells in any style, or "".
func variableFor(key string) string {
	if isProxy(key) {
		return key
	}
	scheme, ok := strings.CutSuffix(strings.ToUpper(key), "PROXY")
	if name := strings.TrimRight(scheme, "-_") + "_PROXY"; ok && isProxy(name) {
		return name
	}
	return ""
}

// readSection reads the mapping, env list or lone URL at one of the row's paths.
func (r *keyReader) readSection(path string) {
	section := r.object.at(strings.FieldsFunc(path, func(c rune) bool { return c == '.' })...)
	chartProxy := r.row.name == formatHelm && strings.HasSuffix(path, "proxy")
	switch enabled := section.at("enabled"); {
	case section == nil:
	case r.row.name != formatHelm && section.Kind != mapping:
		r.fail(section.expect(mapping, path))
	case section.Kind == sequence:
		r.readEnvList(section)
	case chartProxy && strings.ContainsAny(section.Value, ":."): // as in Rancher's chart
		r.add("HTTP_PROXY", r.read(path, section), section)
		r.add("HTTPS_PROXY", r.read(path, section), section)
	case chartProxy && enabled != nil && isOff(enabled.Value):
		r.seen[section] = true
		if section.find(func(text string) bool { return strings.Contains(text, "://") }) != 0 {
			r.report(codeDisabled, path+".enabled", enabled.Line,
				"is off, so the chart is taken to use none of the settings beside it", "set it to true")
		}
	default:
		for key, n := range section.fields() {
			name := variableFor(key)
			if chartProxy && (key == "http" || key == "https") && strings.Contains(n.String(), ":") {
				name = variableFor(key + "Proxy")
			}
			known := r.row.keys == nil || slices.ContainsFunc(r.row.keys, func(k string) bool { return strings.EqualFold(k, key) })
			switch {
			case name == "" || n == nil || !known:
			case path == "data" && r.object.at("stringData").has(key): // which replaces it
				r.seen[n] = true
			default:
				r.add(name, r.read(path, n), section)
			}
		}
	}
}

// read gives the value of a key in the section at path.
func (r *keyReader) read(path string, n *node) variable {
	r.seen[n] = true
	text := n.Value
	switch {
	case r.row.name == formatHelm && n.Kind == sequence: // Charts join a list with commas.
		var entries []string
		for _, item := range n.items() {
			r.fail(item.expect(scalar, "an entry"))
			entries = append(entries, item.Value)
		}
		text = strings.Join(entries, ",")
	case n.Kind != scalar:
		r.fail(n.expect(scalar, "a proxy setting"))
	case r.row.name == formatSecret && path == "data":
		decoded, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			r.fail(fmt.Errorf("line %d: a value in a Secret's data is not base64; plain text goes under stringData", n.Line))
		}
		text = string(decoded)
	}
	return variable{literal(text), n.Line}
}

// readEnvList reads a list that a chart copies into a container's env.
func (r *keyReader) readEnvList(list *node) {
	k, env := newKubelet(nil), newEnvironment("")
	for _, entry := range list.items() {
		if name, text, ok := strings.Cut(entry.Value, "="); ok {
			env.set(name, literal(text), entry.Line)
		} else if entry.has("name") {
			k.setOne(env, entry, "", true)
		}
	}
	r.fail(k.err)
	for _, name := range slices.Sorted(maps.Keys(env.variables)) {
		if isProxy(name) {
			r.seen[list] = true
			r.add(name, env.variables[name], list)
		}
	}
	for _, sentence := range env.notes {
		r.note(sentence)
	}
}

// add sets a variable that was found in section. An empty value is a chart's
// placeholder, and the two cases of a name in one section are two variables.
func (r *keyReader) add(name string, v variable, section *node) {
	if v.value == "" {
		return
	}
	first, repeated := r.origins[plainName(name)]
	if !repeated {
		r.origins[plainName(name)] = origin{v, name, section}
	} else if first.value != v.value && (first.section != section || first.name == name) {
		r.fail(fmt.Errorf("lines %d and %d give %s different values; keep the one that is in use",
			min(first.line, v.line), max(first.line, v.line), strings.ToUpper(name)))
	}
	r.variables[name] = v
	if r.row.bothCases {
		r.variables[strings.ToLower(name)] = v
	}
}

// findStrays looks under n for settings that the row's paths and keys miss.
func (r *keyReader) findStrays(n *node) {
	if n == nil || r.seen[n] {
		return
	}
	if r.row.keys == nil && (isProxy(n.Value) || proxyAssignment.MatchString(n.Value) || strings.Contains(n.Value, "Proxy: http")) {
		r.addStray("", n)
	}
	for _, item := range n.items() {
		r.findStrays(item)
	}
	for key, field := range n.fields() {
		if name := variableFor(key); name != "" && field.String() != "" && !r.seen[field] {
			r.addStray(name, field)
		} else {
			r.findStrays(field)
		}
	}
}

// addStray records a setting that is not read, unless it repeats one that is.
func (r *keyReader) addStray(name string, n *node) {
	r.seen[n] = true
	switch {
	case r.origins[plainName(name)].value == literal(n.Value):
	case r.row.keys == nil:
		r.blindSpot(n.Line, "has a proxy setting in a place whose use is not known")
	default:
		r.report(codeKeyUnused, name, n.Line,
			fmt.Sprintf("is not used for these routes: in %s they come from %s alone", r.row.name, r.row.paths[0]),
			fmt.Sprintf("if it should be, put it there as one of %s", strings.Join(r.row.keys, ", ")))
	}
}

// complete adds what the row says of an object, once its keys are read.
func (r *keyReader) complete() {
	if !r.has(isURL) {
		return
	}
	r.note(r.row.note)
	if list := r.variables["NO_PROXY"]; r.row.implied != nil && list.value != "*" {
		r.set("NO_PROXY", value(strings.TrimPrefix(string(list.value+","+r.row.implied(r.object)), ",")), list.line)
	}
}
