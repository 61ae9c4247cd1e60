package charm

import (
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/wayout/wayout/internal/test/lab"
)

var clients = []string{"httpx", "requests", "workload"}

const (
	throughProxy = `"peer": "203.0.113.1"` // the outside host names the proxy as its peer
	fromAPI      = `"gitVersion"`
)

// The outside host is reached only through a proxy, and the API server only directly.
func TestClientsTakeTheRoute(t *testing.T) {
	eachPython(t, func(l lab.Lab, python string) {
		squid := l.Get("SQUID")
		tests := []struct {
			environ       []string
			ca, url, want string
		}{
			{[]string{"JUJU_CHARM_HTTPS_PROXY=" + squid}, "lab-ca.crt", "https://outside.test/", throughProxy},
			{[]string{"JUJU_CHARM_HTTP_PROXY=" + squid, "NO_PROXY=*"}, "lab-ca.crt", "http://outside.test/", throughProxy},
			{[]string{"ALL_PROXY=" + l.Get("TINYPROXY")}, "lab-ca.crt", "https://outside.test/", throughProxy},
			{[]string{"HTTPS_PROXY=" + squid, "NO_PROXY=fd00::/64,10.0.0.0/8"}, "cluster-ca.crt", "https://10.0.0.1:6443/version", fromAPI},
			{
				[]string{"HTTPS_PROXY=" + squid, "KUBERNETES_SERVICE_HOST=10.0.0.1", "KUBERNETES_SERVICE_PORT=6443"},
				"cluster-ca.crt", "https://10.0.0.1:6443/version", fromAPI,
			},
		}
		for _, client := range clients {
			for _, test := range tests {
				got := run(l, test.environ, nil, python, "testdata/fetch.py", client, l.Path(test.ca), test.url)
				if !strings.Contains(string(got), test.want) {
					l.Errorf("%s with %q: %s gives %s", client, test.environ, test.url, got)
				}
			}
		}
	})
}

// serve starts a server on one of the client's addresses. It redirects to the
// query's "to", and otherwise answers with its peer and any proxy login.
func serve(l lab.Lab, address string) string {
	listener, err := new(net.ListenConfig).Listen(l.Context(), "tcp", address+":0")
	l.Check(err)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if to := r.FormValue("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
			return
		}
		peer, _, _ := net.SplitHostPort(r.RemoteAddr)
		fmt.Fprintf(w, "peer %s, login %q", peer, r.Header.Get("Proxy-Authorization"))
	}))
	l.Check(server.Listener.Close())
	server.Listener = listener
	server.Start()
	l.Cleanup(server.Close)
	return server.URL
}

func TestRedirectsAreRoutedAnewWithoutTheLogin(t *testing.T) {
	eachPython(t, func(l lab.Lab, python string) {
		direct, proxied := serve(l, "127.0.0.1"), serve(l, "192.0.2.2")
		environ := []string{"HTTP_PROXY=" + l.Get("SQUID"), "HTTPS_PROXY=" + l.Get("SQUID")}
		for _, client := range clients {
			for _, test := range []struct{ from, to, want string }{
				{direct, proxied, `peer 192.0.2.1, login ""`},
				{proxied, direct, `peer 127.0.0.1, login ""`},
				{direct, "https://outside.test/", throughProxy},
			} {
				target := test.from + "/?to=" + url.QueryEscape(test.to)
				got := string(run(l, environ, nil, python, "testdata/fetch.py", client, l.Path("lab-ca.crt"), target))
				if !strings.Contains(got, test.want) || strings.Contains(got, "Proxy-Authorization") {
					l.Errorf("%s from %s to %s: %s", client, test.from, test.to, got)
				}
			}
		}
	})
}

// The lab's Squid has a plain password, so a server here stands in for the proxy.
func TestLoginArrivesAsTyped(t *testing.T) {
	eachPython(t, func(l lab.Lab, python string) {
		address := strings.TrimPrefix(serve(l, "127.0.0.1"), "http://")
		want := base64.StdEncoding.EncodeToString([]byte(`CORP\app:p#/@ü€50%off`))
		for _, client := range clients {
			environ := []string{`JUJU_CHARM_HTTP_PROXY=CORP\app:p#/%40ü€50%off@` + address}
			got := run(l, environ, nil, python, "testdata/fetch.py", client, l.Path("lab-ca.crt"), "http://outside.test/")
			if !strings.Contains(string(got), `login "Basic `+want+`"`) {
				l.Errorf("%s: %s, want %s", client, got, want)
			}
		}
	})
}
