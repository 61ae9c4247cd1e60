package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/wayout/wayout/cmd/internal/cli"
	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/inject"
	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/files"
	"github.com/wayout/wayout/internal/trust"
	"github.com/wayout/wayout/internal/truststore"
	"github.com/wayout/wayout/proxy"
)

// maxManifestSize is the limit on a file. Each of its documents has the limits of package edit.
const maxManifestSize = 64 << 20

type injectFlags struct {
	files, trust []string
	fromCluster  bool
	secretName   string
}

func injectCommand(k kubeconfig) *cobra.Command {
	var flags injectFlags
	cmd := &cobra.Command{
		Use:   "inject [-f FILE]... [--trust FILE]...",
		Short: "Add the proxy and its CAs to the workloads in manifests",
		Long: `Inject reads manifests, gives every workload the proxy and its CAs, and writes
them to standard output, with a Secret for the password and the CAs. Other
documents pass through unchanged, and the same input gives the same output.

The settings are HTTP_PROXY, HTTPS_PROXY and NO_PROXY of this environment. No
cluster is contacted, unless you ask for its settings with --from-cluster.`,
		Example: `  kubectl wayout inject -f app.yaml --trust proxy-ca.pem | kubectl apply --server-side -f -
  kubectl kustomize . | kubectl wayout inject --from-cluster`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return flags.run(cmd.Context(), k) },
	}
	cmd.Flags().StringArrayVarP(&flags.files, "filename", "f", nil,
		"a `FILE` of manifests in YAML or JSON, or - for standard input, which is the default; repeatable")
	cmd.Flags().StringArrayVar(&flags.trust, "trust", nil,
		"a PEM, DER or .p7b `FILE` with CAs to trust beside the public ones; repeatable")
	cmd.Flags().BoolVar(&flags.fromCluster, "from-cluster", false, "take the settings, and the cluster's own addresses, from the cluster")
	cmd.Flags().StringVar(&flags.secretName, "secret-name", "",
		"the `NAME` of the Secret that is added; by default it is named after a workload")
	return cmd
}

func (f injectFlags) run(ctx context.Context, k kubeconfig) error {
	if err := f.check(); err != nil {
		return err
	}
	rules, err := f.rules(ctx, k)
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
	// Only the flag counts. A kubeconfig's namespace would make the output depend on who runs this.
	result, err := inject.Inject(inputs, rules, inject.Options{Namespace: *k.flags.Namespace, SecretName: f.secretName})
	if err != nil {
		return err
	}
	for _, warning := range slices.Concat(injectSettingsWarnings(rules), injectResultWarnings(result)) {
		printWarning(warning)
	}
	_, err = os.Stdout.Write(result.Text)
	return err
}

func printWarning(text string) { fmt.Fprintln(os.Stderr, "wayout: warning:", cli.OneLine(text)) }

func (f injectFlags) check() error {
	switch {
	case slices.Contains(f.files, ""):
		return cli.Usagef("-f needs the name of a file, and got an empty one")
	case slices.Contains(f.trust, ""):
		return cli.Usagef("--trust needs the name of a file, and got an empty one")
	case f.secretName != "" &&
		len(validation.IsDNS1123Subdomain(f.secretName+"-hooks"))+len(validation.IsDNS1123Subdomain(f.secretName)) > 0:
		return cli.Usagef("--secret-name takes up to 247 lower-case letters, digits, dashes and dots, with a letter or digit at each end")
	case len(f.files) == 0 && term.IsTerminal(int(os.Stdin.Fd())): //nolint:gosec // A descriptor fits an int.
		return cli.Usagef("give the manifests with -f FILE, or on standard input")
	}
	return nil
}

// rules returns the settings to inject. To have none is an error, since Helm
// hides warnings, and would roll out pods that have lost their proxy.
func (f injectFlags) rules(ctx context.Context, k kubeconfig) (*proxy.Rules, error) {
	config, err := f.settings(ctx, k)
	if err != nil {
		return nil, err
	}
	for _, path := range f.trust {
		bundle, err := trust.OpenCAs(path)
		if err != nil {
			return nil, fmt.Errorf("--trust: %w", err)
		}
		for _, note := range bundle.Notes() {
			printWarning(path + ": " + note)
		}
		config.TrustedCA = slices.Concat(config.TrustedCA, []byte("\n"), truststore.PEM(bundle.Certs))
	}
	switch {
	case config.HTTPProxy+config.HTTPSProxy+config.AllProxy != "", len(config.TrustedCA) > 0, config.NoProxy == "*":
		return config.Compile()
	case f.fromCluster:
		return nil, fmt.Errorf("there is nothing to inject: the cluster has no proxy or CA "+
			"in the Secret %s/%s or in OpenShift's Proxy/cluster", cluster.Namespace, cluster.SettingsSecret)
	default:
		return nil, errors.New("there is nothing to inject: set HTTPS_PROXY or HTTP_PROXY, or give --trust FILE or --from-cluster; " +
			"to take an earlier injection out, set NO_PROXY='*'")
	}
}

