package settingsfile

import (
	"fmt"
	"strings"
)

// A keyFormat is a kind of YAML or JSON that keeps the settings under keys.
type keyFormat struct {
	name    string
	matches func(object, input) bool
	// paths lead to the mappings that hold the settings, with dots between the keys.
	paths []string
	// keys are all that the format's real reader takes, in any letter case. It
	// ignores others, which is a finding. With no keys every spelling counts,
	// and one in another place is a blind spot.
	keys      []string
	bothCases bool               // the program gets each variable in lower case too
	implied   func(object) value // entries that the real reader adds to the list
	check     func(object) error // why the real reader would refuse the file
	note      string
}

var (
	camelKeys  = []string{"httpProxy", "httpsProxy", "noProxy"}
	daemonKeys = []string{"http-proxy", "https-proxy", "no-proxy"}
)

// keyFormats are tried in order on each object, if the file has no other source
// of settings.
var keyFormats = []keyFormat{
	{name: formatConfigMap, matches: ofKind("ConfigMap"), paths: []string{"data"}, note: noAPIServer},
	{name: formatSecret, matches: ofKind("Secret"), paths: []string{"stringData", "data"}, note: noAPIServer},
	{
		name: formatInstallConfig, matches: isInstallConfig, paths: []string{"proxy"}, keys: camelKeys, implied: installerEntries,
		note: "The installer adds the cluster's own names and networks to noProxy. " +
			"Those in the file are included; its defaults and the platform's are not.",
	},
	{
		name: formatDockerDaemon, matches: isDockerDaemon, paths: []string{"proxies"}, keys: daemonKeys, check: checkDaemonKeys,
		note: "These settings are the daemon's, for image pulls. Containers get theirs from the client's config.json.",
	},
	{
		name: formatDockerClient, matches: isDockerClient, paths: []string{"proxies.default"},
		keys: append([]string{"allProxy"}, camelKeys...), bothCases: true,
		note: "Containers and builds get these settings, unless proxies has an entry for their daemon's address. " +
			"Image pulls use the daemon's own.",
	},
}

func ofKind(kind string) func(object, input) bool {
	return func(o object, _ input) bool { return o.kind == kind }
}

func isInstallConfig(o object, _ input) bool {
	return o.kind == "" && o.has("baseDomain") && (o.has("apiVersion") || o.has("metadata"))
}

// installerEntries gives what OpenShift's installer adds to noProxy on every platform.
func installerEntries(o object) value {
	entries := []string{"localhost", "127.0.0.1", ".svc", ".cluster.local"}
	if o.name != "" {
		entries = append(entries, fmt.Sprintf("api-int.%s.%s", o.name, o.at("baseDomain")))
	}
	for _, key := range []string{"machineNetwork", "clusterNetwork", "serviceNetwork"} {
		for _, network := range o.at("networking", key).items() {
			if block := network.String() + network.at("cidr").String(); block != "" {
				entries = append(entries, block)
			}
		}
	}
	return literal(strings.Join(entries, ","))
}
