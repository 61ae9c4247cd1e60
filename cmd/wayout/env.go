package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wayout/wayout/cmd/internal/cli"
	"github.com/wayout/wayout/cmd/wayout/internal/environ"
	"github.com/wayout/wayout/cmd/wayout/internal/explain"
	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
)

// envCommand returns "wayout env".
func envCommand() *cobra.Command {
	var (
		source          = settingsFlags{outsideExec: true}
		trusted         trustFlag
		runtime, format string
		targets         []string
		budget          int
		asJSON          bool
	)
	runtimes := strings.Fields(strings.Trim(fmt.Sprint(explain.Runtimes()), "[]"))
	formats := []string{"shell", "env", "json"}
	cmd := &cobra.Command{
		Use:   "env --for RUNTIME",
		Short: "Print proxy variables with which another runtime decides as wayout does",
		Long: `Print proxy variables with which another runtime decides as wayout does.

What the runtime cannot express is named on standard error, and goes through
the proxy. An entry that it reads more widely, such as .svc, is kept and named.
Entries that it ignores stay in the list, for other programs, but those that it
would misread are dropped and named. The status is 1 if the runtime cannot use
this kind of proxy, or the list is past Linux's 128 KiB for a variable.

For a runtime without CIDRs, blocks are spelled out as addresses, smallest
first, up to --budget. Name the hosts of a larger block with --target. The
in-cluster API address is always covered. In a pod, and without --from, so are
.svc, the cluster's domain, the metadata addresses, the hosts file's names and
the pod's headless Service. Other Services' short names need an entry.

The output holds the proxy's password. The shell format omits it where a
variable is already right, so save settings with --format env, for Docker or
systemd, or json. Both give an empty value for a variable to unset. As Docker
takes quotes literally, the env format refuses a value that needs them.

Java's options keep your own. Java 8 ignores a JAVA_TOOL_OPTIONS of 1,024 bytes
or more, so a longer list goes in JDK_JAVA_OPTIONS, for Java 9 and later. The
-Dwayout.quote properties only quote the options for a shell.

With --trust it also names bundles of CAs for every runtime, which it keeps in
the user's cache directory.

Inside wayout exec it prints the real settings, and not the relay. It gives
status 1, and says what to do, if they would lack something that exec supplies:

  the password        give exec --share-password, with the login in the URL
  the CAs of --trust  give env --trust too
  NTLM or Kerberos    run the program under exec, or behind wayout serve
  a PAC script        run the program under exec --pac

It contacts no proxy, so it cannot tell that one takes a plain user only by NTLM.`,
		Example: `  eval "$(wayout env --for httpx --target https://10.152.183.1)"`,
		Args:    cobra.NoArgs,
	}
	source.register(cmd)
	trusted.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&runtime, "for", "", "the `RUNTIME`: one of "+strings.Join(runtimes, ", "))
	flags.StringArrayVar(&targets, "target", nil, "a `URL` whose exact host is listed if it should go direct; repeatable")
	flags.StringVar(&format, "format", "shell", "one of "+strings.Join(formats, ", "))
	flags.BoolVar(&asJSON, "json", false, "the same as --format json")
	flags.IntVar(&budget, "budget", rules.DefaultBudget, "the most addresses to spell out for a runtime without CIDRs")
	complete(cmd, "for", runtimes...)
	complete(cmd, "format", formats...)

	cmd.RunE = func(*cobra.Command, []string) error {
		if asJSON && !flags.Changed("format") {
			format = "json"
		}
		switch {
		case asJSON && format != "json":
			return cli.Usagef("--json and --format %s cannot be combined", format)
		case !slices.Contains(runtimes, runtime):
			return cli.Usagef("--for must be one of %s", strings.Join(runtimes, ", "))
		case !slices.Contains(formats, format):
			return cli.Usagef("--format must be one of %s", strings.Join(formats, ", "))
		case budget < 0:
			return cli.Usagef("--budget is negative")
		case budget == 0:
			budget = -1 // dialect.Options takes zero for the default
		}
		in, err := source.load(targets)
		if err != nil {
			return err
		}
		if err := checkScheme(in.Environ, in.rules); err != nil {
			return err
		}
		if source.from == "" && len(trusted) == 0 && temporaryFile.MatchString(os.Getenv("SSL_CERT_FILE")) {
			return errors.New("the bundles of exec --trust end with its command; give env --trust too, for lasting ones")
		}
		own, _ := outsideExec(os.Environ()) // The proxy variables are not read here.
		trustVariables, trustOptions, err := trustSettings(trusted, own)
		if err != nil {
			return err
		}
		java := javaSettings{own: own, trust: trustOptions, inEnvFile: format == "env"}
		options := dialect.Options{Targets: in.urls, Budget: budget, Shared: true}
		t, err := dialect.Translate(dialect.Runtime(runtime), in.rules, options)
		if options.JavaBytes = java.room(t.Environ()); options.JavaBytes > 0 {
			t, err = dialect.Translate(dialect.Runtime(runtime), in.rules, options)
		}
		if err != nil {
			return err
		}
		isCut := func(o dialect.Omission) bool { return o.Code == dialect.OmissionListTooLong }
		if runtime == string(dialect.Java) && slices.ContainsFunc(t.Omissions, isCut) { // The others keep every given entry.
			return errors.New("in Java's form, NO_PROXY is past Linux's limit of 128 KiB for a variable; run it under wayout exec")
		}
		variables, err := java.join(environ.List(t.Environ()).Merge(trustVariables))
		if err != nil {
			return err
		}
		inherited := source.from == ""
		if format == "shell" && inherited && runtime != string(dialect.Go) && listsDiffer(in.rules) {
			variables = variables.With("NO_PROXY", "") // It is left as it is, for Go, which alone prefers it.
		}
		if err := printVariables(variables, format, inherited); err != nil {
			return err
		}
		printWarnings(in, t)
		return nil
	}
	return cmd
}

