package settingsfile

import (
	"fmt"
	"strings"
)

var openShiftFields = []struct{ key, variable string }{
	{"httpProxy", "HTTP_PROXY"}, {"httpsProxy", "HTTPS_PROXY"}, {"noProxy", "NO_PROXY"},
}

// readOpenShift prefers status, where the cluster has added its own networks
// to noProxy, and which is what operators are given.
func readOpenShift(o object) (*environment, error) {
	if version := o.at("apiVersion").String(); version != "" && !strings.HasPrefix(version, "config.openshift.io/") {
		return nil, fmt.Errorf("the Proxy at line %d is not in the group config.openshift.io", o.line)
	}
	if o.at("spec") == nil && o.at("status") == nil {
		return nil, fmt.Errorf("the Proxy at line %d has neither spec nor status; it may be cut off", o.line)
	}
	spec, err := readProxyFields(o, "spec")
	if err != nil {
		return nil, err
	}
	env, err := readProxyFields(o, "status")
	if err != nil {
		return nil, err
	}
	switch {
	case env.has(isProxy):
		for _, field := range openShiftFields[:2] {
			if o.at("spec") != nil && o.at("spec", field.key).String() != o.at("status", field.key).String() {
				env.note(fmt.Sprintf("spec.%s differs from status.%[1]s. Status is used, since the cluster has not taken up the change.", field.key))
			}
		}
	case spec.has(isProxy):
		env = spec
		env.note("The Proxy has no status, so spec is used. The cluster adds its own networks and domains to noProxy, and those are missing here.")
	}
	if env.has(isURL) {
		env.note(noAPIServer)
	} else if line := o.find(isProxyURLField); line != 0 && len(spec.variables)+len(env.variables) == 0 {
		env.blindSpot(line, "has a proxy field that is misspelt, or not directly under spec or status")
	}
	return env, nil
}

func isProxyURLField(key string) bool {
	key = strings.ToLower(strings.ReplaceAll(strings.ReplaceAll(key, "_", ""), "-", ""))
	return key == "httpproxy" || key == "httpsproxy"
}

func readProxyFields(o object, section string) (*environment, error) {
	if err := o.at(section).expect(mapping, section); err != nil {
		return nil, err
	}
	env := newEnvironment(formatOpenShift)
	for _, field := range openShiftFields {
		n := o.at(section, field.key)
		if err := n.expect(scalar, section+"."+field.key); err != nil {
			return nil, err
		}
		if n != nil {
			env.set(field.variable, literal(n.text), n.line)
		}
	}
	return env, nil
}
