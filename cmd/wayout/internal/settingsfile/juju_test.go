package settingsfile

import "testing"

func hook(list string) []string {
	return pairs("JUJU_CHARM_HTTPS_PROXY=", "JUJU_CHARM_HTTP_PROXY=p", "JUJU_CHARM_NO_PROXY="+list)
}

const jujuProxyRow = "juju-http-proxy  model  p\n"

var jujuCases = []parseCase{
	{name: "through grep", text: jujuProxyRow + "juju-no-proxy  controller  '*.a,b'", want: hook("*.a,b"), note: "taken as empty"},
	{name: "folded", text: jujuProxyRow + "juju-no-proxy  model  a, b,\n  c\nlxd-snap-channel  default  x", want: hook("a, b, c")},
	{name: "block", text: jujuProxyRow + "juju-no-proxy  model  |-\n  a,\n  b\n", want: hook("a,\nb")},
	{name: "legacy", text: "http-proxy: q\nno-proxy: a\n",
		want: pairs("HTTP_PROXY=q", "JUJU_CHARM_HTTPS_PROXY=", "JUJU_CHARM_HTTP_PROXY=", "JUJU_CHARM_NO_PROXY=",
			"NO_PROXY=a", "http_proxy=q", "no_proxy=a")},
	{name: "legacy list with a new proxy", text: "juju-http-proxy: p\nno-proxy: a\n", want: hook(""), note: "no-proxy is not used"},
	{name: "wrapped by a terminal", text: jujuProxyRow + "juju-no-proxy  model  a,b\nc,d", err: "line 3"},
	{name: "cut short", text: "Attribute  From  Value\napt-http-proxy  model  p", err: "missing"},
	{name: "two models", text: jujuProxyRow + jujuProxyRow, err: "line 2"},
	{name: "bad quoting", text: "juju-http-proxy  model  'hunter2", err: "line 1"},
	{name: "defaults table", text: "Attribute  Default  Controller\nhttp-proxy  \"\"  p", err: "model-defaults"},
	{name: "defaults YAML", text: "http-proxy:\n  default: \"\"\n  controller: p", err: "model-defaults"},
}

func TestJujuModels(t *testing.T) { runCases(t, jujuCases) }
