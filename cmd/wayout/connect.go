package main

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wayout/wayout/cmd/internal/cli"
	"github.com/wayout/wayout/cmd/internal/diagnosis"
	"github.com/wayout/wayout/cmd/wayout/internal/pipe"
	"github.com/wayout/wayout/cmd/wayout/internal/podroute"
	"github.com/wayout/wayout/internal/hostport"
	"github.com/wayout/wayout/internal/redact"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

// connectCommand returns "wayout connect".
func connectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "connect [flags] HOST PORT",
		Short: "Join standard input and output to a routed connection, as for ssh",
		Long: `Join standard input and output to a routed connection, as ssh's ProxyCommand wants.

It takes the route of https://HOST:PORT, which "wayout explain HOST:PORT" shows:
through https_proxy, or else all_proxy, unless no_proxy covers the host. It never
uses http_proxy. A proxy that intercepts TLS has to exempt the host.

Inside wayout exec the relay decides the route, so give the flags to exec. A
failure is then printed twice, and the first line names the real proxy.

The end of the input half-closes the connection. Squid, tinyproxy and microsocks
end the whole tunnel at that, so keep the input open until the answer has come,
as ssh does. When the far side finishes first, standard output is closed, and
input is still sent until it ends or the far side is found to have gone.

The exit status is 0 once the far side has closed and has all the input that
came, 1 if the connection could not be made or broke, and 2 for wrong usage.`,
		Example: `  ssh -o ProxyCommand='wayout connect %h %p' git@example.com`,
	}
	carry := addCarryFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		target, err := parseTarget(args)
		if err != nil {
			return err
		}
		router, err := proxy.RouterFromEnvironment()
		if err != nil {
			return err
		}
		var taken transport.Route
		options, err := carry.options(cmd.Context())
		if err != nil {
			return err
		}
		options.Observe = func(e transport.Event) { taken = e.Route }
		t, err := podroute.Detect().Wrap(&http.Transport{DialContext: new(net.Dialer).DialContext}, router, options)
		if err != nil {
			return err
		}
		conn, err := t.DialTCP(cmd.Context(), target)
		if err != nil {
			return withConnectHint(err, args[1])
		}
		defer conn.Close()
		if err := pipe.Join(conn, os.Stdin, os.Stdout); err != nil {
			how := "direct"
			if taken.Proxy != "" {
				how = "through " + taken.Proxy
			}
			return fmt.Errorf("%s %s: transfer: %w", taken.Target, how, err)
		}
		return nil
	}
	return cmd
}

// parseTarget turns HOST and PORT into host:port. An IPv6 address may have
// brackets or not. Its errors quote nothing, since a URL may hold a password.
func parseTarget(args []string) (string, error) {
	if len(args) != 2 {
		return "", cli.Usagef("connect needs a host and a port, as two arguments")
	}
	host, port := args[0], args[1]
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		host = host[1 : len(host)-1]
	}
	_, err := netip.ParseAddr(host)
	isName := host != "" && !strings.ContainsAny(host, `:/\@?#%[] `)
	if err != nil && !isName || redact.Escape(host) != host {
		return "", cli.Usagef("HOST must be a name or an address alone, with no scheme, user or port")
	}
	if !hostport.ValidPort(port) {
		return "", cli.Usagef("PORT must be a number from 1 to 65535")
	}
	return net.JoinHostPort(host, port), nil
}

// withConnectHint adds to a failed dial the advice that only this command can give.
func withConnectHint(err error, port string) error {
	e, ok := errors.AsType[*transport.Error](err)
	if !ok {
		return err
	}
	e.Hint = diagnosis.Hint(e)
	if e.Status == http.StatusForbidden && port != "443" {
		e.Hint += "; many proxies allow tunnels to port 443 only"
		if port == "22" {
			e.Hint += ", so see if the server offers ssh there, as ssh.github.com does"
		}
	}
	if e.HintCode == transport.HintUnknownCA {
		e.Hint += " (here, with --ca-file)"
	}
	return err
}
