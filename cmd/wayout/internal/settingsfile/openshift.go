package settingsfile

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/wayout/wayout/internal/proxykeys"
)

// readOpenShift prefers status, where the cluster has added its own networks
// to noProxy, and which is what operators are given.
func readOpenShift(o object) (*environment, error) {
	if version := o.at("apiVersion").String(); version != "" && !strings.HasPrefix(version, "config.openshift.io/") {
		return nil, fmt.Errorf("the Proxy at line %d is not in the group config.openshift.io", o.Line)
	}
	if o.at("spec") == nil && o.at("status") == nil {
		return nil, fmt.Errorf("the Proxy at line %d has neither spec nor status; it may be cut off", o.Line)
	}
	spec := readProxyFields(o, "spec")
	env := readProxyFields(o, "status")
	if err := cmp.Or(spec.err, env.err); err != nil {
		return nil, err
	}
	switch {
	case env.has(isProxy):
		for _, field := range proxykeys.Fields[:2] {
			if o.at("spec") != nil && o.at("spec", field.Key).String() != o.at("status", field.Key).String() {
				env.note(fmt.Sprintf("spec.%s differs from status.%[1]s. Status is used, since the cluster has not taken up the change.",
					field.Key))
			}
		}
	case spec.has(isProxy):
		env = spec
		env.note("The Proxy has no status, so spec is used. " +
			"The cluster adds its own networks and domains to noProxy, and those are missing here.")
	}
	if env.has(isURL) {
		env.note(noAPIServer)
	} else if line := o.find(isProxyURLField); line != 0 && len(spec.variables)+len(env.variables) == 0 {
		env.blindSpot(line, "has a proxy field that is misspelt, or not directly under spec or status")
	}
	return env, nil
}

// isProxyURLField accepts httpProxy and httpsProxy, however they are spelt.
func isProxyURLField(key string) bool {
	return isURL(variableFor(key))
}

// readProxyFields reads the settings under spec or status. A field of the
// wrong kind is left in the result's err.
func readProxyFields(o object, section string) *environment {
	env := newEnvironment(formatOpenShift)
	env.fail(o.at(section).expect(mapping, section))
	for _, field := range proxykeys.Fields {
		n := o.at(section, field.Key)
		env.fail(n.expect(scalar, section+"."+field.Key))
		if n != nil {
			env.set(field.Variable, literal(n.Value), n.Line)
		}
	}
	return env
}
