package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/wayout/wayout/cmd/internal/cli"
	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/manifests"
)

func manifestsCommand() *cobra.Command {
	var image string
	cmd := &cobra.Command{
		Use:   "manifests --image IMAGE",
		Short: "Print everything that the webhook needs, for kubectl apply",
		Long: `Print everything that the webhook needs, for kubectl apply.

It needs no cluster, and the output holds no secret: the webhook makes its own
certificate. The webhook always runs in the namespace wayout-system.`,
		Example: `  # Install or upgrade
  kubectl wayout manifests --image registry.example.com/wayout:v1 | kubectl apply -f -

  # Uninstall, which leaves running pods as they are
  kubectl wayout manifests --image registry.example.com/wayout:v1 | kubectl delete -f -`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			if err := manifests.CheckImage(image); err != nil {
				return cli.Usagef("--image must name wayout's image, in a registry that the cluster can reach: %w", err)
			}
			return manifests.Write(os.Stdout, image)
		},
	}
	cmd.Flags().StringVar(&image, "image", "", "wayout's container `IMAGE` (required)")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("image", cobra.NoFileCompletions))
	return cmd
}
