package lab

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestGuideWorkstation(t *testing.T) {
	l := Join(t)
	l.StartDomain()
	sshFiles := l.startSSHD()
	for _, tt := range []struct{ name, proxy, flag string }{
		{"NTLM", l.Get("SQUID_NTLM"), "--proxy-auth-file login"},
		{"Kerberos", l.Get("SQUID_KERBEROS"), ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			l := Join(t)
			// The script sends the web through the proxy that intercepts, and exempts the API server and ssh.
			script := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				fmt.Fprintf(w, `function FindProxyForURL(url) { return "PROXY " + (url == "https://outside.test/" ? %q : %q) }`,
					strings.TrimPrefix(l.Get("SQUID_BUMP_OPEN"), "http://"), strings.TrimPrefix(tt.proxy, "http://"))
			}))
			defer script.Close()
			g := l.Guide("workstation.md",
				"http://proxy.corp.example:8080", tt.proxy,
				"http://config.corp.example", script.URL,
				"--proxy-auth-file login", tt.flag,
				`CORP\alice`, l.Get("NTLM_USER"),
				"read -rs password", "read -rs password < <(echo "+l.Get("NTLM_PASSWORD")+")",
				"alice@CORP.EXAMPLE", l.Get("KRB5_PRINCIPAL")+" < <(echo "+l.Get("KRB5_PASSWORD")+")",
				"*.example.com", "*.test",
				"git.example.com", "outside.test", "build.example.com", "outside.test", "example.com", "outside.test",
			)
			// The reader has a kubeconfig, the public roots and a key. ssh would look for ~ in the passwd file.
			roots := "export {SSL_CERT_FILE,CURL_CA_BUNDLE,GIT_SSL_CAINFO}=" + l.Path("lab-ca.crt")
			g.Shell(fmt.Sprintf("%s KUBECONFIG=%s KRB5_CONFIG=%s", roots, l.Path("kubeconfig-remote"), l.Get("KRB5_CONFIG")))
			g.Shell(fmt.Sprintf(`ssh() { command ssh -F ~/.ssh/config -l guest -p 2222 -i %[1]s/user `+
				`-o UserKnownHostsFile=%[1]s/known_hosts -o BatchMode=yes "$@"; }`, sshFiles))

			g.RunTo("echo hello")
			g.Shell(l.Get("CLIENTS") + `/node -e 'fetch("https://outside.test/")'`)
			g.Shell("java -cp " + l.CompileGet() + " Get https://outside.test/")
			g.RunTo("read -rs password")
			if tt.flag != "" {
				// The lab's NTLM password is fixed, so it is the file's that goes out of date.
				out := g.Shell(fmt.Sprintf(`echo '%s:%s' >login; ! kubectl get --raw /version`, l.Get("NTLM_USER"), wrongDomainPassword))
				l.expectText(out, "check the proxy's user name and password")
				l.expectText(g.Shell("wayout doctor https://api.remote.test:6443 | grep '^First cause'; true"), "407")
			}

			// The lab's CA is fixed too, so the reader's session starts over with another as the old one.
			g.RunTo("new-ca.pem")
			profile := `eval "$(wayout env --for curl --trust ~/.config/wayout/proxy-ca.pem)"`
			g.Shell(fmt.Sprintf("cp %s proxy-ca.pem && %s && %s && ! curl -sS https://outside.test/",
				l.Path("cluster-ca.crt"), roots, profile))
			g.RunTo("rm -rf")
			g.Shell(roots + " && " + profile + " && curl -fsS https://outside.test/")
			g.Finish()
		})
	}
}
