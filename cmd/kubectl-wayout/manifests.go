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
		Long: `Print everything that the webhook needs, for kubectl apply on Kubernetes 1.27 or
later. It needs no cluster and no cert-manager, and the output holds no secret.
Into a file, the same flags give the same bytes, so the output can go in Git.

It has two replicas with their Service, disruption budget and roles, and the
webhook's configuration. All are named wayout-webhook, in the fixed namespace
wayout-system. Use kustomize for tolerations, a priority class, pull secrets or
a CPU limit, but not for the image: it would miss the argument --relay-image.

The image:
  Injected pods run the same image as their relay, and pull it with their own
  pull secrets. Name a version or a digest, or each pod's start asks the registry.

  If you give the webhook a pull secret, a pod that lacks it gets variables alone.
  Give its service account a pull secret of that name, or name an open copy with
  --relay-image. If a namespace's pods can pull it some other way, label the
  namespace wayout.dev/relay=enabled. Pods also get variables alone while the API
  server or any kubelet is older than 1.29.

Its rights:
  It reads your Secret wayout-proxy, OpenShift's proxy, what "no-proxy" reads and
  any ConfigMap, and watches namespaces, Services, nodes and pods. It writes its
  own configuration and certificate, and the Secrets named wayout-injected and
  wayout-injected-*env in any namespace. It can read no other Secret. Still,
  whoever controls a mutating webhook controls the cluster, so let only
  administrators run pods or read Secrets in wayout-system.

Its certificate:
  The replicas make one for a year, and renew it when a third of that is left. To
  renew it now, delete the Secret wayout-webhook-tls; no pod's creation fails. The
  CA's key is never stored. If you replace the configuration or empty its caBundle,
  pods' creation fails for the moment until the replicas fill it in again.

When it is down:
  Draining or upgrading a replica fails nothing. Killing one fails the reviews that
  it was sent, which controllers repeat. With both down, a namespace that opted in
  can create no pods until you remove its label. System pods then start without the
  proxy: those with the priority system-node-critical or system-cluster-critical,
  or in kube-system, kube-flannel, calico-system, tigera-operator or cilium.

  An API server that has HTTPS_PROXY needs the list of "no-proxy" to call it; kubeadm
  copies its shell's variables to /etc/kubernetes/manifests/kube-apiserver.yaml.

Keeping your Secret:
  Into a pipe, the namespace is left out if the cluster has it already, so that
  kubectl delete keeps it; give both commands the same --context. A file always
  gets it, so use one for kubectl apply --prune. Annotations keep it from Argo CD,
  Flux and Helm, and the webhook refuses any other deletion while it is installed.
  So "kubectl delete -f FILE" spares it the first time, but not a second.`,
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
