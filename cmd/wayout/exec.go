package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/wayout/wayout/cmd/wayout/internal/child"
	"github.com/wayout/wayout/cmd/wayout/internal/relay"
	"github.com/wayout/wayout/proxy"
)

// execCommand returns "wayout exec".
func execCommand() *cobra.Command {
	options := relay.Options{Failures: os.Stderr}
	cmd := &cobra.Command{
		Use:   "exec [flags] [--] COMMAND [ARG...]",
		Short: "Run a command so that it follows wayout's routes",
		Long: `Run a command so that it follows wayout's routes.

The command's proxy variables point to a relay on loopback, which sends each
request directly or through the real proxy, and says on standard error why one
failed. The proxy's password is taken out of the command's environment. With no
proxy set, the command just runs.

The exit status is the command's, or 127 if it is not found, 126 if it cannot
be run, and 1 if the proxy settings are broken.`,
		Example: `  wayout exec -- python3 src/charm.py
  wayout exec --ca-file proxy-ca.pem curl https://example.com/`,
	}
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().StringArrayVar(&options.CAFiles, "ca-file", nil, "a PEM `file` with the CA of an https:// proxy; may be repeated")
	route := addRouteFlags(cmd)

	cmd.RunE = func(_ *cobra.Command, argv []string) error {
		if len(argv) == 0 {
			return usagef("exec needs a command to run")
		}
		settings := proxy.FromEnvironment()
		if settings.HTTPProxy == "" && settings.HTTPSProxy == "" && settings.AllProxy == "" {
			return childExit(child.Replace(argv, os.Environ()))
		}
		rules, err := settings.Compile()
		if err != nil {
			return err
		}
		options.Route = route.options()
		r, err := relay.Start(proxy.NewRouter(rules), options)
		if err != nil {
			return err
		}
		defer r.Close()
		return childExit(child.Supervise(argv, r.Environ(os.Environ())))
	}
	return cmd
}

// childExit reports a command that could not start, and passes on the exit status.
func childExit(status int, err error) error {
	if err != nil {
		fmt.Fprintln(os.Stderr, "wayout:", err)
	}
	return exitCode(status)
}
