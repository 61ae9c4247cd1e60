package settingsfile

import "testing"

var openShiftCases = []parseCase{
	{name: "no status", text: "kind: Proxy\nspec: {httpProxy: p}\nstatus: {}", want: pairs("HTTP_PROXY=p"), note: "spec is used"},
	{name: "status lags", text: "kind: Proxy\nspec: {httpProxy: hunter2}\nstatus: {httpProxy: p}",
		want: pairs("HTTP_PROXY=p"), note: "differs"},
	{name: "no proxy", text: "kind: Proxy\nspec: {trustedCA: {name: ''}}\nstatus: {}", note: "sets no proxy"},
	{name: "typed list", text: `{"kind":"ProxyList","items":[{"status":{"httpProxy":"http:\/\/p"}}]}`, want: pairs("HTTP_PROXY=http://p")},
	{name: "misspelt", text: "kind: Proxy\nspec:\n  httpproxy: p", err: "line 3"},
	{name: "list for text", text: "kind: Proxy\nspec:\n  noProxy: [a]", err: "line 3"},
	{name: "cut off", text: "kind: Proxy\nmetadata: {}", err: "cut off"},
	{name: "beside a pod", text: "kind: Proxy\nspec: {}\n---\n" + pod(""), err: "lines 1 and 4"},
}

func TestOpenShiftProxies(t *testing.T) { runCases(t, openShiftCases) }

func pod(env string) string { return podOf("{name: app, env: [" + env + "]}") }

func podOf(containers string) string {
	return "kind: Pod\nmetadata: {name: web, namespace: ns}\nspec: {containers: [" + containers + "]}\n"
}

const (
	fromSecret = "{name: HTTP_PROXY, valueFrom: {secretKeyRef: {name: s, key: url}}}"
	twoProxies = "{name: a, env: [{name: HTTP_PROXY, value: p}]}, {name: b, env: [{name: HTTP_PROXY, value: q}]}, {name: c}"
)

var podCases = []parseCase{
	{name: "last wins", text: pod("{name: HTTP_PROXY, value: p}, {name: HTTP_PROXY, value: q}, {name: NO_PROXY}"),
		want: pairs("HTTP_PROXY=q", "NO_PROXY="), note: "API address"},
	{name: "expansion", text: pod("{name: A, value: a}, {name: NO_PROXY, value: '$(A),$$(A),$(B),$A,$(A'}, {name: B, value: b}"),
		want: pairs("NO_PROXY=a,$(A),$(B),$A,$(A"), note: "leaves as written"},
	{name: "dollars in a password", text: pod("{name: HTTP_PROXY, value: 'http://u:$$$(hunter2)@p'}"),
		want: pairs("HTTP_PROXY=http://u:$$(hunter2)@p"), note: "one $"},
	{name: "service variable", text: pod("{name: NO_PROXY, value: 'a,$(KUBERNETES_SERVICE_HOST)'}"),
		want: pairs("NO_PROXY=a"), note: "left out"},
	{name: "Secret", text: pod(fromSecret) + "---\nkind: Secret\nmetadata: {name: s}\ndata: {url: cCQk}", want: pairs("HTTP_PROXY=p$$")},
	{name: "stringData wins", text: pod(fromSecret) + "---\nkind: Secret\nmetadata: {name: s}\ndata: {url: cCQk}\nstringData: {url: q}",
		want: pairs("HTTP_PROXY=q")},
	{
		name: "password in an absent Secret",
		text: pod("{name: P, valueFrom: {secretKeyRef: {name: s, key: k}}}, {name: HTTP_PROXY, value: 'http://u:$(P)@p'}"),
		want: pairs("HTTP_PROXY=http://u:$(P)@p"), note: "Secret s",
	},
	{name: "absent envFrom beside a proxy",
		text: podOf("{name: a, envFrom: [{secretRef: {name: s}}], env: [{name: HTTP_PROXY, value: p}]}"),
		want: pairs("HTTP_PROXY=p"), note: "Secret s"},
	{name: "absent envFrom with a prefix", text: podOf("{name: a, envFrom: [{prefix: DB_, secretRef: {name: s}}]}"), note: "sets no proxy"},
	{name: "CronJob",
		text: "kind: CronJob\nspec: {jobTemplate: {spec: {template: {spec: " +
			"{containers: [{name: a, env: [{name: HTTP_PROXY, value: p}]}]}}}}}",
		want: pairs("HTTP_PROXY=p")},
	{name: "anchors", text: podOf("&a {name: a, env: [{name: HTTP_PROXY, value: p}]}, {<<: *a, name: b}"),
		want: pairs("HTTP_PROXY=p"), note: "a, b"},
	{name: "picked", text: podOf(twoProxies), container: "b", want: pairs("HTTP_PROXY=q")},
	{name: "picked with its workload", text: podOf(twoProxies), container: "web/c", note: "sets no proxy"},

	{name: "disagree", text: podOf(twoProxies), err: "one of a, b"},
	{name: "one name twice",
		text:      pod("{name: HTTP_PROXY, value: p}") + "---\nkind: Pod\nmetadata: {name: db}\nspec: {containers: [{name: app}]}",
		container: "app", err: "web/app, db/app"},
	{name: "no such container", text: podOf(twoProxies), container: "d", err: "a, b, c"},
	{name: "absent Secret", text: pod(fromSecret), err: "Secret s"},
	{name: "Secret in another namespace", text: pod(fromSecret) + "---\nkind: Secret\nmetadata: {name: s, namespace: x}\ndata: {url: cCQk}",
		err: "Secret s"},
	{name: "not base64", text: pod(fromSecret) + "---\nkind: Secret\nmetadata: {name: s}\ndata: {url: 'u:hunter2@p'}", err: "base64"},
	{name: "absent envFrom", text: podOf("{name: a}, {name: b, envFrom: [{configMapRef: {name: m}}]}"), err: "ConfigMap m"},
	{name: "env as a mapping", text: podOf("{name: a, env: {HTTP_PROXY: hunter2}}"), err: "line 3"},
	{name: "misspelt value", text: pod("{name: HTTP_PROXY, Value: hunter2}"), err: "line 3"},
	{name: "env misplaced", text: "kind: Pod\nspec:\n  containers: [{name: a}]\n  env: [{name: HTTP_PROXY, value: p}]", err: "line 4"},
	{name: "set by the command", text: podOf("{name: a, command: [env, HTTP_PROXY=hunter2, app]}"), err: "command"},
}

func TestPodManifests(t *testing.T) { runCases(t, podCases) }
