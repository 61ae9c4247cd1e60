package settingsfile

import "testing"

const (
	configMap     = "kind: ConfigMap\ndata: "
	dockerDefault = `"default": {"httpProxy": "p"}`
	installConfig = "apiVersion: v1\nbaseDomain: test\nmetadata: {name: lab}\n"
)

var keyCases = []parseCase{
	{name: "ConfigMap", text: "kind: ConfigMap\ndata: {http_proxy: p, HTTP_PROXY: q, noProxy: a, TOKEN: hunter2}",
		want: pairs("HTTP_PROXY=q", "NO_PROXY=a", "http_proxy=p")},
	{name: "ConfigMap with no proxy", text: "kind: ConfigMap\ndata: {a: b}", note: "sets no proxy"},
	{name: "ConfigMap that holds a file", text: "kind: ConfigMap\ndata:\n  env: HTTP_PROXY=hunter2", err: "line 3"},
	{name: "ConfigMaps that disagree", text: "kind: ConfigMap\ndata: {HTTP_PROXY: p}\n---\nkind: ConfigMap\ndata: {HTTP_PROXY: hunter2}",
		err: "lines 2 and 5"},
	{name: "Secret", text: "kind: Secret\ndata: {HTTP_PROXY: cCQk, NO_PROXY: cCQk}\nstringData: {NO_PROXY: a}",
		want: pairs("HTTP_PROXY=p$$", "NO_PROXY=a")},
	{name: "Secret in plain text", text: "kind: Secret\ndata: {HTTP_PROXY: 'u:hunter2@p'}", err: "base64"},
	{name: "Secret beside a ConfigMap", text: "kind: Secret\nstringData: {httpProxy: p}\n---\nkind: ConfigMap\ndata: {noProxy: a}",
		want: pairs("HTTP_PROXY=p", "NO_PROXY=a"), note: "ConfigMap at line 4"},

	{name: "install-config",
		text: installConfig + "proxy: {httpProxy: p, noProxy: a}\n" +
			"networking: {clusterNetwork: [{cidr: 10.128.0.0/14}], serviceNetwork: [172.30.0.0/16]}",
		want: pairs("HTTP_PROXY=p", "NO_PROXY=a,localhost,127.0.0.1,.svc,.cluster.local,api-int.lab.test,10.128.0.0/14,172.30.0.0/16"),
		note: "installer adds"},
	{name: "install-config with a star", text: installConfig + "proxy: {httpProxy: p, noProxy: '*'}",
		want: pairs("HTTP_PROXY=p", "NO_PROXY=*")},
	{name: "install-config, misspelt", text: installConfig + "proxy: {http_proxy: hunter2}", findings: "key-unused http_proxy"},
	{name: "install-config, not indented", text: installConfig + "proxy:\nhttpProxy: hunter2", findings: "key-unused HTTP_PROXY"},
	{name: "install-config with a list", text: installConfig + "proxy: {noProxy: [a]}", err: "line 4"},

	{name: "Docker client", text: `{"proxies": {` + dockerDefault + `}}`, want: pairs("HTTP_PROXY=p", "http_proxy=p")},
	{name: "Docker client with no proxy", text: `{"auths": {"r": {"auth": "hunter2"}}}`, note: "sets no proxy"},
	{name: "another daemon agrees", text: `{"proxies": {` + dockerDefault + `, "tcp://d": {"httpProxy": "p"}}}`,
		want: pairs("HTTP_PROXY=p", "http_proxy=p")},
	{name: "another daemon differs", text: `{"proxies": {` + dockerDefault + `, "tcp://d": {"httpProxy": "hunter2"}}}`,
		want: pairs("HTTP_PROXY=p", "http_proxy=p"), findings: "key-unused HTTP_PROXY"},
	{name: "Docker daemon", text: `{"proxies": {"https-proxy": "p", "no-proxy": "a"}}`,
		want: pairs("HTTPS_PROXY=p", "NO_PROXY=a"), note: "image pulls"},
	{name: "client's keys in daemon.json", path: "/etc/docker/daemon.json", text: `{"proxies": {` + dockerDefault + `}}`,
		err: "dockerd does not start with the key default"},
	{name: "daemon's key in capitals", text: `{"proxies": {"HTTPS-PROXY": "hunter2"}}`, err: "does not start with the key HTTPS-PROXY"},
	{name: "daemon's key misspelt", text: `{"proxies": {"http-proxy": "p",` + "\n" + `"no_proxy": "a"}}`,
		err: "line 2: dockerd does not start with the key no_proxy"},
	{name: "daemon's key unknown at the top", path: "daemon.json", text: `{"httpProxy": "hunter2"}`, err: "with the key httpProxy"},
	{name: "daemon's key at the top", path: "daemon.json", text: `{"http-proxy": "hunter2"}`, findings: "key-unused HTTP_PROXY"},
	{name: "daemon's section in capitals", text: `{"Proxies": {"http-proxy": "p"}, "userland-proxy": false}`, want: pairs("HTTP_PROXY=p")},
	{name: "daemon's keys in config.json", path: ".docker/config.json", text: `{"proxies": {"http-proxy": "p"}}`,
		findings: "key-unused HTTP_PROXY"},

	{name: "JSON in a stream",
		text: "kind: Service\n--- # two\n" +
			`{"kind": "ConfigMap", "data": {"httpProxy": "http:\/\/p", "noProxy": "\ud83d\ude00"}}` + "\n---\n",
		want: pairs("HTTP_PROXY=http://p", "NO_PROXY=😀")},
	{name: "JSON before YAML", text: `{"kind": "ConfigMap", "data": {"httpProxy": "\/"}}` + "\n---\n" + configMap + "{httpProxy: q}",
		err: "lines 1 and 4"},
	{name: "JSON that starts with a word", text: `[null, {"kind": "ConfigMap", "data": {"httpProxy": "\/"}}]`, want: pairs("HTTP_PROXY=/")},
	{name: "placeholder", text: configMap + "{httpProxy: '', HTTP_PROXY: p, noProxy: null}", want: pairs("HTTP_PROXY=p")},
	{name: "tabs", text: "proxy:\n\thttpProxy: hunter2", err: "line 2: it is indented with a tab"},
	{name: "tab after a value", text: "proxy:\n  noProxy: a\n\thttpProxy: hunter2", err: "line 3: it is indented with a tab"},
	{name: "value with its own name", text: configMap + "{noProxy: 'NO_PROXY=a,b'}", want: pairs("NO_PROXY=NO_PROXY=a,b")},
}

