package main

import (
	"net"

	"github.com/spf13/cobra"

	"github.com/wayout/wayout/transport"
)

// routeFlags adjust how a route is chosen and taken. Every command that routes
// has the same ones, so that explain and doctor can speak for exec and connect.
type routeFlags struct{ resolve bool }

// addRouteFlags gives cmd the route flags.
func addRouteFlags(cmd *cobra.Command) *routeFlags {
	f := new(routeFlags)
	cmd.Flags().BoolVar(&f.resolve, "resolve", false, "look up unlisted host names, and go direct if NO_PROXY covers all their addresses")
	return f
}

// options returns what the flags ask of a transport.
func (f *routeFlags) options() transport.Options {
	var options transport.Options
	if f.resolve {
		options.Resolver = net.DefaultResolver
	}
	return options
}
