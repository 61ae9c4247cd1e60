package settingsfile

import "testing"

const (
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
		findings: "key-unused HTTP_PROXY"},
	{name: "daemon's keys in config.json", path: ".docker/config.json", text: `{"proxies": {"http-proxy": "p"}}`,
		findings: "key-unused HTTP_PROXY"},

	{name: "Rancher", text: "proxy: http://p\nnoProxy: a", want: pairs("HTTPS_PROXY=http://p", "HTTP_PROXY=http://p", "NO_PROXY=a")},
	{name: "chart spellings", text: "http_proxy: p\nglobal: {proxy: {httpsProxy: q, noProxy: [a, b]}}",
		want: pairs("HTTPS_PROXY=q", "NO_PROXY=a,b", "http_proxy=p")},
	{name: "schemes as keys", text: "proxy: {https: 'http://p', no_proxy: a}", want: pairs("HTTPS_PROXY=http://p", "no_proxy=a")},
	{name: "env list and mapping", text: "env: {HTTP_PROXY: p}\nextraEnv: [{name: HTTPS_PROXY, value: q}, NO_PROXY=a]",
		want: pairs("HTTPS_PROXY=q", "HTTP_PROXY=p", "NO_PROXY=a")},
	{name: "env from a Secret", text: "env: [" + fromSecret + "]", err: "Secret s"},
	{name: "placeholders", text: "httpProxy: ''\nproxy: {httpProxy: p}\nglobal: {httpProxy: null}", want: pairs("HTTP_PROXY=p")},
	{name: "places that disagree", text: "httpProxy: p\nenv: {http_proxy: hunter2}", err: "lines 1 and 2"},
	{name: "switched off", text: "proxy: {enabled: false, httpProxy: 'http://p'}", findings: "proxy-disabled proxy.enabled"},
	{name: "subchart beside a proxy", text: "httpProxy: p\nagent: {httpProxy: hunter2}", want: pairs("HTTP_PROXY=p"), note: "line 2"},
	{name: "subchart alone", text: "a: b\nagent: {env: [{name: HTTP_PROXY, value: hunter2}]}", err: "line 2"},
	{name: "headings", text: "USER-SUPPLIED VALUES:\nhttp-proxy: p\n\nCOMPUTED VALUES:\nhttp-proxy: p\nnoProxy: a",
		want: pairs("HTTP_PROXY=p", "NO_PROXY=a")},
	{name: "heading with no values", text: "USER-SUPPLIED VALUES:\nnull\n", note: "sets no proxy"},

	{name: "JSON in a stream", text: "kind: Service\n--- # two\n" + `{"httpProxy": "http:\/\/p", "noProxy": "\ud83d\ude00"}` + "\n---\n",
		want: pairs("HTTP_PROXY=http://p", "NO_PROXY=😀")},
	{name: "JSON before YAML", text: `{"httpProxy": "\/"}` + "\n---\nhttpProxy: q", err: "lines 1 and 3"},
	{name: "JSON that starts with a word", text: `[null, {"httpProxy": "\/"}]`, want: pairs("HTTP_PROXY=/")},
	{name: "tabs", text: "proxy:\n\thttpProxy: hunter2", err: "line 2 is indented with a tab"},
	{name: "tab after a value", text: "proxy:\n  noProxy: a\n\thttpProxy: hunter2", err: "line 3 is indented with a tab"},
	{name: "value with its own name", text: "noProxy: NO_PROXY=a,b", want: pairs("NO_PROXY=NO_PROXY=a,b")},
}

func TestSettingsUnderKeys(t *testing.T) { runCases(t, keyCases) }
