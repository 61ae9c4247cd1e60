// Package proxykeys knows the keys under which Kubernetes objects keep proxy
// settings. The watcher reads those objects from a cluster, and the command
// reads them from saved files.
package proxykeys

// A Field is a setting of OpenShift's Proxy object, which has each of them
// under both spec and status. ConfigMaps and Secrets use the same keys.
type Field struct {
	Key      string // such as "httpsProxy"
	Variable string // such as "HTTPS_PROXY"
}

// Fields lists the settings, with the two proxies first.
var Fields = []Field{
	{"httpProxy", "HTTP_PROXY"},
	{"httpsProxy", "HTTPS_PROXY"},
	{"noProxy", "NO_PROXY"},
}
