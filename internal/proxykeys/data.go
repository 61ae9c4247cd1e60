package proxykeys

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The keys that may hold the trusted CAs.
const (
	bundleKey = "ca-bundle.crt"
	caKey     = "ca.crt"
)

// variables lists the variables whose own names serve as keys.
var variables = []string{
	"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY",
	"http_proxy", "https_proxy", "all_proxy", "no_proxy",
}

// Environ returns the proxy settings in the decoded data of a ConfigMap or
// Secret, as NAME=value pairs in the order of their keys. A key is one of
// [Fields], or a variable's name in either case. Errors call the object source,
// and quote no value.
//
// Other keys are ignored, but it refuses what would send traffic direct by
// accident: a misspelt proxy key, or data with no known key at all. Empty data
// gives no settings.
func Environ(source string, data map[string]string) ([]string, error) {
	var environ []string
	hasBundle := false
	for _, key := range slices.Sorted(maps.Keys(data)) {
		name := variableFor(key)
		switch {
		case data[name] != "" && data[name] != data[key]:
			return nil, fmt.Errorf("%s has both %s and %s, and they differ", source, key, name)
		case slices.Contains(variables, name):
			environ = append(environ, name+"="+data[key])
		case key == bundleKey || key == caKey:
			hasBundle = true
		case strings.HasSuffix(strings.ToLower(key), "proxy"):
			return nil, fmt.Errorf("%s has the key %s; expected httpProxy, httpsProxy or noProxy", source, key)
		}
	}
	if len(data) > 0 && len(environ) == 0 && !hasBundle {
		return nil, fmt.Errorf("%s has none of the keys httpProxy, httpsProxy, noProxy and %s", source, bundleKey)
	}
	return environ, nil
}

// CABundle returns the trusted CAs in the decoded data of a ConfigMap or
// Secret: the value of ca-bundle.crt or, if that is empty, of ca.crt.
func CABundle(data map[string]string) string {
	return cmp.Or(data[bundleKey], data[caKey])
}

// variableFor returns the variable of one of [Fields], and any other key as it is.
func variableFor(key string) string {
	for _, field := range Fields {
		if field.Key == key {
			return field.Variable
		}
	}
	return key
}
