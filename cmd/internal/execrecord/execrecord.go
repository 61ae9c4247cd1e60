// Package execrecord names what wayout exec leaves in its command's environment.
//
// exec's relay and bundles end with its command, so whatever passes settings on must
// not name them. The record tells such a program what exec replaced.
package execrecord

import (
	"cmp"
	"strings"
)

const (
	// Variable is set wherever there is a record, to one of the values below.
	Variable = "WAYOUT_EXEC"

	// Complete says that the record has all of the settings.
	Complete = "complete"

	// NoPassword says that the proxy's password was left out of the record.
	NoPassword = "no-password"

	// AddedJava holds the options that exec added to Java's.
	AddedJava = "WAYOUT_EXEC_JAVA"

	// GivenList holds the no_proxy that exec gave the command.
	GivenList = "WAYOUT_EXEC_LIST"

	// Login is set if the relay has its login from a file, which the record does not hold.
	Login = "WAYOUT_EXEC_LOGIN"

	// Scheme holds the relay's --proxy-auth.
	Scheme = "WAYOUT_EXEC_SCHEME"

	// SavedPrefix starts each [SavedName].
	SavedPrefix = "WAYOUT_EXEC_"
)

// ProxyNames are the variables that may name exec's relay.
var ProxyNames = []string{"http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"}

// SavedName returns the name under which a replaced variable is saved. Its end keeps
// it from programs that take every name that ends in _proxy for a proxy.
func SavedName(name string) string { return SavedPrefix + name + "_WAS" }

// List returns the list that exec was given, and what its command has added since.
// Both apply: the command's in its clients, and the saved one in the relay.
func List(getenv func(string) string) string {
	saved := cmp.Or(getenv(SavedName("no_proxy")), getenv(SavedName("NO_PROXY")))
	var added string
	for _, name := range []string{"no_proxy", "NO_PROXY"} {
		added = cmp.Or(added, strings.Trim(strings.Replace(","+getenv(name)+",", ","+getenv(GivenList)+",", ",", 1), ","))
	}
	return strings.Trim(saved+","+added, ",")
}
