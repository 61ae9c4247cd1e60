// Command wayout brings the library's decisions to programs that cannot import
// it, and merges credentials into cloud configs. See "wayout help".
//
// It exits with 0 if all is well, 1 if a check failed or the input was
// refused, and 2 on wrong usage.
package main

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wayout/wayout/cmd/internal/cli"
)

// version can be set with -ldflags "-X main.version=...".
var version string

func main() {
	root := rootCommand()
	if strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe") == injectorName {
		root = injectorCommand()
	}
	os.Exit(cli.Run(root))
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "wayout",
		Short: "Get programs through a corporate proxy, and say why when that fails",
		Long: `Get programs through a corporate proxy, and say why when that fails.

The settings come from HTTPS_PROXY, HTTP_PROXY and NO_PROXY, in either case.
If something fails, start with "wayout doctor URL".

Every command exits with 0 if all is well, 1 if a check failed or the input was
refused, and 2 on wrong usage; exec passes on its command's status. The files
under docs/ that the help names are in wayout's repository.`,
	}
	root.AddCommand(explainCommand(), envCommand(), execCommand(), connectCommand(), serveCommand(), doctorCommand(), mergeCommand())
	for _, cmd := range root.Commands() {
		namePACFlag(cmd)
	}
	root.AddCommand(sidecarCommand())
	cli.AddVersion(root, version)
	return root
}
