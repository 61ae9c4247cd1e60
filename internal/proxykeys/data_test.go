package proxykeys_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/internal/proxykeys"
)

func TestReadsSettingsAndRefusesSlips(t *testing.T) {
	type data = map[string]string
	type result struct {
		Environ     []string
		Bundle, Err string
	}
	for name, tt := range map[string]struct {
		data data
		want result
	}{
		"no data": {nil, result{}},
		"OpenShift's fields": {
			data{"noProxy": "c", "httpsProxy": "b", "httpProxy": "a"},
			result{Environ: []string{"HTTP_PROXY=a", "HTTPS_PROXY=b", "NO_PROXY=c"}},
		},
		"variables": {
			data{"all_proxy": "a", "NO_PROXY": "b", "other": "c"},
			result{Environ: []string{"NO_PROXY=b", "all_proxy=a"}},
		},
		"spellings agree": {data{"httpProxy": "a", "HTTP_PROXY": "a"}, result{Environ: []string{"HTTP_PROXY=a", "HTTP_PROXY=a"}}},
		"a CA alone":      {data{"ca.crt": "a"}, result{Bundle: "a"}},
		"the bundle wins": {data{"ca.crt": "a", "ca-bundle.crt": "b"}, result{Bundle: "b"}},
		"spellings differ": {
			data{"httpProxy": "a", "HTTP_PROXY": "b"},
			result{Err: "it has both httpProxy and HTTP_PROXY, and they differ"},
		},
		"misspelt key": {
			data{"https-proxy": "a", "noProxy": "b"},
			result{Err: "it has the key https-proxy; expected httpProxy, httpsProxy, noProxy or address"},
		},
		"another object": {
			data{"url": "a"},
			result{Err: "it has none of the keys httpProxy, httpsProxy, noProxy, address and ca-bundle.crt"},
		},
		"Flux's keys": {
			data{"address": "a", "username": "u", "password": "p", "ca.crt": "c"},
			result{Environ: []string{"HTTP_PROXY=a", "HTTPS_PROXY=a"}, Bundle: "c"},
		},
		"an address beside ours": {data{"address": "a", "httpProxy": "b"}, result{Environ: []string{"HTTP_PROXY=b", "HTTPS_PROXY=a"}}},
		"two proxies for https": {
			data{"address": "a", "https_proxy": "b"},
			result{Err: "it has both address and a key for the https proxy, and they differ"},
		},
		"a proxy that is turned off": {data{"httpsProxy": "", "password": "p"}, result{Environ: []string{"HTTPS_PROXY="}}},
		"a login with no proxy": {
			data{"password": "p", "ca.crt": "c"},
			result{Bundle: "c", Err: "it has the key password, and no proxy; expected httpProxy, httpsProxy or address"},
		},
		"another program's key": {
			data{"proxyURL": "a", "noProxy": "b"},
			result{Err: "it has the key proxyURL, and no proxy; expected httpProxy, httpsProxy or address"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			environ, err := proxykeys.Environ("it", tt.data)
			got := result{Environ: environ, Bundle: proxykeys.CABundle(tt.data)}
			if err != nil {
				got.Err = err.Error()
			}
			if diff := cmp.Diff(tt.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}
