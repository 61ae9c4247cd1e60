package proxykeys

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/lazyregexp"
)

// The keys that may hold the trusted CAs.
const (
	bundleKey = "ca-bundle.crt"
	caKey     = "ca.crt"
)

// These keys are those of Flux's Secrets for a proxy.
const (
	addressKey = "address"
	Username   = "username"
	Password   = "password"
)

// Keys returns the keys that hold a cluster's settings, but for the names of variables.
func Keys() []string {
	keys := []string{addressKey}
	for _, field := range Fields {
		keys = append(keys, field.Key)
	}
	return append(keys, Username, Password, bundleKey, caKey)
}

// likelyProxyKey matches the keys that other programs keep a proxy's address or login under.
var likelyProxyKey = lazyregexp.New(`(?i)proxy|^(address|url|server|host|endpoint|username|password)$`)

// variables lists the variables whose own names serve as keys.
var variables = []string{
	"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY",
	"http_proxy", "https_proxy", "all_proxy", "no_proxy",
}

// Environ returns the proxy settings in the decoded data of a ConfigMap or
// Secret, as NAME=value pairs. A key is one of [Fields], a variable's name in
// either case, or address, which serves each scheme that has no key of its own.
// Errors call the object source, and quote no value.
//
// Other keys are ignored, but it refuses what would send traffic direct by
// accident: a misspelt proxy key, a login with no proxy, or data with no known
// key at all. Empty data gives no settings.
func Environ(source string, data map[string]string) ([]string, error) {
	known := func(key string) bool {
		return slices.Contains(variables, variableFor(key)) || key == addressKey || key == bundleKey || key == caKey ||
			strings.HasSuffix(strings.ToLower(key), "proxy") // which gets an error of its own
	}
	if len(data) > 0 && !slices.ContainsFunc(slices.Collect(maps.Keys(data)), known) {
		return nil, fmt.Errorf("%s has none of the keys httpProxy, httpsProxy, noProxy, address and %s", source, bundleKey)
	}
	return environ(source, data)
}

// environ is [Environ] for data that may hold other settings alone.
func environ(source string, data map[string]string) ([]string, error) {
	var environ []string
	values := map[string]string{} // by upper-case variable
	stray := ""                   // a key that may be meant for the proxy
	for _, key := range slices.Sorted(maps.Keys(data)) {
		name := variableFor(key)
		switch {
		case data[name] != "" && data[name] != data[key]:
			return nil, fmt.Errorf("%s has both %s and %s, and they differ", source, key, name)
		case slices.Contains(variables, name):
			environ = append(environ, name+"="+data[key])
			values[strings.ToUpper(name)] = cmp.Or(strings.TrimSpace(data[key]), values[strings.ToUpper(name)])
		case strings.HasSuffix(strings.ToLower(key), "proxy"):
			return nil, fmt.Errorf("%s has the key %s; expected httpProxy, httpsProxy, noProxy or address", source, key)
		case key != addressKey && likelyProxyKey.MatchString(key) && !strings.Contains(data[key], "-----BEGIN"):
			stray = cmp.Or(stray, key)
		}
	}
	if address, ok := data[addressKey]; ok {
		if address, https := strings.TrimSpace(address), values["HTTPS_PROXY"]; address != "" && https != "" && address != https {
			return nil, fmt.Errorf("%s has both address and a key for the https proxy, and they differ", source)
		}
		for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY"} {
			if values[name] == "" {
				environ, values[name] = append(environ, name+"="+address), address
			}
		}
	}
	delete(values, "NO_PROXY")
	if len(values) == 0 && stray != "" {
		return nil, fmt.Errorf("%s has the key %s, and no proxy; expected httpProxy, httpsProxy or address", source, stray)
	}
	return environ, nil
}

// HasLogin reports whether decoded data has any part of a login.
func HasLogin(data map[string]string) bool {
	return strings.TrimSpace(data[Username]+data[Password]) != ""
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