// trustSettings returns the variables and Java's options for --trust.
func trustSettings(trusted trustFlag, own environ.List) (variables environ.List, javaOptions []string, err error) {
	extra, err := trusted.read()
	if err != nil || len(extra) == 0 {
		return nil, nil, err
	}
	bundles, err := cachedBundles(own, extra)
	if err != nil {
		return nil, nil, err
	}
	return bundles.Variables, bundles.JavaOptions, nil
}

// listsDiffer reports whether no_proxy outranks a NO_PROXY that has other entries.
func listsDiffer(r *proxy.Rules) bool {
	return slices.ContainsFunc(r.Findings(), func(f proxy.Finding) bool { return f.Code == "cases-differ" && f.Variable == "NO_PROXY" })
}

// printWarnings says on standard error, in one line for each kind, where the
// variables may not do what the settings meant.
func printWarnings(in input, t dialect.Translation) {
	warn := func(label, text string) { fmt.Fprintf(os.Stderr, "wayout: %s: %s\n", label, cli.OneLine(text)) }
	for _, note := range in.Notes {
		warn("note", note)
	}
	if v := environ.List(t.Environ()); v.Get("NODE_USE_ENV_PROXY") != "" && v.Get("http_proxy")+v.Get("https_proxy") != "" {
		warn("note", explain.NodeNote)
	}
	// The translation mends the rest, such as an entry that only other programs misread.
	lost := slices.DeleteFunc(in.rules.Findings(), func(f proxy.Finding) bool {
		return f.Code == "entry-unportable" || f.Entry == "" && f.Code != "cases-differ" && f.Code != "no-proxy-unused"
	})
	for _, line := range cli.FindingLines(slices.Concat(in.Findings, lost)) {
		warn("finding", line)
	}
	for _, same := range cli.Group(t.Omissions, func(o dialect.Omission) string { return string(o.Code) }) {
		label, example, others := "widened", same[0], same[1:]
		if example.Code != dialect.OmissionEntryWidened && example.Code != dialect.OmissionAPIServerName {
			label, example, others = "not expressed", same[len(same)-1], same[:len(same)-1] // Of blocks, the last is the largest.
		}
		likewise := cli.Likewise(others, func(o dialect.Omission) string { return o.Entry })
		warn(label, fmt.Sprintf("%.200s: %s%s", example.Entry, example.Why, likewise))
	}
}
