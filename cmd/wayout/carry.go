package main

import (
	"context"
	"crypto/x509"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/wayout/wayout/cmd/internal/loginflags"
	"github.com/wayout/wayout/internal/trust"
	"github.com/wayout/wayout/internal/truststore"
	"github.com/wayout/wayout/transport"
	"github.com/wayout/wayout/transport/negotiate"
)

// carryFlags are those of the commands that carry traffic: exec, serve and connect.
type carryFlags struct {
	route   *routeFlags
	login   *loginflags.Login
	scheme  schemeFlag
	caFiles []string
}

// schemeFlag is --proxy-auth, and remembers its value.
type schemeFlag struct {
	pflag.Value
	name negotiate.Scheme
}

func (f *schemeFlag) Set(name string) error {
	f.name = negotiate.Scheme(strings.ToLower(name))
	return f.Value.Set(name)
}

func addCarryFlags(cmd *cobra.Command) *carryFlags {
	f := &carryFlags{route: addRouteFlags(cmd), login: loginflags.Add(cmd)}
	flag := cmd.Flags().Lookup("proxy-auth")
	f.scheme = schemeFlag{flag.Value, negotiate.Auto}
	flag.Value = &f.scheme
	cmd.Flags().StringArrayVar(&f.caFiles, "ca-file", nil,
		"a PEM, DER or .p7b `FILE` with the CA of an https:// proxy or of --pac's server; may be repeated")
	return f
}

// options returns what the flags ask of a transport, which trusts the extra CAs too.
func (f *carryFlags) options(ctx context.Context, extra ...*x509.Certificate) (transport.Options, error) {
	options, err := f.route.options(ctx, f.caFiles, extra...)
	f.login.Apply(&options)
	options.CAFiles, options.CA = f.caFiles, truststore.PEM(trust.Readable(extra))
	return options, err
}
