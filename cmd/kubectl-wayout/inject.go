package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/wayout/wayout/cmd/internal/cli"
	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/inject"
	"github.com/wayout/wayout/internal/files"
)

// maxManifestSize is the limit on a file. Each of its documents has the limits of package edit.
const maxManifestSize = 64 << 20

const injectHelp = `Inject reads manifests, gives every workload the proxy and its CAs, and writes
them to standard output, with a Secret for the password and the CAs. Other
documents pass through unchanged, and the same input gives the same output.

With --image, each pod gets the relay as a sidecar, which logs in to the proxy
and keeps calls inside the cluster direct. It needs Kubernetes 1.29. Without it,
pods get variables alone, and new settings or a new Service restart them.

The settings are HTTP_PROXY, HTTPS_PROXY and NO_PROXY of this environment, or
under "wayout exec" those that exec was given; a password then needs exec's
--share-password. A proxy on loopback is refused, since in a pod that address is
the pod's own. No cluster is contacted without --from-cluster, which reads the
Secret wayout-system/wayout-proxy or else OpenShift's proxy.

Injecting the output changes nothing, and new settings replace the old. To take
an injection out, inject with NO_PROXY='*' and no --trust.

It exits with 1 and writes nothing if there is no proxy or CA to inject, or if a
document is bad. Warnings go to standard error.

Workloads:
  Pods, pod templates and the built-in kinds that make pods are injected, also
  in a List. A warning names what is passed over: custom resources, OpenShift's
  Templates, Windows pods, pods with merged credentials, and those labelled
  wayout.dev/inject=disabled. Kubernetes refuses these changes to a Job or a Pod
  that exists, so delete it first.

  A container keeps its own variables, also those from envFrom. The names of
  the input's Services go direct. -n says where objects with no namespace will
  be applied, and changes none. Run kustomize first, since its namePrefix would
  rename the Secret.

  A file may have 64 MiB. A document may have 4 MiB, 8 MiB with its aliases
  written out, and 100 levels. A pod's containers may take 20,000 proxy and CA
  variables by envFrom. -f takes no directory or URL.

The Secret:
  The output holds the password, so do not commit it. So does Helm's record of
  the release, and whoever can run a pod in the namespace can read the Secret.

  With variables alone, pods carry wayout.dev/revision, an HMAC of the settings.
  A random key would change the output on each run, so its key is derived from
  the URLs that have a login. Whoever can read a pod can therefore test guesses
  at the password, though each costs 600,000 rounds of PBKDF2-HMAC-SHA-256.
  Choose one that is in no dictionary.

  A namespace's workloads share a Secret, named after the one that sorts first.
  If that changes, the pods restart once; --secret-name prevents it. Hooks of
  Helm and Argo CD get a Secret of their own, which is applied before them
  and deleted once their Jobs and Pods have succeeded.

  With a CA and variables alone it holds the public roots, and is too large for
  a plain apply. Use --server-side, or ServerSideApply=true in Argo CD. If Helm
  fails with "Too long", use --image.

Helm:
  Helm 4 takes a post-renderer as a plugin. Save this as wayout/plugin.yaml:

    apiVersion: v1
    type: postrenderer/v1
    name: wayout
    version: 1.0.0
    runtime: subprocess
    runtimeConfig:
      platformCommand:
        - command: kubectl-wayout
          args: [inject]

  Install it, and give it to every upgrade, or the pods lose the proxy:

    helm plugin install ./wayout
    helm upgrade --install shop ./chart --post-renderer wayout \
      --post-renderer-args --trust=proxy-ca.pem

  Helm 3 takes "--post-renderer kubectl-wayout --post-renderer-args inject"
  instead, and does not pass it hooks.

  Helm reaches the API server by the same environment. To keep the two apart,
  pass --from-cluster, with --context in place of Helm's --kube-context. Pass -n
  if only some workloads name the release's namespace. Helm hides the warnings;
  to see them, pipe "helm template" into inject.`

type injectFlags struct {
	files, trust []string
	fromCluster  bool
	image        string
	loginSecret  string
	secretName   string
}

