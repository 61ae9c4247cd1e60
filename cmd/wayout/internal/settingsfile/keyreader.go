package settingsfile

import (
	"encoding/base64"
	"fmt"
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
	seen    map[*node]bool    // the values that are accounted for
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
		if r.row.check != nil {
			r.fail(r.row.check(o))
		}
		before := len(r.seen)
		for _, path := range r.row.paths {
			r.readSection(path)
		}
		r.findStrays(o.node)
		found := len(r.seen) > before
		if found && len(objects) > 1 {
			r.note(fmt.Sprintf("Settings are taken from the %s at line %d.", r.row.name, o.Line))
		}
		if found || r.format == "" {
			r.format = r.row.name
			r.complete()
		}
	}
	if r.format == "" {
		return nil
	}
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

// readSection reads the mapping at one of the row's paths.
func (r *keyReader) readSection(path string) {
	top, rest, nested := strings.Cut(path, ".")
	section := r.object.at(top)
	if r.row.keys != nil {
		section = r.object.atInAnyCase(top)
	}
	if nested {
		section = section.at(rest)
	}
	r.fail(section.expect(mapping, path))
	for key, n := range section.fields() {
		name := variableFor(key)
		known := r.row.keys == nil || slices.ContainsFunc(r.row.keys, func(k string) bool { return strings.EqualFold(k, key) })
		if name == "" || n == nil || !known {
			continue
		}
		r.seen[n] = true
		if path != "data" || !r.object.at("stringData").has(key) { // which replaces it
			r.add(name, r.read(path, n), section)
		}
	}
}

// read gives the value of a key in the section at path.
func (r *keyReader) read(path string, n *node) variable {
	r.fail(n.expect(scalar, "a proxy setting"))
	if r.row.name != formatSecret || path != "data" {
		return variable{literal(n.Value), n.Line}
	}
	decoded, err := base64.StdEncoding.DecodeString(n.Value)
	if err != nil {
		r.fail(fmt.Errorf("line %d: a value in a Secret's data is not base64; plain text goes under stringData", n.Line))
	}
	return variable{literal(string(decoded)), n.Line}
}

// add sets a variable that was found in section. An empty value is a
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
