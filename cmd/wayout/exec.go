package main

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/wayout/wayout/cmd/internal/cli"
	"github.com/wayout/wayout/cmd/internal/execrecord"
	"github.com/wayout/wayout/cmd/wayout/internal/child"
	"github.com/wayout/wayout/cmd/wayout/internal/environ"
	"github.com/wayout/wayout/cmd/wayout/internal/podroute"
	"github.com/wayout/wayout/cmd/wayout/internal/relay"
	"github.com/wayout/wayout/proxy"
)

// execCommand returns "wayout exec".
func execCommand() *cobra.Command {
	var (
		trusted       trustFlag
		sharePassword bool
	)
	options := relay.Options{Failures: os.Stderr, TrustHint: trustHint}
	cmd := &cobra.Command{
		Use:   "exec [flags] [--] COMMAND [ARG...]",
		Short: "Run a command so that it follows wayout's routes",
		Long: `Run a command so that it follows wayout's routes.

The command's proxy variables point to a relay on loopback, which sends each
request directly or through the real proxy, and says on standard error why one
failed. The command's proxy variables do not hold the proxy's password, but
another variable that equals it, such as PGPASSWORD, is left as it is.
With no proxy set and no --pac, the command just runs. In a pod, the cluster's
names and the clouds' metadata addresses go direct, listed or not.

With --trust, the command's curl, wget, git, Python, Node, Java and Go also
trust the CAs in a file, by way of bundles that are removed when it ends.
--ca-file is only for an https:// proxy or the server of a PAC script. Every JVM
prints "Picked up JAVA_TOOL_OPTIONS", and a Node that is too old for proxies
gets a warning, unless a program such as make starts it.

A CIDR covers addresses, not names. With --resolve, an unlisted name goes direct
if the list covers all its addresses. Answers are kept for 10 s, and a name that
does not resolve within 5 s takes the proxy.

The relay ends with the command, so give a daemon the settings of wayout env.
--share-password lets every program in the command read the password. An exec
inside another, or in a pod with the relay as a sidecar, uses that relay.

The command inherits the open descriptors, the terminal and the process group.
On Unix, signals are forwarded, apart from those that a terminal sends to both
(INT, QUIT, TSTP, WINCH), so end wayout from elsewhere with TERM. HUP, INT and
job-control signals that were ignored, as under nohup, stay so. On Linux the
command dies with wayout, which reaps orphans as a container's first process.

The exit status is the command's, or 127 if it is not found, 126 if it cannot
be run, and 1 if the proxy settings, the PAC script or a file of CAs are broken.
If the command dies of HUP, INT, TERM or KILL, so does wayout. For other signals,
and as a container's first process, the status is 128 plus the signal's number.

After the command ends, wayout waits for its uploads as long as they move, or
until HUP, INT or TERM. If one is cut or stalls for 30 s, the status is 1 in
place of 0.`,
		Example: `  wayout exec -- python3 src/charm.py
  wayout exec --trust proxy-ca.pem curl https://example.com/`,
	}
	cmd.Flags().SetInterspersed(false)
	carry := addCarryFlags(cmd)
	trusted.register(cmd)
	cmd.Flags().BoolVar(&sharePassword, "share-password", false,
		"leave the proxy's password where wayout env, run by the command, finds it")

	cmd.RunE = func(cmd *cobra.Command, argv []string) error {
		if len(argv) == 0 {
			return cli.Usagef("exec needs a command to run")
		}
		extra, err := trusted.read()
		if err != nil {
			return err
		}
		own := environ.List(os.Environ())
		settings := proxy.FromEnviron(own)
		proxied := carry.route.usesProxy(settings)
		if !proxied && len(extra) == 0 {
			return childExit(child.Replace(argv, own))
		}

		env := own
		var javaOptions []string
		var r *relay.Relay
		if proxied {
			rules, err := settings.Compile()
			if err != nil {
				return err
			}
			options.Route, err = carry.options(cmd.Context(), extra...)
			if err != nil {
				return err
			}
			options.Pod = podroute.Detect()
			r, err = relay.Start(proxy.NewRouter(rules), options)
			if err != nil {
				return err
			}
			warnOfOldNode(cmd.Context(), argv)
			env = r.Environ(env, argv...)
			javaOptions = r.JavaOptions()
			if sharePassword {
				// env prints Java's options too, and they may have the password.
				for _, name := range environ.JavaVariables {
					env = env.With(name, own.Get(name))
				}
			}
		}
		var files child.Files
		if len(extra) > 0 {
			bundles, err := newTemporaryBundles(own, extra)
			if err != nil {
				return err
			}
			files = bundles
			env = env.Merge(bundles.Variables)
			javaOptions = append(javaOptions, bundles.JavaOptions...)
		}
		env = withRecord(env.AddJavaOptions(javaOptions), own, javaOptions, sharePassword)
		if options.Route.ProxyAuthFile != "" || own.Get(execrecord.Login) != "" {
			env = env.With(execrecord.Login, "file")
		}
		if proxied { // An outer exec is the one that logs in.
			env = env.With(execrecord.Scheme, cmp.Or(own.Get(execrecord.Scheme), string(carry.scheme.name)))
		}
		status, err := child.Supervise(argv, env, files)
		if r != nil && !r.Close() {
			status = cmp.Or(status, 1) // The command could not know that its upload was cut.
		}
		return childExit(status, err)
	}
	return cmd
}

// childExit reports a command that could not start, and passes on the exit status.
func childExit(status int, err error) error {
	if err != nil {
		fmt.Fprintln(os.Stderr, "wayout:", cli.HideTypedLogins(err.Error()))
	}
	return cli.ExitCode(status)
}
