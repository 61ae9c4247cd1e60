package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/yaml"

	"github.com/wayout/wayout/cmd/internal/cli"
	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/audit"
	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
)

const auditHelp = `List the workloads that will fail behind the proxy, or leak its password, worst first.

It works out each container's variables as the kubelet does, and compares them
with the cluster's settings: the Secret wayout-system/wayout-proxy, or else
OpenShift's Proxy/cluster. It also looks for Services' addresses in variables,
commands, exec probes and ConfigMaps. Where a container uses its pod's relay, it
checks the relay. It passes over pods that have finished, are being deleted or
have the label wayout.dev/inject=disabled, and wayout.dev/skip-containers.

It only reads, and prints no password. It exits with 1 if a finding is an error
or the pods cannot be listed. docs/reference/codes.md lists the codes.

With --preview it says what labelling a namespace would change: what the webhook
would give each pod when that is made anew, and what would then fail. It assumes
the relay, unless the webhook, cluster, namespace or pod rules that out.

Each code is reported once for each container of a top owner, such as a
Deployment. -o wide adds how many pods have the fault, and names one. JSON and
YAML have findings[], with code, severity, namespace, kind, name, container,
problem and fix. The container is empty for a whole pod, and the kind is Cluster
for what concerns all pods.

It needs the right to list pods. Each other missing right gives one "unknown":
  get        namespaces, and the ConfigMaps and Secrets that pods refer to
  get, list  Services, the cluster's settings, and what "no-proxy" reads
  list       the pods' owners and, with -A, Secrets (metadata only)
  get        the webhook's Deployment, with --preview

It sees only pods, so it misses a CronJob between runs. It cannot see into an
image or a process, and does not contact the proxy. It reads ConfigMaps and
Secrets as they are now, though a container has the values from its start.`

// auditFlags are the flags of audit.
type auditFlags struct {
	allNamespaces bool
	selector      string
	output        string
	noHeaders     bool
	preview       bool
	templates     *genericclioptions.KubeTemplatePrintFlags
}

func auditCommand(k kubeconfig) *cobra.Command {
	f := auditFlags{templates: genericclioptions.NewKubeTemplatePrintFlags()}
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "List the workloads that will fail behind the proxy, or leak its password",
		Long:  auditHelp,
		Example: `  kubectl wayout audit -A
  kubectl wayout audit -n shop -l app=web -o json
  kubectl wayout audit -n shop --preview

  # Fail a pipeline on warnings too
  kubectl wayout audit -A -o json | jq -e 'all(.findings[]; .severity == "info")'`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return f.run(cmd, k) },
	}
	cmd.Flags().BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "audit every namespace")
	cmd.Flags().StringVarP(&f.selector, "selector", "l", "", "audit only the pods with these labels, as in app=web")
	cmd.Flags().StringVarP(&f.output, "output", "o", "", "one of "+strings.Join(f.formats(), ", "))
	cmd.Flags().BoolVar(&f.noHeaders, "no-headers", false, "print the table without its first line")
	cmd.Flags().BoolVar(&f.preview, "preview", false, "judge the pods as the webhook would make them if their namespace opted in")
	f.templates.AddFlags(cmd)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(f.formats(), cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}

func (f *auditFlags) formats() []string {
	return slices.Concat([]string{"json", "yaml", "wide"}, f.templates.AllowedFormats())
}

