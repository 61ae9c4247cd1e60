package main

import (
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wayout/wayout/cmd/internal/cli"
	"github.com/wayout/wayout/cmd/wayout/internal/environ"
	"github.com/wayout/wayout/cmd/wayout/internal/explain"
	"github.com/wayout/wayout/internal/redact"
	"github.com/wayout/wayout/internal/rules"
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
	runtimes := strings.Fields(strings.Trim(fmt.Sprint(dialect.Runtimes()), "[]"))
	formats := []string{"shell", "env", "json"}
	cmd := &cobra.Command{
		Use:   "env --for RUNTIME",
		Short: "Print proxy variables with which another runtime decides as wayout does",
		Long: `Print proxy variables with which another runtime decides as wayout does.

What the runtime cannot express is named on standard error, and goes through
the proxy. An entry that it reads more widely, such as .svc, is kept and named.
The output holds the proxy's password, if it has one.

Inside wayout exec it prints the real settings, and not the relay. With --trust
it also names bundles, which it keeps in the user's cache directory.`,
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
		t, err := dialect.Translate(dialect.Runtime(runtime), in.rules, dialect.Options{Targets: in.urls, Budget: budget})
		if err != nil {
			return err
		}
		variables, err := completeVariables(t.Environ(), trusted)
		if err != nil {
			return err
		}
		printWarnings(in, t.Omissions)
		return printVariables(variables, format, source.from == "")
	}
	return cmd
}

// completeVariables returns a translation's variables with those for --trust,
// and with Java's options joined to the ones that the user has.
func completeVariables(translated environ.List, trusted trustFlag) ([]string, error) {
	extra, err := trusted.read()
	if err != nil {
		return nil, err
	}
	own, _ := outsideExec(os.Environ()) // The proxy variables are not read here.
	javaOptions := environ.SplitJavaOptions(translated.Get("JAVA_TOOL_OPTIONS"))
	variables := translated.With("JAVA_TOOL_OPTIONS", "")
	if len(extra) > 0 {
		bundles, err := cachedBundles(own, extra)
		if err != nil {
			return nil, err
		}
		variables = variables.Merge(bundles.Variables)
		javaOptions = append(javaOptions, bundles.JavaOptions...)
	} else if temporaryFile.MatchString(os.Getenv("SSL_CERT_FILE")) {
		fmt.Fprintln(os.Stderr, "wayout: note: the bundles of exec --trust end with its command; give env --trust too, for lasting ones")
	}
	if len(javaOptions) == 0 {
		return variables, nil
	}
	joined := own.SetJavaOptions(javaOptions)
	for i, name := range environ.JavaVariables {
		if i == 0 || joined.Get(name) != own.Get(name) {
			variables = variables.With(name, joined.Get(name))
		}
	}
	return variables, nil
}

// printWarnings says on standard error where the variables may not do what the
// settings meant.
func printWarnings(in input, omissions []dialect.Omission) {
	for _, note := range in.Notes {
		fmt.Fprintln(os.Stderr, "wayout: note:", cli.OneLine(note))
	}
	config := in.rules.Config()
	proxies := config.HTTPProxy + config.HTTPSProxy + config.AllProxy
	if environ.List(in.Environ).Get(recordVariable) == recordNoPassword && !strings.Contains(proxies, "@") {
		fmt.Fprintln(os.Stderr,
			"wayout: note: the proxy's password is missing, because wayout exec withheld it; give exec --share-password")
	}
	for _, finding := range in.Findings {
		fmt.Fprintln(os.Stderr, "wayout: finding:", redact.Escape(finding.String()))
	}
	for _, finding := range in.rules.Findings() {
		// An entry that only other programs misread is mended by the translation.
		if finding.Entry != "" && finding.Code != "entry-unportable" {
			fmt.Fprintln(os.Stderr, "wayout: finding:", cli.OneLine(finding.String()))
		}
	}
	for _, o := range omissions {
		label := "not expressed"
		if o.Code == dialect.OmissionEntryWidened || o.Code == dialect.OmissionAPIServerName {
			label = "widened"
		}
		fmt.Fprintf(os.Stderr, "wayout: %s: %s: %s\n", label, cli.OneLine(o.Entry), cli.OneLine(o.Why))
	}
}

// printVariables writes the variables in one of the formats of --format.
// inherited says that the settings came from the calling shell: a password that
// is already in its variable there is then referred to, and not printed.
func printVariables(variables []string, format string, inherited bool) error {
	for _, pair := range variables {
		if name, _, _ := strings.Cut(pair, "="); format == "env" && strings.ContainsAny(pair, "\r\n") {
			return fmt.Errorf("%s has a line break, which --format env cannot hold", name)
		}
	}
	object := map[string]string{}
	for _, pair := range variables {
		name, value, _ := strings.Cut(pair, "=")
		switch {
		case format == "json":
			object[name] = value
		case format == "env":
			fmt.Println(escapeUserinfo(name, value))
		case value == "":
			fmt.Println("unset", name)
		case inherited && strings.Contains(value, "@") && strings.TrimSuffix(os.Getenv(name), "/") == value:
			// A shell without the variable must stop, or its clients would go direct.
			fmt.Printf("export %s=\"${%[1]s:?is not set in this shell, so export it before running wayout env}\"\n", name)
		default:
			fmt.Printf("export %s=%s\n", name, explain.ShellQuote(value))
		}
	}
	if format == "json" {
		return cli.PrintJSON(object)
	}
	return nil
}

// escapeUserinfo returns a line for an env file. Some readers take quotes
// literally and others expand $, so the credentials get neither.
func escapeUserinfo(name, value string) string {
	u, err := url.Parse(value)
	if err != nil || u.User == nil {
		return name + "=" + value
	}
	escape := func(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }
	user := escape(u.User.Username())
	if password, ok := u.User.Password(); ok {
		user += ":" + escape(password)
	}
	host := strings.ReplaceAll(u.Host, "%", "%25") // before an IPv6 zone
	return fmt.Sprintf("%s=%s://%s@%s", name, u.Scheme, strings.ReplaceAll(user, "~", "%7E"), host)
}
