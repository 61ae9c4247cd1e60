package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wayout/wayout/internal/lazyregexp"
)

// commit is set by the Makefile, with -ldflags, since Go records none in a git
// worktree or under -buildvcs=false. It ends in [dirty] if the checkout had changes.
var commit string

const dirty = "+dirty"

// pseudoVersion matches the version that Go gives an untagged commit, and captures
// the start of its hash.
var pseudoVersion = lazyregexp.New(`[-.]\d{14}-([0-9a-f]{12})$`)

// Version describes this build. An empty version stands for the module's.
func Version(version string) string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		info = new(debug.BuildInfo)
	}
	version = cmp.Or(version, info.Main.Version, "(devel)")
	return fmt.Sprintf("%s %s %s/%s commit %s", version, runtime.Version(), runtime.GOOS, runtime.GOARCH, describeCommit(commit, info))
}

// describeCommit names the commit that was linked in, or else the one that Go recorded.
func describeCommit(linked string, info *debug.BuildInfo) string {
	hash, modified := strings.CutSuffix(linked, dirty)
	if hash == "" {
		settings := map[string]string{}
		for _, setting := range info.Settings {
			settings[setting.Key] = setting.Value
		}
		hash, modified = settings["vcs.revision"], settings["vcs.modified"] == "true"
	}
	switch {
	case hash != "" && modified:
		return hash + " (modified)"
	case hash != "":
		return hash
	case info.Main.Sum == "":
		return "unknown"
	}
	// Only a downloaded module has a sum, and its version is all that names its commit.
	if match := pseudoVersion.FindStringSubmatch(info.Main.Version); match != nil {
		return match[1]
	}
	return "tagged " + info.Main.Version
}

// AddVersion gives root the flag --version and the command version.
func AddVersion(root *cobra.Command, version string) {
	root.Version = Version(version)
	root.SetVersionTemplate("wayout {{.Version}}\n")
	root.AddCommand(&cobra.Command{
		Use:   "version",
		Short: "Print the version and the commit",
		Args:  cobra.NoArgs,
		Run:   func(*cobra.Command, []string) { fmt.Println("wayout", root.Version) },
	})
}
