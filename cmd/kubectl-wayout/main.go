// Command kubectl-wayout is a kubectl plugin that finds the pods that will fail
// behind a proxy, and mends them. See "kubectl wayout help".
//
// It exits with 0 if all is well, 1 if a check failed or the input was
// refused, and 2 on wrong usage.
package main

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/wayout/wayout/cmd/internal/cli"
)

// completerName is the program that kubectl runs to complete this plugin's
// arguments. A link of that name to this binary serves.
const completerName = "kubectl_complete-wayout"

// version can be set with -ldflags "-X main.version=...".
var version string

func main() {
	// client-go logs failures that it also returns, and the commands report those.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))

	root := rootCommand()
	if strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe") == completerName {
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, os.Args[1:]...))
	}
	os.Exit(cli.Run(root))
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "kubectl-wayout",
		Short: "Find the pods that will fail behind a corporate proxy, and mend them",
		Long: `Find the pods that will fail behind a corporate proxy, and mend them.

Start with "audit". The webhook, which "manifests" installs, gives the proxy to
each new pod in the namespaces that opt in; "inject" edits manifests instead.

The cluster's settings are the Secret wayout-system/wayout-proxy, even if it names
no proxy, or else OpenShift's Proxy/cluster. With neither, the cluster has no
proxy, whatever this machine's variables say.

The plugin takes kubectl's flags after "wayout". It reaches the API server by the
kubeconfig's proxy-url, or else by HTTPS_PROXY, ALL_PROXY and NO_PROXY, and logs
in to the proxy by Basic, NTLM or Kerberos.

For kubectl to complete its arguments, put a link to it named
kubectl_complete-wayout on your PATH.

Each command exits with 0 if all is well, 1 if a check failed or the input was
refused, and 2 on wrong usage.`,
		Annotations: map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl wayout"},
	}
	config := newKubeconfig(root)
	root.AddCommand(auditCommand(config))
	root.AddCommand(injectCommand(config))
	root.AddCommand(manifestsCommand(config))
	root.AddCommand(noProxyCommand(config))
	root.AddCommand(webhookCommand(config))
	root.AddCommand(doctorCommand(config), launcherCommand())
	cli.AddVersion(root, version)
	return root
}
