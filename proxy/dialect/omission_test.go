package dialect_test

import (
	"encoding/json"
	"net/url"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
)

func TestEachOmissionHasItsCode(t *testing.T) {
	listing := func(list string) proxy.Config { return proxy.Config{HTTPSProxy: "p.test:1", NoProxy: list} }
	longName := strings.Repeat("a.", 64<<10) + "test"
	for _, tt := range []struct {
		want    dialect.OmissionCode
		runtime dialect.Runtime
		config  proxy.Config
		entry   string
		targets []*url.URL
	}{
		{want: "pattern-unsupported", runtime: dialect.Go, config: listing("n-*.a.test"), entry: "n-*.a.test"},
		{want: "port-unsupported", runtime: dialect.Curl, config: listing("a.test:5000"), entry: "a.test:5000"},
		{want: "entry-widened", runtime: dialect.Curl, config: listing(".svc"), entry: ".svc"},
		{want: "entry-widened", runtime: dialect.Requests, config: listing("fd00::1"), entry: "fd00::1"},
		{want: "entry-widened", runtime: dialect.Curl,
			config: proxy.Config{HTTPSProxy: "p.test:1", APIServer: "10.96.0.1:443"}, entry: "10.96.0.1:443"},
		{want: "entry-widened", runtime: dialect.Requests,
			config: listing("fd00::/127"), entry: "[fd00::1]", targets: []*url.URL{https("[fd00::1]:8443")}},
		{want: "address-unsupported", runtime: dialect.Requests, config: listing("fd00::1:443"), entry: "fd00::1:443"},
		{want: "address-unsupported", runtime: dialect.Requests, config: listing("fd00::/127"), entry: "fd00::/127"},
		{want: "target-unsupported", runtime: dialect.Curl,
			config: listing("10.0.0.0/8:5000"), entry: "10.0.0.1:5000", targets: []*url.URL{https("10.0.0.1:5000")}},
		{want: "entry-partial", runtime: dialect.Urllib, config: listing("a.test:443"), entry: "a.test:443"},
		{want: "over-budget", runtime: dialect.Wget, config: listing("10.0.0.0/8"), entry: "10.0.0.0/8"},
		{want: "list-too-long", runtime: dialect.Go, config: listing(longName), entry: longName},
		{want: "api-server-name", runtime: dialect.Go,
			config: proxy.Config{HTTPSProxy: "p.test:1", APIServer: "api.test:6443"}, entry: "api.test:6443"},
		{want: "https-proxy-unset", runtime: dialect.Node, config: proxy.Config{HTTPProxy: "p.test:1"}, entry: "https_proxy"},
	} {
		translation, err := dialect.Translate(tt.runtime, compile(tt.config), dialect.Options{Targets: tt.targets})
		if err != nil {
			t.Fatal(err)
		}
		var got []dialect.OmissionCode
		for _, o := range translation.Omissions {
			if o.Entry == tt.entry {
				got = append(got, o.Code)
			}
		}
		if diff := cmp.Diff([]dialect.OmissionCode{tt.want}, got); diff != "" {
			t.Errorf("%s, %.40s (-want +got):\n%s", tt.runtime, tt.entry, diff)
		}
	}
}

func TestOmissionJSON(t *testing.T) {
	got, err := json.Marshal(dialect.Omission{Code: dialect.OmissionTrustedCA, Entry: "TrustedCA", Why: "why"})
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(`{"code":"trusted-ca-unsupported","entry":"TrustedCA","why":"why"}`, string(got)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
