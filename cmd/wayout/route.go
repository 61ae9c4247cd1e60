package main

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/wayout/wayout/cmd/internal/cli"
	"github.com/wayout/wayout/cmd/wayout/internal/doctor"
	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/trust"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/pac"
	"github.com/wayout/wayout/transport"
)

// routeFlags adjust how a route is chosen and taken. Every command that routes
// has the same ones, so that explain and doctor can speak for exec and connect.
type routeFlags struct {
	resolve bool
	script  string // the location of a PAC script
}

// addRouteFlags gives cmd the route flags.
func addRouteFlags(cmd *cobra.Command) *routeFlags {
	f := new(routeFlags)
	cmd.Flags().BoolVar(&f.resolve, "resolve", false, "look up unlisted host names, and go direct if NO_PROXY covers all their addresses")
	cmd.Flags().StringVar(&f.script, "pac", "", "let the PAC script at this `URL|FILE` choose the proxies; not with --resolve")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case cmd.Flags().Changed("pac") && !f.hasScript(): // An unset shell variable must not mean direct.
			return cli.Usagef("--pac needs a URL or a file's name")
		case f.hasScript() && f.resolve:
			return cli.Usagef("--resolve does not go with --pac, since a script does its own look-ups")
		}
		return nil
	}
	return f
}

func (f *routeFlags) hasScript() bool { return f.script != "" }

// usesProxy reports whether the script or the settings can send anything through a proxy.
func (f *routeFlags) usesProxy(settings proxy.Config) bool {
	return f.hasScript() || settings.HTTPProxy != "" || settings.HTTPSProxy != "" || settings.AllProxy != ""
}

// options returns what the flags ask of a transport. The CAs are as for openScript.
func (f *routeFlags) options(ctx context.Context, caFiles []string, extra ...*x509.Certificate) (transport.Options, error) {
	options := transport.Options{Resolver: f.resolver()}
	script, err := f.openScript(ctx, caFiles, extra...)
	if script != nil {
		options.PAC = script.Proxies
	}
	return options, err
}

// resolver returns the resolver for --resolve, or nil.
func (f *routeFlags) resolver() transport.Resolver {
	if f.resolve {
		return net.DefaultResolver
	}
	return nil
}

// openScript reads the script of --pac, or returns nil if there is none. Its server
// is verified with the system's roots, the CAs in caFiles, and the extra ones.
func (f *routeFlags) openScript(ctx context.Context, caFiles []string, extra ...*x509.Certificate) (*pac.Script, error) {
	if !f.hasScript() {
		return nil, nil
	}
	for _, path := range caFiles {
		certs, err := trust.ReadBundle(path)
		if err != nil {
			return nil, fmt.Errorf("--ca-file: %w", err)
		}
		extra = slices.Concat(extra, certs)
	}
	options := pac.Options{OnReloadError: func(err error) { fmt.Fprintln(os.Stderr, "wayout:", fault.Message(err)) }}
	if len(extra) > 0 {
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool()
		}
		for _, cert := range extra {
			roots.AddCert(cert)
		}
		options.RootCAs = roots
	}
	return pac.Open(ctx, f.script, options)
}

// namePACFlag makes cmd point to --pac if a proxy variable holds a script's address.
func namePACFlag(cmd *cobra.Command) {
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := run(cmd, args)
		if errors.Is(err, proxy.ErrPACAddress) {
			return fmt.Errorf("%w; %s", err, doctor.PACAdvice)
		}
		return err
	}
}
