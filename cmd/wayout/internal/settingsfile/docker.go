package settingsfile

import (
	"fmt"
	"slices"
	"strings"
)

// isDockerDaemon trusts the file's name first, since people mix up Docker's two files.
func isDockerDaemon(o object, in input) bool {
	hasKey := func(key string) bool { return o.atInAnyCase("proxies").atInAnyCase(key) != nil }
	return in.fileName() == "daemon.json" || in.fileName() != "config.json" && in.isJSON() && slices.ContainsFunc(daemonKeys, hasKey)
}

func isDockerClient(o object, in input) bool {
	return in.isJSON() && slices.ContainsFunc([]string{"proxies", "auths", "credsStore", "credHelpers"}, o.has)
}

// checkDaemonKeys refuses a proxy key with which dockerd would not start. It
// compares each key at the top, or one level down, with its flags, exactly.
func checkDaemonKeys(o object) error {
	keys := slices.DeleteFunc(o.keys(), func(key *node) bool { return variableFor(key.Value) == "" })
	for _, key := range slices.Concat(keys, o.atInAnyCase("proxies").keys(), o.at("proxy").keys()) {
		if !slices.Contains(daemonKeys, key.Value) {
			return fmt.Errorf("line %d: dockerd does not start with the key %s; under proxies it takes only %s",
				key.Line, printable(key.Value), strings.Join(daemonKeys, ", "))
		}
	}
	return nil
}
