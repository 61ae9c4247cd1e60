package relay

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestEnviron(t *testing.T) {
	const plain, secure = "http://http:RUN@127.0.0.1:1", "http://https:RUN@127.0.0.1:1"
	always := []string{
		"http_proxy=" + plain, "HTTP_PROXY=" + plain, "https_proxy=" + secure, "HTTPS_PROXY=" + secure,
		"all_proxy=" + secure, "ALL_PROXY=" + secure, "NODE_USE_ENV_PROXY=1",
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
		"URLs in other text are cleaned": {
			[]string{"https_proxy=http://me:pw@p:1", "OPTS=-v --proxy=http://me:pw@p:1 -x you:pw@q", "DB=pg://me:other@db"},
			[]string{"OPTS=-v --proxy=http://p:1 -x q", "DB=pg://me:other@db"},
		},
		"every spelling is found": {
			[]string{"https_proxy=http://me:a%2fb%@p:1", "A=http://me:a/b%@p", "B=http://me:a%2Fb%25@p", "C=http://me:a%2fb%@p"},
			[]string{"A=http://p", "B=http://p", "C=http://p"},
		},
		"a broken twin that was passed over": {
			[]string{"https_proxy=p:1", "HTTPS_PROXY=http:/me:two words@p:x", "COPY=http:/me:two words@p:x"},
			[]string{"COPY=http:/p:x"},
		},
		"a token": {
			[]string{"https_proxy=http://t0ken@p:1", "COPY=http://t0ken@p:1", "MAIL=t0ken@corp.test"},
			[]string{"COPY=http://p:1", "MAIL=t0ken@corp.test"},
		},
		"a distinctive password goes everywhere": {
			[]string{"https_proxy=http://me:s3cr3t-pw@p:1", "X=s3cr3t-pw", "Y=-U me:s3cr3t-pw -v", "Z=Basic bWU6czNjcjN0LXB3"},
			[]string{"X=xxxxx", "Y=-U me:xxxxx -v", "Z=Basic xxxxx"},
		},
		"a common word is left alone": {append([]string{"https_proxy=http://admin:admin@p:1"}, words...), words},
		"unless it is labelled": {
			[]string{
				"https_proxy=http://me:admin@p:1", "PROXY_PASS=admin", "JAVA_OPTS=-Da=admin -Dhttp.proxyPassword=admin",
				"CURL=--proxy-user me:admin",
			},
			[]string{"PROXY_PASS=xxxxx", "JAVA_OPTS=-Da=admin -Dhttp.proxyPassword=xxxxx", "CURL=--proxy-user me:xxxxx"},
		},
	} {
		r := &Relay{addr: "127.0.0.1:1", password: "RUN"}
		if diff := cmp.Diff(slices.Concat(tt.want, always), r.Environ(tt.in)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
