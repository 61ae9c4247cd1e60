package main

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/wayout/wayout/cmd/internal/cli"
	"github.com/wayout/wayout/cmd/wayout/internal/explain"
	"github.com/wayout/wayout/cmd/wayout/internal/podroute"
	"github.com/wayout/wayout/proxy/dialect"
)

// explainCommand returns "wayout explain".
func explainCommand() *cobra.Command {
	var (
		source settingsFlags
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "explain [URL...]",
		Short: "Say which route a URL takes, why, and which clients disagree",
		Long: `Say which route a URL takes and why, and what other clients would do with the
same settings. Nothing is contacted, except DNS with --resolve or --pac or in a
pod, and the server of a PAC script.

A client that disagrees with wayout is marked "!", and one whose route is not
known "?". In a pod, wayout's route is that of wayout exec. With --pac, clients
are compared with the script's first route. --resolve looks names up on this
machine, even with --from.

With no URL, check the settings: list what is doubtful, print a cleaned-up
list, and exit with 1 if there is a finding. The status is also 1 if the
settings are refused or a URL has no route.

--json hides passwords, and has these stable fields. Releases may add more, and
reword why, fix, problem, notes and error.

  settings        httpProxy, httpsProxy, allProxy, noProxy, apiServer, cgi, source
  pac             the script's location
  notes[]         what was assumed about a --from file, or Node's version
  findings[]      code, variable, entry, problem, fix
  cleanedNoProxy  the list in its plainest spelling
  urls[]
    url           the scheme and host
    addresses     what --resolve found
    decision      direct, proxy, rule, variable, error, and reason: unset, listed,
                  loopback, api-server, pod, unlisted, pac or refused
    pac           the text that the script returned, and its routes
    clients[]     name, version, proxy, agrees, why, fix, and outcome: direct,
                  proxy, error or unknown`,
		Example: `  wayout explain https://10.152.183.1
  juju model-config | wayout explain --from -`,
	}
	source.register(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	route := addRouteFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		in, err := source.load(args)
		if err != nil {
			return err
		}
		script, err := route.openScript(cmd.Context(), nil)
		if err != nil {
			return err
		}
		router := explain.Router{Rules: in.rules, Resolver: route.resolver(), Script: script}
		if source.from == "" {
			router.Pod = podroute.Detect()
		}
		report := explain.New(cmd.Context(), router, in.Environ, in.Notes, in.urls)
		report.Findings = slices.Insert(report.Findings, 0, in.Findings...)
		if asJSON {
			err = cli.PrintJSON(report)
		} else {
			printExplanation(report)
		}
		refused := slices.ContainsFunc(report.URLs, func(u explain.URL) bool { return u.Decision.Err() != nil })
		if err == nil && (refused || len(args) == 0 && len(report.Findings) > 0) {
			return cli.ExitCode(1)
		}
		return err
	}
	return cmd
}

// printExplanation writes a report for people. A client that disagrees is marked
// "!", and one whose route is not known "?".
func printExplanation(r explain.Report) {
	for _, u := range r.URLs {
		cli.PrintLine("%s", u.URL)
		cli.PrintLine("  wayout    %v", u.Decision)
		if u.PAC != nil && u.PAC.Returned != "" {
			cli.PrintLine("%12sthe script returned %q", "", u.PAC.Returned)
		}
		if len(u.Addresses) > 0 {
			cli.PrintLine("%12sresolves to %v", "", u.Addresses)
		}
		for _, c := range u.Clients {
			route := cmp.Or(c.Proxy, string(c.Outcome))
			if c.Proxy != "" {
				route = "through " + route
			}
			switch {
			case c.Agrees:
				cli.PrintLine("  %-9s %s", c.Name, route)
				continue
			case c.Outcome == dialect.Unknown:
				cli.PrintLine("? %-9s unknown: %s", c.Name, cli.OneLine(c.Why))
			default:
				cli.PrintLine("! %-9s %s, which disagrees: %s", c.Name, route, cli.OneLine(c.Why))
			}
			if c.Fix != "" {
				cli.PrintLine("%12sfix: %s", "", c.Fix)
			}
		}
		cli.PrintLine("")
	}
	if len(r.URLs) == 0 {
		cli.PrintLine("settings: %v", r.Settings)
		if r.PAC != "" {
			cli.PrintLine("PAC script: %s", r.PAC)
		}
	}
	for _, note := range r.Notes {
		cli.PrintLine("note: %v", cli.OneLine(note))
	}
	for _, line := range cli.FindingLines(r.Findings) {
		cli.PrintLine("finding: %s", cli.OneLine(line))
	}
	if len(r.URLs) == 0 {
		if len(r.Findings) == 0 {
			cli.PrintLine("no findings")
		}
		cli.PrintLine("cleaned-up list: %v", cmp.Or(r.CleanedNoProxy, "(empty)"))
	}
}
