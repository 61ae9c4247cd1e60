package proxy_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/wayout/wayout/proxy"
)

func TestBrokenSettingsAreRefusedByName(t *testing.T) {
	for _, tt := range []struct {
		config proxy.Config
		want   string
	}{
		{proxy.Config{HTTPSProxy: "htp://u:SECRET@p"}, `HTTPS_PROXY is not a proxy URL: its scheme "htp"`},
		{proxy.Config{HTTPProxy: "http://u:SECRET"}, "HTTP_PROXY is not a proxy URL: its host or port"},
		{proxy.Config{AllProxy: "socks4://p"}, "ALL_PROXY"},
		{proxy.Config{HTTPSProxy: "http:/u:SECRET@p:1"}, "mistyped scheme"},
		{proxy.Config{HTTPSProxy: "http//p:1"}, "mistyped scheme"},
		{proxy.Config{HTTPSProxy: "http://u:SECRET@a:1,http://u:SECRET@b:1"}, "more than one URL"},
		{proxy.Config{HTTPSProxy: "http://p:65536"}, "port"},
		{proxy.Config{HTTPSProxy: "http://u:SECRET@"}, "no host"},
		{proxy.Config{HTTPSProxy: "2001:db8::3:3128"}, "brackets"},
		{proxy.Config{HTTPSProxy: "http://wpad/proxy.pac"}, "PAC"},
		{proxy.Config{NoProxy: strings.Repeat("a,", 1<<19) + "a"}, "1 MiB"},
		{proxy.Config{TrustedCA: []byte("SECRET"), Source: "here"}, "from here: the trusted CA bundle: no PEM"},
	} {
		_, err := tt.config.Compile()
		if err == nil || !strings.Contains(err.Error(), tt.want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%.80v: got %v, want %q", tt.config, err, tt.want)
		}
	}
}

func TestCredentialsArriveAsTyped(t *testing.T) {
	for text, want := range map[string]string{
		"u:12/34@p:1":            "u 12/34",
		"http://u:a@b?c@p:1":     "u a@b?c",
		`http://CORP\u:a:b@p:1`:  `CORP\u a:b`,
		"HTTP://u%40x:%41%@p:1/": "u@x A%",
	} {
		u := compile(t, proxy.Config{HTTPSProxy: text}).Route(parse(t, "a.test")).ProxyURL()
		if password, _ := u.User.Password(); u.User.Username()+" "+password != want || u.Host != "p:1" {
			t.Errorf("%s: got %s", text, u)
		}
	}
}

func TestNoPasswordIsShown(t *testing.T) {
	for _, text := range []string{
		"http://u:SECRET@p:1", "u:SECRET#/SECRET@p", "http://SECRET@p", "'http://u:SECRET@p'", "http://u:SECRET", "u:SECRET SECRET@p",
	} {
		for _, strict := range []bool{false, true} {
			c := proxy.FromEnviron([]string{"https_proxy=" + text, "HTTPS_PROXY=x" + text, "NO_PROXY=https://u:SECRET;SECRET@h"})
			c.Strict = strict
			rules, err := c.Compile()
			values := []any{c, &c, err}
			if err == nil {
				d := rules.Route(parse(t, "a.test"))
				values = append(values, rules, *rules, d, &d, proxy.NewRouter(rules), rules.Findings(), rules.Config())
			}
			for _, v := range values {
				var out bytes.Buffer
				for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
					fmt.Fprintf(&out, verb, v)
				}
				slog.New(slog.NewTextHandler(&out, nil)).Info("", "v", v)
				slog.New(slog.NewJSONHandler(&out, nil)).Info("", "v", v)
				if json.NewEncoder(&out).Encode(v) != nil || yaml.NewEncoder(&out).Encode(v) != nil {
					t.Errorf("%T does not marshal", v)
				}
				if strings.Contains(strings.ToUpper(out.String()), "SECRET") {
					t.Errorf("%s: %T shows the password:\n%s", text, v, &out)
				}
			}
		}
	}
}

func TestPACAddressIsATypedCause(t *testing.T) {
	for _, text := range []string{"http://config.test/proxy.pac?site=1", "config.test/wpad.dat", "file:///etc/proxy.pac"} {
		if _, err := (proxy.Config{HTTPSProxy: text}).Compile(); !errors.Is(err, proxy.ErrPACAddress) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