func (f injectFlags) settings(ctx context.Context, k kubeconfig) (proxy.Config, error) {
	if !f.fromCluster {
		config := proxy.FromEnvironment()
		// These describe where this command runs, such as a pod of a CI cluster.
		config.APIServer, config.CGI = "", false
		return config, nil
	}
	restConfig, err := k.restConfig()
	if err != nil {
		return proxy.Config{}, err
	}
	rules, err := cluster.Read(ctx, restConfig, func(err error) { printWarning(fault.Message(err)) })
	if err != nil {
		return proxy.Config{}, err
	}
	return rules.Config(), nil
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

// addressBlock matches an entry of NO_PROXY such as 10.96.0.0/12 or 10.*.
var addressBlock = regexp.MustCompile(`[\d:]/\d|\d\.\*`)

// injectSettingsWarnings says where settings that suit a workstation will not suit a pod.
func injectSettingsWarnings(rules *proxy.Rules) []string {
	warnings := cli.FindingLines(rules.Findings())
	proxiesFor := func(host string) (proxies []*url.URL) {
		for _, scheme := range []string{"http", "https"} {
			if via := rules.Route(&url.URL{Scheme: scheme, Host: host}).ProxyURL(); via != nil {
				proxies = append(proxies, via)
			}
		}
		return proxies
	}
	outside := proxiesFor("outside.invalid")
	if len(outside) == 0 {
		return warnings
	}
	if slices.ContainsFunc(outside, isOnLoopback) {
		warnings = append(warnings,
			"the proxy is on a loopback address, which in a pod is the pod itself; give an address that the cluster can reach")
	}

	var missing []string
	if len(proxiesFor("service.namespace.svc")) > 0 {
		missing = append(missing, ".svc")
	}
	// A cluster may have another domain, which then follows ".svc." in the list.
	list := rules.Config().NoProxy
	if len(proxiesFor("service.namespace.svc.cluster.local")) > 0 && !strings.Contains(list, ".svc.") {
		missing = append(missing, ".cluster.local")
	}
	if !addressBlock.MatchString(list) {
		missing = append(missing, "the cluster's Service and pod ranges")
	}
	if len(missing) > 0 {
		warnings = append(warnings, fmt.Sprintf(`NO_PROXY lacks %s, so the pods will send traffic for the cluster to the proxy; `+
			`add what "kubectl wayout no-proxy" prints`, strings.Join(missing, " and ")))
	}
	return warnings
}

func isOnLoopback(u *url.URL) bool {
	addr, err := netip.ParseAddr(u.Hostname())
	return err == nil && addr.IsLoopback() || u.Hostname() == "localhost"
}

func injectResultWarnings(result inject.Result) []string {
	var warnings []string
	kind := func(o inject.Omission) string { return fmt.Sprint(o.Code, o.Workloads) }
	for _, same := range cli.Group(result.Omissions, kind) {
		o := same[0]
		who := o.Workloads[0]
		if others := len(o.Workloads) - 1; others > 0 {
			who += fmt.Sprintf(" and %d more", others)
		}
		entries := cli.Group(same, func(o inject.Omission) string { return o.Entry }) // Go and Java may each miss one.
		likewise := cli.Likewise(entries[1:], func(of []inject.Omission) string { return of[0].Entry })
		warnings = append(warnings, fmt.Sprintf("%s: %s: %s: %s%s", who, o.Code, o.Entry, o.Why, likewise))
	}
	for _, name := range result.Passed {
		warnings = append(warnings, name+" is not injected: it is not a built-in workload with a pod template")
	}
	for _, name := range result.Large {
		warnings = append(warnings,
			name+` is too large for the annotation of 256 KiB that a plain "kubectl apply" writes; run "kubectl apply --server-side"`)
	}
	if result.RootCopies > 2 {
		warnings = append(warnings, fmt.Sprintf("%d Secrets hold the public roots, and a Helm release has room for two; "+
			"if only some workloads name the release's namespace, give it with --namespace", result.RootCopies))
	}
	return warnings
}
