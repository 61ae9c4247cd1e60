package cli

import (
	"runtime/debug"
	"testing"
)

func TestEachKindOfBuildNamesItsCommit(t *testing.T) {
	const hash = "0123456789abcdef0123456789abcdef01234567"
	checkout := func(modified string) debug.BuildInfo {
		return debug.BuildInfo{Settings: []debug.BuildSetting{{Key: "vcs.revision", Value: hash}, {Key: "vcs.modified", Value: modified}}}
	}
	download := func(version string) debug.BuildInfo {
		return debug.BuildInfo{Main: debug.Module{Version: version, Sum: "h1:x"}}
	}
	for _, tc := range []struct {
		name, linked string
		info         debug.BuildInfo
		want         string
	}{
		{"a checkout", "", checkout("false"), hash},
		{"a modified checkout", "", checkout("true"), hash + " (modified)"},
		{"a worktree, or no git", "", debug.BuildInfo{Main: debug.Module{Version: "(devel)"}}, "unknown"},
		{"make", "abc", debug.BuildInfo{}, "abc"},
		{"make in a modified checkout", "abc+dirty", debug.BuildInfo{}, "abc (modified)"},
		{"make in a worktree inside another checkout", "abc", checkout("true"), "abc"},
		{"go install of a branch", "", download("v0.0.0-20260102030405-0123456789ab"), "0123456789ab"},
		{"go install of a commit after a tag", "", download("v1.2.4-0.20260102030405-0123456789ab"), "0123456789ab"},
		{"go install of a tag", "", download("v1.2.3-rc.1"), "tagged v1.2.3-rc.1"},
	} {
		if got := describeCommit(tc.linked, &tc.info); got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}
