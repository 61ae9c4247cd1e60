package main

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/wayout/wayout/internal/simnet"
)

// The script gets proxy.pac, which names a dead proxy and then the one at $PROXY.
// It is also at the https URL $PAC, whose CA is in ca.pem.
func TestPAC(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata/pac", Cmds: scriptCommands, Setup: func(env *testscript.Env) error {
		network := new(simnet.Network)
		env.Defer(network.Close)
		network.Listen("outside.test:22", func(conn net.Conn) { fmt.Fprintln(conn, "hello from outside") })
		network.Serve("outside.test:80", nil, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		proxy := (&simnet.Proxy{Network: network}).Start("proxy.test:3128")
		script := fmt.Sprintf(`function FindProxyForURL(url, host) {
			if (host == "broken.test") return "PROXI a:1; DIRECT";
			return isPlainHostName(host) ? "DIRECT" : "PROXY 127.0.0.1:1; PROXY %s";
		}`, proxy)
		ca := simnet.NewCA("Office CA")
		serveScript := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, script) })
		server := network.Serve("pac.test:443", ca.Server("127.0.0.1"), serveScript)
		env.Setenv("PROXY", proxy)
		env.Setenv("PAC", server.URL+"/proxy.pac")
		if err := os.WriteFile(filepath.Join(env.WorkDir, "ca.pem"), ca.PEM, 0o600); err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(env.WorkDir, "proxy.pac"), []byte(script), 0o600)
	}})
}
