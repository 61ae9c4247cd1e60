package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/wayout/wayout/cmd/internal/cli"
	"github.com/wayout/wayout/credentials"
)

func mergeCommand() *cobra.Command { return newMergeCommand(false) }

// newMergeCommand returns the merge command, which asInjector makes choose as OpenShift's tool does.
func newMergeCommand(asInjector bool) *cobra.Command {
	var (
		clouds        = cloudFlags{azure: credentials.AzureOptions{KeepTenant: asInjector, KeepManagedIdentity: asInjector}}
		file          credentials.File
		dir, mode     string
		dryRun, watch bool
	)
	cmd := &cobra.Command{
		Use:   "merge",
		Short: "Merge credentials from a Secret into a cloud config",
		Long: `Merge credentials from a Secret into a cloud config.

The credentials come from the files in --creds-path. Without that flag, they come
from its default directory or, if that has none of the cloud's keys, from the
environment. A setting that would outrank them is cleared, or the merge is refused.
Only the changed fields change, the output is replaced atomically, and no secret
is printed. docs/reference/clouds.md lists each cloud's keys.

The config must be the file itself, not base64 or a Kubernetes manifest around it.
The output may be the config; several such merges at once all last. In a pod, mount
the output's directory, not a subPath. If another user's container reads the
output, use --mode=0640 and give the pod an fsGroup.

--watch checks twice a second, merges once a change has held for 100 ms, and never
mixes two versions of a Secret. A bad update, such as an emptied config or a missing
Secret, is reported once, and the last good file stays. Only a failed first merge
ends it with an error. The program that uses the output has to reread it.

The exit status is 0 on success or after SIGTERM, 2 for wrong usage, and 1 for
refused input, which leaves the output as it was.

Under the name ` + injectorName + `, this binary takes the place of
OpenShift's tool, and its --help lists the differences.`,
		Example: `  wayout merge --cloud openstack --cloud-config-file-path cloud.conf \
      --creds-path /etc/secret --output-file-path /run/merged/cloud.conf
  wayout merge --map api_token=auth.token --clear auth.password --dry-run`,
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.StringVar(&file.Config, "cloud-config-file-path", "/tmp/cloud-config/cloud.conf", "the config to read")
	flags.StringVar(&file.Output, "output-file-path", "/tmp/merged-cloud-config/cloud.conf", "the file to write; may be the config itself")
	flags.StringVar(&dir, "creds-path", "/etc/azure/credentials", "the directory where the Secret is mounted")
	flags.StringVar(&mode, "mode", "0600", "the output's permissions, in octal")
	flags.BoolVar(&dryRun, "dry-run", false, "print the fields that would change, and write nothing")
	flags.BoolVar(&watch, "watch", false, "keep running, and merge again when the Secret or the config changes")
	clouds.register(cmd)
	if asInjector {
		flags.Lookup("mode").DefValue = "those that it has, or else 0644 less the umask"
	}
	acceptInjectorFlags(flags)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		bits, err := strconv.ParseUint(strings.TrimPrefix(mode, "0o"), 8, 9)
		switch {
		case err != nil || bits&0o400 == 0:
			return cli.Usagef("--mode %q is not octal permissions that let the owner read, such as 0640", mode)
		case dir == "" && !asInjector:
			return cli.Usagef("--creds-path is empty; name a directory, or leave the flag out to use the environment")
		case dryRun && watch:
			return cli.Usagef("--dry-run and --watch cannot be combined")
		}
		file.Cloud, err = clouds.cloud(flags)
		if err != nil {
			return cli.Usagef("%w", err)
		}
		file.Mode = fs.FileMode(bits)
		if asInjector && !flags.Changed("mode") {
			file.Mode = injectorMode(file.Output)
		}
		file.Sources = []credentials.Source{credentials.Dir(dir)}
		// Whoever names a directory means its keys, and the environment may hold their own.
		if asInjector || !flags.Changed("creds-path") {
			file.Sources = append(file.Sources, credentials.Env(os.Environ()))
		}

		err = runMerge(cmd.Context(), file, dryRun, watch)
		named := flags.Changed("cloud-config-file-path") && file.Config != ""
		if unread, ok := errors.AsType[*fs.PathError](err); ok && !named && unread.Path == file.Config {
			return fmt.Errorf("%w; name the config with --cloud-config-file-path", err)
		}
		return err
	}
	return cmd
}

// runMerge merges once, or as --dry-run or --watch asks, and prints each outcome.
func runMerge(ctx context.Context, file credentials.File, dryRun, watch bool) error {
	switch {
	case dryRun:
		result, err := file.Preview(ctx)
		if err == nil {
			printMerge("would write "+file.Output, result)
		}
		return err
	case watch:
		ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
		defer stop()
		return file.Watch(ctx, credentials.WatchOptions{OnUpdate: func(result credentials.Result, err error) {
			if err != nil {
				fmt.Fprintf(os.Stderr, "wayout: %v; %s stays as it was\n", err, file.Output)
			} else {
				printMerge(file.Output+" is now up to date", result)
			}
		}})
	}
	result, written, err := file.Write(ctx)
	if written {
		printMerge("wrote "+file.Output, result)
	} else if err == nil {
		printMerge(file.Output+" is unchanged", result)
	}
	return err
}

// printMerge prints the changed fields, and the warnings on standard error.
func printMerge(outcome string, result credentials.Result) {
	fmt.Printf("%s, with credentials from %s\n", outcome, result.Source())
	for _, change := range result.Changes() {
		fmt.Println(" ", change)
	}
	for _, warning := range result.Warnings() {
		fmt.Fprintln(os.Stderr, "wayout: warning:", warning)
	}
}
