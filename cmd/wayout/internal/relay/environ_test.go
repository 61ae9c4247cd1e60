package relay

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/proxy"
)

func TestEnviron(t *testing.T) {
	const plain, secure = "http://http:RUN@127.0.0.1:1", "http://https:RUN@127.0.0.1:1"
	always := []string{
		"http_proxy=" + plain, "HTTP_PROXY=" + plain, "https_proxy=" + secure, "HTTPS_PROXY=" + secure, "NODE_USE_ENV_PROXY=1",
	}
	shared := []string{
		"PGPASSWORD=s3cr3t-pw", "PIP_INDEX_URL=https://me:s3cr3t-pw@pypi.test/simple", "MIRROR=http://me:s3cr3t-pw@p:10/",
		"AUTH=Basic bWU6czNjcjN0LXB3", "PROXY_PASS=s3cr3t-pw", "JAVA_OPTS=-Dhttp.proxyHost=p -Dhttp.proxyPassword=s3cr3t-pw",
	}
	words := []string{
		"PATH=/home/admin/bin", "USER=admin", "ROLE=admin", "OWNER=admin:admin", "MAIL=admin@corp.test", "PROXY_USER=admin",
		"odd",
	}
	for name, tt := range map[string]struct{ in, want []string }{
		"the usual variables go, in any case": {
			[]string{"https_proxy=p:1", "Http_Proxy=p:2", "no_proxy=a", "NO_PROXY=b", "No_Proxy=c", "NODE_USE_ENV_PROXY=0", "A=b=c"},
			[]string{"A=b=c"},
		},
		"Juju's keep their address": {
			[]string{
				"JUJU_CHARM_HTTP_PROXY=me:pw@p:1", `JUJU_CHARM_HTTPS_PROXY="http://me:a/b@c@p:1"`,
				"JUJU_CHARM_FTP_PROXY=http://me:pw@p:1", "JUJU_CHARM_NO_PROXY=10.*",
			},
			[]string{
				"JUJU_CHARM_HTTP_PROXY=p:1", `JUJU_CHARM_HTTPS_PROXY="http://p:1"`, "JUJU_CHARM_FTP_PROXY=http://p:1",
				"JUJU_CHARM_NO_PROXY=10.*",
			},
		},
		"other proxy variables are repointed": {
			[]string{
				"https_proxy=http://me:pw@p:1", "npm_config_http_proxy=http://me:pw@p:1", "ftp_proxy=me:pw@p:1",
				"rsync_proxy=me:other@q:1",
			},
			[]string{"npm_config_http_proxy=" + plain, "ftp_proxy=" + secure, "rsync_proxy=me:other@q:1"},
		},
		"so are its URLs in other text": {
			[]string{"https_proxy=http://me:pw@p:1", "OPTS=-v --proxy=http://me:pw@p:1 -x you:pw@q", "DB=pg://me:other@db"},
			[]string{"OPTS=-v --proxy=" + secure + " -x you:pw@q", "DB=pg://me:other@db"},
		},
		"every spelling is found": {
			[]string{"https_proxy=http://me:a%2fb%@p:1", "A=http://me:a/b%@p:1", "B=me:a%2Fb%25@p:1", "C=me:a%2fb%@p:1"},
			[]string{"A=" + secure, "B=" + secure, "C=" + secure},
		},
		"a broken twin that was passed over": {
			[]string{"https_proxy=p:1", "HTTPS_PROXY=http:/me:two words@p:x", "COPY=http:/me:two words@p:x"},
			[]string{"COPY=" + secure},
		},
		"a token": {
			[]string{"https_proxy=http://t0ken@p:1", "COPY=http://t0ken@p:1", "MAIL=t0ken@corp.test"},
			[]string{"COPY=" + secure, "MAIL=t0ken@corp.test"},
		},
		"a password that may be needed stays": {append([]string{"https_proxy=http://me:s3cr3t-pw@p:1"}, shared...), shared},
		"another proxy for FTP stays": {
			[]string{"https_proxy=http://me:pw@q:1", "ftp_proxy=http://me:pw@q:1"},
			[]string{"ftp_proxy=http://me:pw@q:1"},
		},
		"all_proxy is set only if it was": {[]string{"ALL_PROXY=me:pw@p:1"}, []string{"all_proxy=" + secure, "ALL_PROXY=" + secure}},
		"FTP keeps its way through SOCKS": {
			[]string{"all_proxy=socks5://p:2"},
			[]string{"all_proxy=" + secure, "ALL_PROXY=" + secure, "FTP_PROXY=socks5://p:2"},
		},
		"a common word is left alone": {append([]string{"https_proxy=http://admin:admin@p:1"}, words...), words},
	} {
		r := &Relay{addr: "127.0.0.1:1", password: "RUN", ftpProxy: "p:1", rules: new(proxy.Rules)}
		got := slices.Sorted(slices.Values(r.Environ(tt.in)))
		if diff := cmp.Diff(slices.Sorted(slices.Values(slices.Concat(tt.want, always))), got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestClientList(t *testing.T) {
	for _, tt := range []struct{ list, safe, withOwnProxy string }{
		{"corp.test,localhost", ".corp.test,localhost", "corp.test,localhost"},
		{".corp.test", "", ".corp.test"},
		{"127.0.0.1 10.0.0.1 10.0.0.0/8", "127.0.0.1,10.0.0.1/32,10.0.0.0/8", "127.0.0.1,10.0.0.1,10.0.0.0/8"},
		{"fd00::1,fd00::/64", "", "fd00::1"},
		{"10.*,a.test:8080,https://b.test,web*.test,<local>", "", ""},
		{"a.test,*", "*", "*"},
	} {
		entries, _ := rules.Parse(tt.list)
		got := []string{clientList(entries, false), clientList(entries, true)}
		if diff := cmp.Diff([]string{tt.safe, tt.withOwnProxy}, got); diff != "" {
			t.Errorf("%s: %s", tt.list, diff)
		}
	}
}

func TestProxySettingIsFoundInEachFormat(t *testing.T) {
	for text, want := range map[string]bool{
		"[http]\r\n\tproxy = http://p:1\r\n": true,
		`proxy "p:1"`:                        true,
		"--proxy p:1":                        true,
		"https_proxy = http://p:1":           true,
		"https-proxy=http://p:1":             true,
		"#https_proxy = http://p:1":          false,
		"use_proxy = on\nproxy_user = me":    false,
		"proxy = \"\"\nname = x":             false,
	} {
		if got := proxySetting.MatchString(text); got != want {
			t.Errorf("%q: got %v, want %v", text, got, want)
		}
	}
}

func TestProxyGivenToTheCommandIsFound(t *testing.T) {
	script := filepath.Join(t.TempDir(), "fetch.sh")
	if err := os.WriteFile(script, []byte("#!/bin/sh\ncurl -f \\\n  -x p:1 a.test\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	binary := filepath.Join(t.TempDir(), "curl")
	if err := os.WriteFile(binary, []byte("\x7fELF\x00 -x, --proxy [protocol://]host"), 0o600); err != nil {
		t.Fatal(err)
	}
	list, err := proxy.Config{HTTPProxy: "p:1", NoProxy: ".corp.test"}.Compile()
	if err != nil {
		t.Fatal(err)
	}
	for _, tt := range []struct{ variable, line, want string }{
		{"A=1", "curl -x p:1 a.test", ".corp.test"},
		{"A=1", "curl -sSxp:1 a.test", ".corp.test"},
		{"A=1", "pip install --proxy=p:1 a", ".corp.test"},
		{"A=1", "git -c http.proxy=p:1 fetch", ".corp.test"},
		{"A=1", "wget -e http_proxy=p:1 a.test", ".corp.test"},
		{"A=1", "sh " + script, ".corp.test"},
		{"GIT_CONFIG_KEY_0=http.proxy", "make", ".corp.test"},
		{"PIP_PROXY=p:1", "make", ".corp.test"},
		{"A=1", "sh -x curl -X PUT --proxy-user me --max-time 1 a.test", ""},
		{"A=1", binary + " a.test", ""},
		{"A=1", "sh -c curl -s a.test | tar -xz", ""},
		{"JAVA_OPTS=-Dhttp.proxyHost=p", "make", ""},
	} {
		r := &Relay{addr: "127.0.0.1:1", rules: list}
		env := []string{"no_proxy=.corp.test", tt.variable}
		if hasOwnProxy(env) {
			t.Skip("this machine's own files name a proxy")
		}
		if got := r.Environ(env, strings.Fields(tt.line)...).Get("no_proxy"); got != tt.want {
			t.Errorf("%s %s: got %q, want %q", tt.variable, tt.line, got, tt.want)
		}
	}
}
