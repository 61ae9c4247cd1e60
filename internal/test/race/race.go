// Package race tells tests whether the race detector is on. With it, sync.Pool
// drops items at random, so that no count of allocations is steady.
package race

import (
	"runtime/debug"
	"slices"
)

// Enabled reports whether the program was built with -race.
func Enabled() bool {
	build, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
