package settingsfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/wayout/wayout/internal/lazyregexp"
)

var (
	jujuKeys = []string{"juju-http-proxy", "juju-https-proxy", "juju-no-proxy", "http-proxy", "https-proxy", "no-proxy"}

	jujuHeader = lazyregexp.New(`^Attribute\s+(From|Default)\s+\w+\s*$`)
	jujuRow    = lazyregexp.New(`^([a-z][\w.-]*)\s+(?:default|controller|region|model|unset)(?:\s+|$)`)
)

// isJujuTable takes a row for the header, which grep removes.
func isJujuTable(in input) bool {
	return jujuHeader.MatchString(in.first) || jujuRow.MatchString(in.first)
}

// readJujuTable reads the default output. Juju prints each value as YAML, so a
// value may be quoted, folded or a block, and go on in indented lines.
func readJujuTable(in input) (*environment, error) {
	lines := in.lines
	model := &node{Kind: mapping}
	for i := 0; i < len(lines); i++ {
		number, row := i+1, jujuRow.FindStringSubmatch(lines[i])
		if header := jujuHeader.FindStringSubmatch(lines[i]); header != nil && header[1] == "Default" {
			return nil, fmt.Errorf("line %d is the header of juju model-defaults; save juju model-config", number)
		}
		if row == nil || !slices.Contains(jujuKeys, row[1]) {
			if words := strings.Fields(lines[i]); len(words) > 0 && slices.Contains(jujuKeys, words[0]) {
				return nil, fmt.Errorf("line %d has %s, but not in the columns Attribute, From and Value", number, words[0])
			}
			continue
		}
		cell := []string{lines[i][len(row[0]):]}
		for ; i+1 < len(lines) && !jujuRow.MatchString(lines[i+1]); i++ {
			next := lines[i+1]
			switch indented := strings.HasPrefix(next, " "); {
			case indented && jujuRow.MatchString(strings.TrimSpace(next)), !indented && !isComment(next):
				return nil, fmt.Errorf("line %d is not a row of the table, and may be the rest of %s; "+
					"save juju model-config --format=yaml", i+2, row[1])
			case indented || next == "":
				cell = append(cell, next)
			}
		}
		documents, err := parseYAML("value: " + strings.Join(cell, "\n") + "\n")
		if err != nil || len(documents) != 1 {
			return nil, fmt.Errorf("line %d: the value of %s is not quoted as Juju prints it", number, row[1])
		}
		n := cmp.Or(documents[0].at("value"), &node{Kind: scalar})
		n.Line = number
		if err := n.expect(scalar, row[1]); err != nil {
			return nil, err
		}
		if model.at(row[1]) != nil {
			return nil, fmt.Errorf("line %d repeats %s; save one model's settings", number, row[1])
		}
		model.Content = append(model.Content, &yaml.Node{Kind: scalar, Value: row[1]}, (*yaml.Node)(n))
	}
	return readJujuModel(object{node: model})
}

// readJujuModel gives the variables of a charm's hook.
func readJujuModel(model object) (*environment, error) {
	env, legacy := newEnvironment(formatJuju), newEnvironment(formatJuju)
	var absent []string
	for _, key := range jujuKeys {
		n, err := jujuValue(model.node, key)
		if err != nil {
			return nil, err
		}
		if !model.has(key) {
			absent = append(absent, key)
		}
		name := strings.ToUpper(strings.ReplaceAll(key, "-", "_"))
		if rest, ok := strings.CutPrefix(name, "JUJU_"); ok {
			env.set("JUJU_CHARM_"+rest, literal(n.Value), n.Line)
		} else if n.Value != "" {
			legacy.set(name, literal(n.Value), n.Line)
		}
	}
	// no-proxy has a default, which Juju passes on only beside a legacy proxy.
	if legacy.has(isURL) {
		for name, v := range legacy.variables {
			env.variables[name], env.variables[strings.ToLower(name)] = v, v
		}
		env.note("With the legacy settings Juju may add its controllers' addresses to no_proxy. They are not in this file.")
	} else if list := legacy.variables["NO_PROXY"].value; list != "" && list != "127.0.0.1,localhost,::1" {
		env.note("no-proxy is not used, since http-proxy and https-proxy are empty. " +
			"The list for juju-http-proxy and juju-https-proxy is juju-no-proxy.")
	}
	if !env.has(isURL) && slices.Contains(absent, "juju-http-proxy") && slices.Contains(absent, "juju-https-proxy") {
		return nil, errors.New("cannot tell whether a proxy is set: juju-http-proxy and juju-https-proxy are missing; " +
			"save the whole output of juju model-config, or if the file is Helm values, " + renderFirst)
	}
	if len(absent) > 0 {
		env.note("Not in the file, and taken as empty: " + strings.Join(absent, ", ") + ".")
	}
	return env, nil
}

// jujuValue takes a bare value, as in a file for --config, or one beside its
// source, whose keys are in lower case in YAML and capitalised in JSON. An
// absent value is an empty node.
func jujuValue(model *node, key string) (*node, error) {
	n := model.at(key)
	if n != nil && n.Kind == mapping {
		if !n.has("value") && !n.has("Value") {
			return nil, fmt.Errorf("line %d: %s has no value; save juju model-config, not model-defaults", n.Line, key)
		}
		n = cmp.Or(n.at("value"), n.at("Value"))
	}
	return cmp.Or(n, &node{}), n.expect(scalar, key)
}
