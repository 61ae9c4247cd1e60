package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/signal"
	"os/user"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/wayout/wayout/cmd/internal/cli"
	"github.com/wayout/wayout/cmd/wayout/internal/podroute"
	"github.com/wayout/wayout/cmd/wayout/internal/relay"
	"github.com/wayout/wayout/proxy"
)

// shutdownTime is how long open connections may go on once serve is told to stop.
const shutdownTime = 10 * time.Second

// serveCommand returns "wayout serve".
func serveCommand() *cobra.Command {
	var access accessFlags
	options := relay.Options{Failures: os.Stderr}
	cmd := &cobra.Command{
		Use:   "serve [flags]",
		Short: "Run a local proxy that logs in to the real one",
		Long: `Run a local proxy that logs in to the real one, for kubectl, containerd, kind and IDEs.

It sends each request directly or through the proxy in its own environment,
which it reads once. In a pod, the cluster's names go direct. Each failure gets
a line on standard error, with no password, path or query. At most 100 failures
and 100 refused clients are logged in a minute, and a last line counts the rest.

Its clients need no password, so it admits only your own user unless you allow
others. They speak plain HTTP and are known by address alone, so allow only
networks that you trust. Other local users need --allow-user, or an --allow that
covers loopback. Outside Linux it cannot tell users apart, and needs --allow.

Those others get a 403 for loopback, link-local and cloud metadata addresses,
however spelled, and for a direct connection to any address of this machine,
whatever name led there. If the real proxy runs on this machine too, names that
resolve to those are refused, though the proxy's own look-up may differ.

It exits with 1 if it would be its own proxy. A request that comes back to it
by another way gets a 508, but a loop through two relays is not noticed.

On SIGTERM or an interrupt it stops listening, gives open connections 10 seconds
to finish, and exits with 0. A second signal ends them at once.`,
		Example: `  https_proxy=http://proxy.corp.example:8080 wayout serve

  # The samples for IDEs, containerd, Docker and kind are untested.
  # An IDE takes the host 127.0.0.1 and the port 3128, with no login.
  # For one cluster alone:
  kubectl config set-cluster prod --proxy-url http://127.0.0.1:3128

  # containerd and Docker run as root. Add this to their unit's [Service], and restart them:
  #   Environment=HTTPS_PROXY=http://127.0.0.1:3128 HTTP_PROXY=http://127.0.0.1:3128
  wayout serve --allow-user root

  # kind's nodes reach this machine at the gateway that "docker network inspect kind" shows.
  # Every pod can then use your login. List a registry on this machine in NO_PROXY.
  wayout serve --listen 172.18.0.1:3128 --allow 172.18.0.0/16 &
  HTTPS_PROXY=http://172.18.0.1:3128 HTTP_PROXY=http://172.18.0.1:3128 kind create cluster`,
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.StringVar(&access.listen, "listen", "127.0.0.1:3128", "the IP `ADDRESS` and port to listen on; port 0 picks a free one")
	flags.StringArrayVar(&access.networks, "allow", nil,
		"admit clients from this `CIDR` or address; 127.0.0.1 admits every local user; may be repeated")
	flags.StringArrayVar(&access.users, "allow-user", nil, "on Linux, admit this local `USER`, by name or id; may be repeated")
	carry := addCarryFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		addr, guests, err := access.parse(runtime.GOOS)
		if err != nil {
			return err
		}
		router, err := proxy.RouterFromEnvironment()
		if err != nil {
			return err
		}
		options.Route, err = carry.options(cmd.Context())
		if err != nil {
			return err
		}
		options.Pod = podroute.Detect()
		service, err := relay.Listen(cmd.Context(), addr, guests, router, options)
		if errors.Is(err, syscall.EADDRINUSE) {
			return fmt.Errorf("%w; stop what listens there, or choose another port with --listen", err)
		}
		if err != nil {
			return err
		}
		serveUntilSignal(cmd.Context(), service, carry.route.usesProxy(router.Load().Config()))
		return nil
	}
	return cmd
}

// serveUntilSignal runs a service, and shuts it down when the process is told to stop.
func serveUntilSignal(ctx context.Context, service *relay.Service, usesProxy bool) {
	signal.Ignore(syscall.SIGPIPE) // Losing the log's reader is no reason to drop the clients.
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go service.Serve()
	cli.PrintLine("listening on http://%s", service.Addr())
	if !usesProxy {
		// A service often lacks the variables that its user's shell has.
		fmt.Fprintln(os.Stderr, "wayout: no proxy is set, so every request goes direct; set https_proxy and http_proxy, or give --pac")
	}
	<-signals

	ctx, cancel := context.WithTimeout(ctx, shutdownTime)
	defer cancel()
	go func() {
		<-signals
		cancel()
	}()
	if !service.Shutdown(ctx) {
		fmt.Fprintln(os.Stderr, "wayout: stopped, and cut the connections that were still open")
	}
}

// accessFlags say where serve listens, and whom it admits.
type accessFlags struct {
	listen          string
	networks, users []string
}

// parse checks the flags for a system, named as in [runtime.GOOS].
func (f accessFlags) parse(system string) (addr netip.AddrPort, guests relay.Guests, err error) {
	addr, err = parseListen(f.listen)
	if err != nil {
		return addr, guests, err
	}
	switch {
	case !addr.Addr().IsLoopback() && len(f.networks) == 0:
		return addr, guests, cli.Usagef("%s is not a loopback address, so say with --allow which networks may use your login", addr.Addr())
	case system != "linux" && (len(f.networks) == 0 || len(f.users) > 0):
		return addr, guests, cli.Usagef("only Linux tells which user a client is; " +
			"here, --allow 127.0.0.1 lets every user of this machine use your login")
	}
	for _, text := range f.networks {
		network, err := parseNetwork(text)
		if err != nil {
			return addr, guests, err
		}
		guests.Networks = append(guests.Networks, network)
	}
	for _, name := range f.users {
		uid, err := lookUpUser(name)
		if err != nil {
			return addr, guests, err
		}
		guests.Users = append(guests.Users, uid)
	}
	return addr, guests, nil
}

// parseListen reads --listen. Its error quotes nothing, since a URL may hold a password.
func parseListen(text string) (netip.AddrPort, error) {
	if port, ok := strings.CutPrefix(text, "localhost:"); ok {
		text = "127.0.0.1:" + port
	} else if strings.HasPrefix(text, ":") {
		text = "0.0.0.0" + text
	}
	addr, err := netip.ParseAddrPort(text)
	if err != nil {
		return addr, cli.Usagef("--listen needs an IP address and a port, such as 127.0.0.1:3128 or [::1]:3128")
	}
	return netip.AddrPortFrom(addr.Addr().Unmap(), addr.Port()), nil
}

// parseNetwork reads one --allow.
func parseNetwork(text string) (netip.Prefix, error) {
	network, err := netip.ParsePrefix(text)
	if addr, addrErr := netip.ParseAddr(text); addrErr == nil {
		network, err = addr.Prefix(addr.BitLen())
	}
	if err != nil || network.Addr().Is4In6() {
		return network, cli.Usagef("each --allow needs one network or address, such as 172.18.0.0/16 or fd00::/64")
	}
	return network, nil
}

// lookUpUser reads one --allow-user.
func lookUpUser(name string) (uid int, err error) {
	if id, err := strconv.ParseUint(name, 10, 32); err == nil {
		return int(id), nil
	}
	found, err := user.Lookup(name)
	if err != nil {
		return 0, cli.Usagef("--allow-user: found no user %q; give the number that \"id -u\" prints for them", name)
	}
	return strconv.Atoi(found.Uid)
}
