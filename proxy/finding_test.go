package proxy_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/proxy"
)

func TestEachFaultHasItsCode(t *testing.T) {
	for _, tt := range []struct {
		want    proxy.FindingCode
		environ string // pairs, separated by &
		strict  bool
	}{
		{"cases-differ", "https_proxy=a:1&HTTPS_PROXY=b:1", false},
		{"juju-unused", "HTTPS_PROXY=a:1&JUJU_CHARM_HTTPS_PROXY=b:1", false},
		{"no-proxy-unused", "JUJU_CHARM_HTTPS_PROXY=b:1&NO_PROXY=a.test", false},
		{"https-proxy-unset", "HTTP_PROXY=a:1", false},
		{"all-proxy-unportable", "ALL_PROXY=a:1", false},
		{"all-proxy-unused", "ALL_PROXY=a:1&HTTP_PROXY=b:1&HTTPS_PROXY=b:1", false},
		{"all-proxy-strict", "ALL_PROXY=a:1", true},
		{"proxy-credentials-unescaped", "HTTPS_PROXY=http://u:p#@a:1", false},
		{"proxy-url-quoted", "HTTPS_PROXY='http://a:1'", false},
		{"proxy-url-invalid", "HTTPS_PROXY=htp://a:1", true},
		{"api-server-invalid", "KUBERNETES_SERVICE_HOST=10.0.0.0/8", false},
		{"api-server-unlisted", "HTTPS_PROXY=a:1&NO_PROXY=.svc&KUBERNETES_SERVICE_HOST=10.96.0.1", false},
		{"api-server-unlisted", "HTTPS_PROXY=a:1&KUBERNETES_SERVICE_HOST=fd00::1", true},
		{"list-escapes", `NO_PROXY=a.test\,b.test`, false},
		{"list-has-assignment", "NO_PROXY=export NO_PROXY=a.test,b.test", false},
		{"entry-unportable", "NO_PROXY=.cluster.local.", false},
		{"list-separators", "NO_PROXY=a.test;b.test", false},
		{"list-comment", "NO_PROXY=a.test # ours", false},
		{"entry-unportable", "NO_PROXY=10.*", false},
		{"entry-unportable", "NO_PROXY=10.*", true},
		{"entry-host-bits", "NO_PROXY=10.1.2.3/8", false},
		{"entry-too-wide", "NO_PROXY=registry.*", false},
		{"entry-too-wide", "NO_PROXY=*-corp.com", false},
		{"entry-has-user", "NO_PROXY=u@a.test", false},
		{"entry-has-path", "NO_PROXY=a.test/v2", false},
		{"entry-bad-port", "NO_PROXY=a.test:70000", false},
		{"entry-bad-name", "NO_PROXY=a..test", false},
		{"entry-bad-address", "NO_PROXY=10.0.0.256", false},
		{"entry-bad-mask", "NO_PROXY=10.0.0.0/0.0.0.255", false},
		{"entry-bad-range", "NO_PROXY=10.0.0.9-3", false},
	} {
		config := proxy.FromEnviron(strings.Split(tt.environ, "&"))
		config.Strict = tt.strict
		if diff := cmp.Diff([]proxy.FindingCode{tt.want}, findingCodes(t, config)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", tt.environ, diff)
		}
	}
}

func TestJujusDefaultListGetsNoFinding(t *testing.T) {
	for _, environ := range [][]string{
		{"HTTPS_PROXY=a:1", "NO_PROXY=a.test", "JUJU_CHARM_NO_PROXY=127.0.0.1,localhost,::1"},
		{"JUJU_CHARM_HTTPS_PROXY=a:1", "JUJU_CHARM_NO_PROXY=a.test", "NO_PROXY=127.0.0.1,::1,localhost"},
	} {
		if got := findingCodes(t, proxy.FromEnviron(environ)); len(got) > 0 {
			t.Errorf("%s: got %v", environ, got)
		}
	}
}

func TestASplitEntryIsReportedBesideItsSeparator(t *testing.T) {
	got := findingCodes(t, proxy.Config{NoProxy: "*.example .com"})
	if diff := cmp.Diff([]proxy.FindingCode{"entry-split", "list-separators"}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// findingCodes returns the codes as a reader of the JSON form sees them.
func findingCodes(t *testing.T, config proxy.Config) []proxy.FindingCode {
	t.Helper()
	data, err := json.Marshal(compile(t, config).Findings())
	if err != nil {
		t.Fatal(err)
	}
	var findings []map[string]proxy.FindingCode
	if err := json.Unmarshal(data, &findings); err != nil {
		t.Fatal(err)
	}
	var codes []proxy.FindingCode
	for _, finding := range findings {
		codes = append(codes, finding["code"])
	}
	return codes
}
