package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/wayout/wayout/cmd/wayout/internal/sidecar"
	contract "github.com/wayout/wayout/internal/sidecar"
)

// sidecarCommand returns "wayout sidecar".
func sidecarCommand() *cobra.Command {
	var wait bool
	options := sidecar.Options{Pod: os.Getenv(contract.PodVariable), Log: os.Stderr}
	cmd := &cobra.Command{
		Use:   contract.Command + " [flags]",
		Short: "Run the relay that injection puts in a pod",
		Long: `Run the relay that injection puts in a pod. Elsewhere, use "wayout serve".

It follows the settings and the login in its volumes, makes the pod's trust
files, and says on standard error why a request failed.`,
		Args: cobra.NoArgs,
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "end once the relay is ready, or fail with the reason why it cannot start")
	cmd.Flags().StringVar(&options.Root, "root", "", "look for the relay's volumes under this `DIRECTORY`, to try it outside a pod")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if wait {
			return sidecar.Wait(cmd.Context(), options.Root)
		}
		signal.Ignore(syscall.SIGPIPE) // Losing the log's reader is no reason to drop the clients.
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		options.MaxClients = sidecar.LimitMemory()
		return sidecar.Run(ctx, options)
	}
	return cmd
}
