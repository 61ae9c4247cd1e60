package main

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/wayout/wayout/cmd/internal/cli"
	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/manifests"
)

func manifestsCommand(k kubeconfig) *cobra.Command {
	var options manifests.Options
	var noRelay bool
	cmd := &cobra.Command{
		Use:   "manifests --image IMAGE",
		Short: "Print everything that the webhook needs, for kubectl apply",
		Long: `Print everything that the webhook needs, for kubectl apply.

It needs no cluster, and the output holds no secret: the webhook makes its own
certificate. The webhook always runs in the namespace wayout-system.

Into a pipe, that namespace is left out if the cluster has it already, so that
kubectl delete keeps it and your Secret wayout-proxy. A file always gets it.

Injected pods run the same image as their relay, so they must be able to pull it.
If you give the webhook a pull secret, a pod that lacks it gets variables alone.`,
		Example: `  # Install or upgrade
  kubectl wayout manifests --image registry.example.com/wayout:v1 | kubectl apply -f -

  # Uninstall, which leaves your Secret and running pods as they are
  kubectl wayout manifests --image registry.example.com/wayout:v1 | kubectl delete -f -`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := manifests.CheckImage(options.Image); err != nil {
				return cli.Usagef("--image must name wayout's image, in a registry that the cluster can reach: %w", err)
			}
			switch err := manifests.CheckImage(options.RelayImage); {
			case !cmd.Flags().Changed("relay-image"):
			case noRelay:
				return cli.Usagef("--no-relay and --relay-image contradict each other")
			case err != nil:
				return cli.Usagef("--relay-image must name wayout's image: %w", err)
			}
			if !noRelay {
				options.RelayImage = cmp.Or(options.RelayImage, options.Image)
			}
			options.OmitNamespace = isPipe(os.Stdout) && !needsNamespace(cmd.Context(), k)
			return manifests.Write(os.Stdout, options)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Image, "image", "", "wayout's container `IMAGE` (required)")
	flags.StringVar(&options.RelayImage, "relay-image", "", "another copy of the `IMAGE`, for injected pods to pull")
	flags.BoolVar(&noRelay, "no-relay", false, "give pods variables alone")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("image", cobra.NoFileCompletions))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("relay-image", cobra.NoFileCompletions))
	return cmd
}

// isPipe reports whether another program reads f. Some shells make their pipes of sockets.
func isPipe(f *os.File) bool {
	info, err := f.Stat()
	return err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0
}

// needsNamespace is [manifests.NeedsNamespace], for a command that must also work with no cluster.
func needsNamespace(ctx context.Context, k kubeconfig) bool {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	core, err := k.core()
	return err != nil || manifests.NeedsNamespace(ctx, core)
}