func injectCommand(k kubeconfig) *cobra.Command {
	var flags injectFlags
	cmd := &cobra.Command{
		Use:   "inject [-f FILE]... [--image IMAGE] [--trust FILE]...",
		Short: "Add the proxy and its CAs to the workloads in manifests",
		Long:  injectHelp,
		Example: `  kubectl wayout inject -f app.yaml --trust proxy-ca.pem | kubectl apply --server-side -f -
  kubectl kustomize . | kubectl wayout inject --from-cluster --image registry.example.com/wayout:1`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := flags.check(cmd); err != nil {
				return err
			}
			return flags.run(cmd.Context(), k)
		},
	}
	cmd.Flags().StringArrayVarP(&flags.files, "filename", "f", nil,
		"a `FILE` of manifests in YAML or JSON, or - for standard input, which is the default; repeatable")
	cmd.Flags().StringArrayVar(&flags.trust, "trust", nil,
		"a PEM, DER or .p7b `FILE` with CAs to trust beside the public ones; repeatable")
	cmd.Flags().BoolVar(&flags.fromCluster, "from-cluster", false, "take the settings, and the cluster's own addresses, from the cluster")
	cmd.Flags().StringVar(&flags.image, "image", "", "add the relay as a sidecar, from this `IMAGE` of wayout")
	cmd.Flags().StringVar(&flags.loginSecret, "login-secret", "",
		"the `NAME` of a Secret in the pods' namespace with the relay's login: username and password, or krb5.conf and krb5.keytab")
	cmd.Flags().StringVar(&flags.secretName, "secret-name", "",
		"the `NAME` of the Secret that is added; by default it is named after a workload")
	return cmd
}

func (f injectFlags) run(ctx context.Context, k kubeconfig) error {
	// Only the flag counts. A kubeconfig's namespace would make the output depend on who runs this.
	options := inject.Options{Namespace: *k.flags.Namespace, SecretName: f.secretName}
	settings, err := f.settings(ctx, k, &options)
	if err != nil {
		return err
	}
	plan, err := f.plan(settings)
	if err != nil {
		return err
	}
	if len(f.files) == 0 {
		f.files = []string{"-"}
	}
	inputs := make([]inject.File, len(f.files))
	for i, path := range f.files {
		if inputs[i], err = readManifests(path); err != nil {
			return err
		}
	}
	result, err := inject.Inject(inputs, plan, options)
	if err != nil {
		return err
	}
	for _, warning := range slices.Concat(f.settingsWarnings(settings), f.omissionWarnings(result.Omissions), f.streamWarnings(result)) {
		printWarning(warning)
	}
	_, err = os.Stdout.Write(result.Text)
	return err
}

func printWarning(text string) { fmt.Fprintln(os.Stderr, "wayout: warning:", cli.OneLine(text)) }

func (f injectFlags) check(cmd *cobra.Command) error {
	switch {
	case slices.Contains(f.files, ""):
		return cli.Usagef("-f needs the name of a file, and got an empty one")
	case slices.Contains(f.trust, ""):
		return cli.Usagef("--trust needs the name of a file, and got an empty one")
	case cmd.Flags().Changed("image") && (f.image == "" || strings.ContainsFunc(f.image, unicode.IsSpace)):
		return cli.Usagef("--image needs the name of an image, with no spaces, and got %q", f.image)
	case f.secretName != "" && (len(f.secretName) > inject.MaxSecretName || len(validation.IsDNS1123Subdomain(f.secretName)) > 0):
		return cli.Usagef("--secret-name takes up to %d lower-case letters, digits, dashes and dots, with a letter or digit at each end",
			inject.MaxSecretName)
	case cmd.Flags().Changed("login-secret") && len(validation.IsDNS1123Subdomain(f.loginSecret)) > 0:
		return cli.Usagef("--login-secret needs the name of a Secret, without its namespace")
	case f.loginSecret != "" && f.image == "":
		return cli.Usagef("--login-secret needs --image, since only the relay reads it")
	case len(f.files) == 0 && term.IsTerminal(int(os.Stdin.Fd())): //nolint:gosec // A descriptor fits an int.
		return cli.Usagef("give the manifests with -f FILE, or on standard input")
	}
	return nil
}

func readManifests(path string) (inject.File, error) {
	name, source := "standard input", os.Stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return inject.File{}, err
		}
		defer file.Close()
		name, source = path, file
	}
	data, err := io.ReadAll(io.LimitReader(source, maxManifestSize+1))
	if err != nil {
		return inject.File{}, err
	}
	text, err := files.Decode(data)
	if max(len(data), len(text)) > maxManifestSize {
		return inject.File{}, fmt.Errorf("%s is %w of %d MiB", name, files.ErrTooLarge, maxManifestSize>>20)
	}
	if err != nil {
		return inject.File{}, fmt.Errorf("%s: %w", name, err)
	}
	return inject.File{Name: name, Text: text}, nil
}
