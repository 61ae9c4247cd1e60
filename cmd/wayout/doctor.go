package main

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wayout/wayout/cmd/internal/cli"
	"github.com/wayout/wayout/cmd/internal/diagnosis"
	"github.com/wayout/wayout/cmd/internal/loginflags"
	"github.com/wayout/wayout/cmd/wayout/internal/doctor"
	"github.com/wayout/wayout/cmd/wayout/internal/podroute"
	"github.com/wayout/wayout/cmd/wayout/internal/relay"
	"github.com/wayout/wayout/internal/cloudconfig"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/pac"
)

const doctorHelp = `Find the real cause of a failure: the network, trust or identity.

Run it where the program fails, as the same user, and with --resolve or --pac if
the program has those. It prints each check and then the first cause, which is
the failure to mend first. It exits with 1 if a check fails. A skipped check
fails nothing, and is named after "Not checked:". The output names hosts, files,
users and roles, but no token, password, key, or URL's path or query.

Checks:
  settings    The proxy variables. If they are unreadable, nothing is contacted.
  each URL    One GET, the certificate, interception and the clock. A status
              under 500 passes, and a clock over 5 minutes off fails.
  kubernetes  In a pod, who the API server takes the service account for.
  kubeconfig  If kubectl would take a proxy, one request for /version, with no
              credentials. It only warns. KUBECONFIG=/dev/null turns it off.
  clouds      A login with the cloud config, or with AWS or Azure credentials
              in the environment. As in AWS's SDK, a profile's
              credential_process is run. See docs/reference/clouds.md.

Besides those endpoints it contacts only the proxy, its Kerberos KDC and a PAC
script's server. After a network failure it tries the other route (direct in
place of proxied, or the reverse), which learns only the host and port. It never
tries a link-local address through the proxy.

It warns where kubectl, curl, Python or Java will fail, though Go does not. For
that it reads their CA files and variables, and runs none of them, so it misses
settings in code or in a file such as .curlrc. It speaks for the clients on the
PATH, or for all if none is there. Give it an https URL to have a chain judged.
Outside Linux, it does not compare what curl and urllib trust.

Interception is all but certain if the proxy's headers arrive inside TLS, or the
direct route shows another issuer. An unknown issuer is only a suspicion, and a
trusted interceptor that leaves no trace looks like a private CA.

--save-ca saves the highest CA that signs the server's chain, and sends no
request. Anyone on the way could have sent that CA, so have the proxy's owner
confirm the fingerprint before you trust it.

In a pod with no shell, use "kubectl wayout doctor POD". Or put this static
binary in the image and run "kubectl exec POD -- /wayout doctor".

--json prints these stable fields; docs/reference/codes.md lists the codes:
  ok            whether no check failed
  firstCause    a failed check: the settings or the clock, or else by cause
  checks[]      name, summary, fix, code, milliseconds,
                status (ok, failed, skipped, or disabled for an absent service),
                cause (unreachable, untrusted, misconfigured, rejected; in order),
                facts[] (name, value), steps[] (stage, milliseconds, failed)
  warnings[]    code, clients[], summary, fix; absent if there are none
  notChecked[]  what was skipped; absent if nothing was
Releases may add fields, and reword summary, fix and facts.`

