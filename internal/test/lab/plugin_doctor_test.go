package lab

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestPluginDoctorAgreesWithKubectl(t *testing.T) {
	l := Join(t)
	direct, remote := l.Read("kubeconfig-direct"), l.Read("kubeconfig-remote")
	bumpTrusted := strings.Replace(remote, "cluster-ca.crt", "bump-ca.crt", 1)
	_, account := l.account()
	token := account.BearerToken
	withUser := func(config, user string) string {
		before, _, _ := strings.Cut(config, "users:")
		return before + "users: [{name: admin, user: {" + user + "}}]\n"
	}
	withPlugin := func(output string) string {
		script := l.tempFile("login", "#!/bin/sh\necho '"+output+"'\n")
		l.Check(os.Chmod(script, 0o700))
		return withUser(direct, "exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: "+script+"}")
	}
	squid, bump := "https_proxy="+l.Get("SQUID"), "https_proxy="+l.Get("SQUID_BUMP")
	type failures = map[string]string // the code of each check that fails

	for _, tt := range []struct {
		name, kubeconfig string
		env              []string
		want             failures
		says             string
	}{
		{"direct", direct, nil, failures{}, "accepts us as admin"},
		{"listed", direct, []string{squid, "no_proxy=10.0.0.0/8"}, failures{}, `"10.0.0.0/8"`},
		{"through Squid", remote, []string{squid}, failures{}, "proxy.test:3128"},
		{
			"by proxy-url",
			strings.Replace(remote, "cluster: {server", "cluster: {proxy-url: '"+l.Get("SQUID")+"', server", 1),
			nil,
			failures{},
			"proxy-url",
		},
		{"wrong password", remote, []string{strings.Replace(squid, "lab-secret", "bad-secret", 1)},
			failures{"route": "proxy-auth", "plain kubectl": "proxy-auth"}, "407"},
		{"unlisted", direct, []string{squid}, failures{"route": "connect", "plain kubectl": "connect"}, `direct works: add "10.0.0.1"`},
		{
			"listed as only wayout reads it",
			direct,
			[]string{squid, "no_proxy=10.*"},
			failures{"plain kubectl": "connect"},
			`add "10.0.0.1"`,
		},
		{
			"a variable that only wayout reads",
			remote,
			[]string{"all_proxy=" + l.Get("SOCKS")},
			failures{"plain kubectl": "dial"},
			"set HTTPS_PROXY",
		},
		{"a proxy over TLS", remote, []string{"https_proxy=" + l.Get("SQUID_TLS"), "SSL_CERT_FILE=" + l.Path("lab-ca.crt")},
			failures{"plain kubectl": "proxy-tls"}, "with the kubeconfig's CA"},
		{
			"intercepted",
			remote,
			[]string{bump},
			failures{"trust": "api-server-untrusted", "identity": "client-certificate-dropped", "plain kubectl": "api-server-untrusted"},
			"exempt",
		},
		{"intercepted and trusted", bumpTrusted, []string{bump},
			failures{"identity": "client-certificate-dropped", "plain kubectl": "client-certificate-dropped"}, "log in with a token"},
		{"intercepted, with a token", withUser(bumpTrusted, "token: "+token), []string{bump}, failures{}, "system:serviceaccount:"},
		{
			"a wrong token",
			withUser(direct, "token: bad-secret"),
			nil,
			failures{"identity": "401", "plain kubectl": "401"},
			"log in to the cluster again",
		},
		{
			"a plugin",
			withPlugin(`{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"` + token + `"}}`),
			nil,
			failures{},
			"system:serviceaccount:",
		},
		{"a broken plugin", withPlugin(`{"token":"` + token + `"}`), nil,
			failures{"identity": "exec-plugin-failed", "plain kubectl": "exec-plugin-failed"}, "run it by hand"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			l := Join(t)
			env := append([]string{"KUBECONFIG=" + l.tempFile("config", tt.kubeconfig), "HOME=" + t.TempDir()}, tt.env...)
			healthy := len(tt.want) == 0
			if out, err := runAlone(env, l.Get("KUBECTL"), "auth", "whoami"); (err == nil) != healthy {
				t.Errorf("kubectl: %v\n%s", err, out)
			}
			text, err := runAlone(env, l.Plugin(), "doctor")
			t.Log(text)
			if (err == nil) != healthy || strings.HasSuffix(text, "No fault found.\n") != healthy || !strings.Contains(text, tt.says) {
				t.Errorf("got %v, want %q in the text", err, tt.says)
			}
			out, _ := runAlone(env, l.Plugin(), "doctor", "--", "--json")
			if strings.Contains(text+out, "-secret") || strings.Contains(text+out, token) {
				t.Error("a secret was printed")
			}
			var report doctorReport
			l.Check(json.Unmarshal([]byte(out), &report))
			got := failures{}
			for _, check := range report.Checks {
				if check.Status == "failed" {
					got[check.Name] = check.Code
				}
			}
			if diff := cmp.Diff(tt.want, got); diff != "" {
				t.Errorf("failures (-want +got):\n%s", diff)
			}
		})
	}
}
