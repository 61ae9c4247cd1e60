package domain_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/wayout/wayout/internal/test/lab"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/pac"
	"github.com/wayout/wayout/transport"
)

// pacCalls use every standard helper function. The dates and times are taken from
// now, so that each function is seen to say both yes and no.
func pacCalls(now time.Time) []string {
	weekday := func(days int) string { return strings.ToUpper(now.AddDate(0, 0, days).Format("Mon")) }
	month, hour := strings.ToUpper(now.Format("Jan")), now.Hour()
	return []string{
		`url, host, isPlainHostName(host), dnsDomainLevels(host)`,
		`dnsDomainIs(host, ".test"), dnsDomainIs(host, "side.test"), dnsDomainIs(host, ".outside.test")`,
		`localHostOrDomainIs(host, "outside.test"), localHostOrDomainIs(host, "localhost.test")`,
		`shExpMatch(url, "http://*"), shExpMatch(host, "*.te?t"), shExpMatch(host, "1[0-9].*"), ` +
			`shExpMatch(url, "*/a/*"), shExpMatch(host, "(outside|other).test"), shExpMatch(host, "out")`,
		`isResolvable(host), dnsResolve(host), isResolvable("missing.invalid"), dnsResolve("missing.invalid")`,
		`isInNet(host, "10.0.0.0", "255.0.0.0"), isInNet(host, "127.0.0.1", "255.255.255.255"), ` +
			`isInNet(host, dnsResolve("outside.test"), "255.255.255.0")`,
		`convert_addr("10.1.2.3"), convert_addr("192.0.2.1"), /^\d+(\.\d+){3}$/.test(myIpAddress())`,
		fmt.Sprintf(`weekdayRange(%q, "GMT"), weekdayRange(%q, "GMT"), weekdayRange("SUN", "SAT"), weekdayRange("MON", "FRI")`, weekday(0),
			weekday(2)),
		fmt.Sprintf(`dateRange(%d, "GMT"), dateRange(%q, "GMT"), dateRange(%d), dateRange(1995, 1997), dateRange("JAN", "DEC"), `+
			`dateRange(1, "JAN", 1995, 31, "DEC", 2995), dateRange("JAN", 1995, "MAR", 1996)`, now.Day(), month, now.Year()),
		fmt.Sprintf(`timeRange(%d, "GMT"), timeRange(%d, "GMT"), timeRange(0, 23), timeRange(9, 17), `+
			`timeRange(0, 0, 11, 59), timeRange(12, 0, 0, 23, 59, 59)`, hour, (hour+2)%24),
	}
}

func TestPACAgreesWithPactester(t *testing.T) {
	l := lab.Join(t)
	path := filepath.Join(t.TempDir(), "proxy.pac")
	for _, calls := range pacCalls(time.Now().UTC()) {
		l.Check(os.WriteFile(path, fmt.Appendf(nil, "function FindProxyForURL(url, host) { return [%s].map(String).join(' ') }\n", calls),
			0o600))
		script, err := pac.Open(t.Context(), path, pac.Options{})
		l.Check(err)
		for _, target := range []string{
			"https://outside.test/", "http://outside.test:8080/a/b?c", "http://10.1.2.3/", "http://localhost/",
		} {
			u, err := url.Parse(target)
			l.Check(err)
			before, _ := script.Find(t.Context(), u) // The text is no list of proxies.
			out, err := exec.Command("pactester", "-p", path, "-u", target).CombinedOutput()
			after, _ := script.Find(t.Context(), u) // The hour may have struck.
			if want := strings.TrimSpace(string(out)); err != nil || want == "" || want != before.Text && want != after.Text {
				t.Errorf("%s for %s:\n      got %q\npactester %q, %v", calls, target, before.Text, want, err)
			}
		}
	}
}

func TestPACFailsOverFromItsDeadProxy(t *testing.T) {
	l := lab.Join(t)
	l.StartDomain()
	script, err := pac.Open(t.Context(), l.Get("PAC"), pac.Options{})
	l.Check(err)
	rt, err := transport.New(l.Router(proxy.Config{}), transport.Options{PAC: script.Proxies, CAFiles: []string{l.Path("lab-ca.crt")}})
	l.Check(err)
	defer rt.CloseIdleConnections()

	for _, dead := range []int{1, 0} { // The second probe knows of the dead proxy.
		report := transport.Probe(t.Context(), rt, &url.URL{Scheme: "https", Host: "outside.test"}, transport.ProbeOptions{})
		if report.Status != http.StatusOK || report.Proxy != l.Get("TINYPROXY") || len(report.Unreached) != dead {
			t.Errorf("got %+v, want tinyproxy after %d dead proxies", report, dead)
		}
	}
	for _, target := range []string{"https://outside.test/", "http://outside.test/"} {
		fresh, err := transport.New(l.Router(proxy.Config{}), transport.Options{
			PAC:     script.Proxies,
			CAFiles: []string{l.Path("lab-ca.crt")},
		})
		l.Check(err)
		resp, err := (&http.Client{Transport: fresh}).Get(target)
		l.Check(err)
		resp.Body.Close()
		fresh.CloseIdleConnections()
		if resp.StatusCode != http.StatusOK {
			t.Errorf("%s: got %s", target, resp.Status)
		}
	}
}

func TestExecFollowsPAC(t *testing.T) {
	l := lab.Join(t)
	l.StartDomain()
	ntlm := filepath.Join(t.TempDir(), "ntlm.pac")
	l.Check(os.WriteFile(ntlm, []byte(`function FindProxyForURL() { return "PROXY proxy.test:9; PROXY proxy.test:3132" }`), 0o600))
	login := filepath.Join(t.TempDir(), "login")
	l.Check(os.WriteFile(login, []byte(l.Get("NTLM_USER")+":"+l.Get("NTLM_PASSWORD")), 0o600))
	curl := func(args ...string) []string {
		return append([]string{"curl", "-qfsS", "--cacert", l.Path("lab-ca.crt")}, args...)
	}
	for _, tt := range []struct {
		script string
		argv   []string
		want   string
	}{
		// Only a proxy reaches outside.test, and only a direct connection the cluster.
		{l.Get("PAC"), curl("https://outside.test/a"), `"path": "/a"`},
		{l.Get("PAC"), curl("http://outside.test/b"), `"path": "/b"`},
		{l.Get("PAC"), []string{l.Get("KUBECTL"), "--kubeconfig", l.Path("kubeconfig-direct"), "get", "--raw", "/version"}, "gitVersion"},
		{ntlm, curl("https://outside.test/c"), `"path": "/c"`},
		{ntlm, curl("http://outside.test/d"), `"path": "/d"`},
	} {
		cmd := exec.Command(l.Wayout(), append([]string{"exec", "--pac", tt.script, "--proxy-auth-file", login, "--"}, tt.argv...)...)
		cmd.Env = []string{"PATH=/usr/bin:/bin", "HOME=" + t.TempDir()}
		if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), tt.want) {
			t.Errorf("%s, %v: %v\n%s", tt.script, tt.argv, err, out)
		}
	}
}