func doctorCommand() *cobra.Command {
	var (
		options       doctor.Options
		out           diagnosis.Printer
		failOnWarning bool
	)
	cmd := &cobra.Command{
		Use:   "doctor [URL...]",
		Short: "Find the real cause: the network, trust or identity",
		Long:  doctorHelp,
		Example: `  wayout doctor https://management.azure.com
  wayout doctor --save-ca proxy-ca.pem https://example.com
  wayout doctor --cloud-config-file-path /etc/kubernetes/cloud.conf --service sharev2`,
	}
	flags := cmd.Flags()
	flags.BoolVar(&out.JSON, "json", false, "print JSON")
	flags.BoolVar(&failOnWarning, "fail-on-warning", false, "exit with 1 also if another client, such as kubectl or curl, will fail")
	flags.DurationVar(&options.Timeout, "timeout", 15*time.Second, "the deadline for all checks together")
	flags.StringArrayVar(&options.CAFiles, "ca-file", nil, "trust the CAs in this `FILE` too; repeatable")
	flags.StringVar(&options.SaveCA, "save-ca", "",
		"only save the URL's unknown CA in this new `FILE`, and print its fingerprint; trusts nothing")
	flags.BoolVar(&options.OtherRoute, "other-route", true,
		"after a failure, also probe the route that was not chosen, with no cloud credentials")
	flags.BoolVar(&options.Metadata, "metadata", false, "let checks contact the cloud's metadata service")
	flags.StringVar(&options.ConfigPath, "cloud-config-file-path", "", "a cloud config, with its credentials merged in")
	flags.StringVar(&options.Cloud, "cloud", "",
		"one of "+strings.Join(cloudconfig.Names(), ", ")+" (default: told from the config and the environment)")
	flags.StringVar(&options.OSCloud, "os-cloud", "", `openstack: the entry of clouds.yaml, or the [Global "name"] of cloud.conf`)
	flags.StringVar(&options.Service, "service", "", "openstack: a service to find in the catalogue, such as sharev2")
	flags.StringVar(&options.Bucket, "bucket", "", "aws: a bucket whose region to check")
	flags.StringVar(&options.ServiceAccountDir, "service-account-dir", "/var/run/secrets/kubernetes.io/serviceaccount",
		"where the pod's token and CA are")
	// These are for "kubectl wayout doctor", which runs doctor beside another container.
	flags.StringVar(&options.System.File, "system-ca-file", "", "take this bundle for the system's roots")
	flags.StringArrayVar(&options.System.Dirs, "system-ca-dir", nil, "with --system-ca-file, a directory of the system's roots")
	flags.BoolVar(&options.System.OwnPath, "only-installed", false, "warn only of clients that are on the PATH")
	flags.StringArrayVar(&options.NotChecked, "not-checked", nil, "name this in the verdict as not checked")
	for _, name := range []string{"system-ca-file", "system-ca-dir", "only-installed", "not-checked"} {
		flags.Lookup(name).Hidden = true
	}
	options.System.Files.AddFlags(flags)
	route := addRouteFlags(cmd)
	login := loginflags.Add(cmd)
	complete(cmd, "cloud", cloudconfig.Names()...)

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		cloud := cloudconfig.Lookup(options.Cloud)
		switch {
		case options.Timeout <= 0:
			return cli.Usagef("--timeout must be positive")
		case options.Cloud != "" && cloud == nil:
			return cli.Usagef("--cloud must be one of %s", strings.Join(cloudconfig.Names(), ", "))
		case options.ConfigPath == "" && (cloud != nil && !cloud.ConfigOptional || options.Service != "" || options.OSCloud != ""):
			return cli.Usagef("this check needs --cloud-config-file-path")
		}
		options.URLs, err = parseURLs(args)
		if err != nil {
			return err
		}
		options.Route.Resolver = route.resolver()
		if route.hasScript() {
			options.OpenScript = func(ctx context.Context) (*pac.Script, error) { return route.openScript(ctx, options.CAFiles) }
		}
		login.Apply(&options.Route)
		if cmd.Flags().Changed("save-ca") {
			if err := checkSaveCA(options); err != nil {
				return err
			}
		}
		if flags.Changed("service-account-dir") && os.Getenv("KUBERNETES_SERVICE_HOST") == "" {
			options.NotChecked = append(options.NotChecked, "kubernetes (KUBERNETES_SERVICE_HOST is not set)")
		}
		options.Environ, options.Pod = os.Environ(), podroute.Detect()
		if err := options.System.Adopt(); err != nil {
			return err
		}
		options.UnderExec = relay.IsURL(proxy.FromEnvironment().HTTPSProxy)
		report := doctor.Run(cmd.Context(), options, out.Result)
		err = out.Finish(report, closingLine(report, options))
		if err == nil && failOnWarning && len(report.Warnings) > 0 {
			return cli.ExitCode(1)
		}
		return err
	}
	return cmd
}

// closingLine returns what to say of a report with no failure or warning.
func closingLine(report diagnosis.Report, options doctor.Options) string {
	settings := proxy.FromEnviron(options.Environ)
	switch {
	case options.SaveCA != "":
		return ""
	case !slices.ContainsFunc(report.Checks[1:], func(r diagnosis.Result) bool { return r.Status != diagnosis.Skipped }):
		return "Only the settings were checked. Give a URL, or --cloud-config-file-path."
	case len(options.URLs) == 0 && options.ConfigPath+options.Cloud == "" && settings.HTTPSProxy+settings.AllProxy != "":
		return "No check failed. To try the proxy and its login, give a URL." // The API server may well go direct.
	}
	return diagnosis.NoFault
}

// checkSaveCA refuses arguments that do not go with --save-ca.
func checkSaveCA(options doctor.Options) error {
	switch {
	case options.SaveCA == "":
		return cli.Usagef("--save-ca needs a file's name")
	case len(options.URLs) != 1 || options.URLs[0].Scheme != "https":
		return cli.Usagef("--save-ca needs exactly one https URL")
	case options.ConfigPath+options.Cloud+options.Bucket != "":
		return cli.Usagef("--save-ca checks no cloud; run that check by itself")
	}
	return nil
}
