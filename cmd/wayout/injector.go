package main

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/wayout/wayout/cmd/internal/cli"
)

// injectorName is the name of OpenShift's tool. Under that name, this binary takes its place.
const injectorName = "azure-config-credentials-injector"

const injectorHelp = `Merge credentials from a Secret into a cloud config, in place of OpenShift's tool.

This is "wayout merge" with the injector's flags and defaults; klog's flags have no
effect. Unlike "wayout merge", it follows the injector in these ways:

  - A managed identity stays on, with a warning, unless you pass
    --disable-identity-extension-auth.
  - Beside a client secret, the config's tenantId stays. If the Secret names another
    tenant, it warns.
  - A new output has the mode 0644, less the umask, and an existing one is opened to
    nobody new.
  - AZURE_CLIENT_ID and AZURE_CLIENT_SECRET are read even if --creds-path names a
    directory that is missing or has none of the keys.
  - Arguments that are not flags are ignored, so write --flag=false, not --flag false.

Two things differ from the injector. A failure exits with 1, or 2 for wrong usage,
and not with 255. And wayout's image has no shell, which OpenShift's manifest needs:
run "/wayout merge" directly, or copy this binary into an image that has bash.`

// injectorCommand returns merge as the injector behaves: it keeps the config's tenant
// and managed identity beside a client secret, turns to the environment even from a
// directory that was named, lets other users read the output, and ignores
// arguments that are not flags.
func injectorCommand() *cobra.Command {
	cmd := newMergeCommand(true)
	cmd.Use = injectorName
	cmd.Long, cmd.Example = injectorHelp, ""
	cmd.Version = cli.Version(version)
	cmd.Args = cobra.ArbitraryArgs
	cmd.PreRun = func(cmd *cobra.Command, _ []string) { warnOfIgnoredFalse(cmd.Flags(), os.Args[1:]) }
	return cmd
}

// injectorMode returns the mode that the injector's os.WriteFile leaves, on which a
// manifest relies if its containers have different users.
func injectorMode(output string) fs.FileMode {
	if old, err := os.Stat(output); err == nil {
		return old.Mode()&0o664 | 0o400
	}
	return 0o644&^umask() | 0o400
}

// warnOfIgnoredFalse warns of each "--flag false", which turns a boolean flag on.
func warnOfIgnoredFalse(flags *pflag.FlagSet, args []string) {
	for i := 1; i < len(args); i++ {
		name, isFlag := strings.CutPrefix(args[i-1], "--")
		isOn, _ := flags.GetBool(name) // false for anything but a boolean flag
		if isFlag && isOn && slices.Contains([]string{"false", "f", "0", "no", "off"}, strings.ToLower(args[i])) {
			fmt.Fprintf(os.Stderr, "wayout: warning: --%s is on, since the %q after it is ignored; to turn it off, write --%[1]s=false\n",
				name, args[i])
		}
	}
}

// acceptInjectorFlags takes the flags that existing manifests may pass to the
// injector and that have nothing to do here: most are its logger's.
func acceptInjectorFlags(flags *pflag.FlagSet) {
	flags.String("enable-azure-workload-identity", "false", "accepted, and has no effect: the Secret's keys decide")
	logging := pflag.NewFlagSet("", pflag.ContinueOnError)
	logging.StringP("v", "v", "", "")
	for _, name := range []string{
		"vmodule", "stderrthreshold", "alsologtostderrthreshold", "log_dir", "log_file", "log_file_max_size", "log_backtrace_at",
	} {
		logging.String(name, "", "")
	}
	for _, name := range []string{
		"logtostderr", "alsologtostderr", "add_dir_header", "one_output", "skip_headers", "skip_log_headers",
		"legacy_stderr_threshold_behavior",
	} {
		logging.Bool(name, false, "")
	}
	logging.VisitAll(func(f *pflag.Flag) { f.Hidden = true })
	flags.AddFlagSet(logging)
}
