package main

import (
	"fmt"
	"io"
	"net"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/internal/socket"
)

// The script gets a proxy at $PROXY, and the port of a server on loopback in $PORT.
func TestConnect(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata/connect", Cmds: scriptCommands, Setup: func(env *testscript.Env) error {
		network := new(simnet.Network)
		env.Defer(network.Close)
		// The server answers only once the input has ended, which needs a half-close.
		server := network.Listen("outside.test:22", func(conn net.Conn) {
			text, _ := io.ReadAll(conn)
			if string(text) == "reset\n" {
				socket.Reset(conn)
				return
			}
			fmt.Fprintf(conn, "heard %s", text)
		})
		network.Alias("[2001:db8::1]:22", server)
		proxy := &simnet.Proxy{
			Network: network,
			Allow:   func(login string) bool { return login == "me:hunter2" },
			Deny:    []string{"denied.test:22", "denied.test:443", "denied.test:5432"},
		}
		env.Setenv("PROXY", proxy.Start("proxy.test:3128"))
		_, port, err := net.SplitHostPort(server)
		env.Setenv("PORT", port)
		return err
	}})
}