func (f *auditFlags) run(cmd *cobra.Command, k kubeconfig) error {
	printReport, err := f.printer()
	if err != nil {
		return err
	}
	if _, err := labels.Parse(f.selector); err != nil {
		return cli.Usagef("--selector: %w", err)
	}
	options := audit.Options{Selector: f.selector, Preview: f.preview}
	config, err := k.restConfig()
	if err != nil {
		return err
	}
	if !f.allNamespaces {
		options.Namespace, err = k.namespace()
		if err != nil {
			return err
		}
	}
	result, err := audit.Run(cmd.Context(), config, options)
	if err != nil {
		return err
	}
	if err := printReport(auditReport{result.Findings}); err != nil {
		return err
	}
	if f.output == "" || f.output == "wide" {
		if result.NoSettings {
			fmt.Fprintf(os.Stderr, "No Secret %s/%s names a proxy, so pods with none pass, and the webhook gives none.\n",
				cluster.Namespace, cluster.SettingsSecret)
		}
		fmt.Fprintln(os.Stderr, cli.OneLine(auditSummary(result, options)))
	}
	if slices.ContainsFunc(result.Findings, func(f audit.Finding) bool { return f.Severity == audit.Error }) {
		return cli.ExitCode(1)
	}
	return nil
}

// An auditReport is what every format but the table shows.
type auditReport struct {
	Findings []audit.Finding `json:"findings"`
}

// printer returns the function that prints a report in the chosen format.
func (f *auditFlags) printer() (func(auditReport) error, error) {
	switch {
	case f.output == "json":
		return cli.PrintJSON[auditReport], nil
	case f.output == "yaml":
		return printAuditYAML, nil
	case f.output == "wide", f.output == "" && *f.templates.TemplateArgument == "":
		return f.printTable, nil
	}
	template, err := f.templates.ToPrinter(cmp.Or(f.output, "go-template"))
	if genericclioptions.IsNoCompatiblePrinterError(err) {
		return nil, cli.Usagef("--output %q is not one of %s", f.output, strings.Join(f.formats(), ", "))
	}
	if err != nil {
		return nil, cli.Usagef("--output: %w", err)
	}
	return func(report auditReport) error {
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&report)
		if err != nil {
			return err
		}
		var text strings.Builder
		if err := template.PrintObj(&unstructured.Unstructured{Object: fields}, &text); err != nil {
			return err
		}
		_, err = fmt.Print(text.String())
		return err
	}, nil
}

func printAuditYAML(report auditReport) error {
	text, err := yaml.Marshal(report)
	if err != nil {
		return err
	}
	_, err = os.Stdout.Write(text)
	return err
}

// printTable prints a row for each finding. Only the wide table names a pod.
func (f *auditFlags) printTable(report auditReport) error {
	table := &metav1.Table{ColumnDefinitions: []metav1.TableColumnDefinition{
		{Name: "Severity"}, {Name: "Code"}, {Name: "Namespace"}, {Name: "Workload"}, {Name: "Container"},
		{Name: "Pods", Priority: 1}, {Name: "Example", Priority: 1}, {Name: "Problem and fix"},
	}}
	for _, found := range report.Findings {
		var cells []any
		for _, text := range []string{
			string(found.Severity), string(found.Code), found.Namespace, found.Kind + "/" + found.Name, found.Container,
			fmt.Sprint(found.Pods), found.Pod, found.Problem + ". Fix: " + found.Fix + ".",
		} {
			cells = append(cells, cmp.Or(cli.OneLine(text), "<none>"))
		}
		table.Rows = append(table.Rows, metav1.TableRow{Cells: cells})
	}
	return printers.NewTablePrinter(printers.PrintOptions{Wide: f.output == "wide", NoHeaders: f.noHeaders}).PrintObj(table, os.Stdout)
}

// auditSummary says how much was checked, so that a mistyped namespace does not
// pass for a healthy one.
func auditSummary(result audit.Result, options audit.Options) string {
	count := map[audit.Severity]int{}
	for _, f := range result.Findings {
		count[f.Severity]++
	}
	scope := "all namespaces"
	if options.Namespace != "" {
		scope = "namespace " + options.Namespace
	}
	if options.Preview {
		scope += ", as the webhook would make them"
	}
	return fmt.Sprintf("Checked %s in %s: %s, %s, %d info.",
		counted(result.Pods, "pod"), scope,
		counted(count[audit.Error], "error"), counted(count[audit.Warning], "warning"), count[audit.Info])
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