func TestSettingsUnderKeys(t *testing.T) { runCases(t, keyCases) }

const (
	pointer  = "helm template"
	rendered = "---\n# Source: a/templates/pod.yaml\napiVersion: v1\n"
)

var helmCases = []parseCase{
	{name: "Rancher", text: "proxy: http://u:hunter2@p\nnoProxy: a", err: pointer},
	{name: "EBS", text: "proxy:\n  http_proxy: http://p\n  no_proxy: a", err: pointer},
	{name: "env list", text: "extraEnv: [{name: HTTPS_PROXY, value: hunter2}]", err: pointer},
	{name: "JSON", text: `{"global": {"httpProxy": "hunter2"}}`, err: pointer},
	{name: "heading", text: "USER-SUPPLIED VALUES:\nhttp-proxy: p\n", err: pointer},
	{name: "heading with no values", text: "USER-SUPPLIED VALUES:\nnull\n", err: pointer},
	{name: "command", text: "$ helm -n a get values b -o yaml\nhttp-proxy: p\n", err: pointer},
	{name: "shaped like Docker's", text: "proxies: {default: {httpProxy: p}}", err: pointer},
	{name: "shaped like Juju's", path: "values-prod.yaml", text: "http-proxy: p", err: pointer},
	{name: "shaped like a workload", path: "chart/values.yaml", text: "kind: Deployment\nspec: {containers: [{name: a}]}", err: pointer},

	{name: "rendered", text: "$ helm template a -f values.yaml\n" + rendered + pod("{name: HTTP_PROXY, value: p}"),
		want: pairs("HTTP_PROXY=p")},
	{name: "rendered, and named like values", path: "with-values.yaml", text: rendered + pod("{name: HTTP_PROXY, value: p}"),
		want: pairs("HTTP_PROXY=p")},
}

func TestHelmValuesAreRefused(t *testing.T) { runCases(t, helmCases) }
