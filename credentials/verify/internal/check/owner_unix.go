//go:build unix

package check

import (
	"fmt"
	"io/fs"
	"syscall"
)

// fileOwner names a file's owner and group, as the start of a list.
func fileOwner(info fs.FileInfo) string {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return ""
	}
	return fmt.Sprintf("owner %d, group %d, ", stat.Uid, stat.Gid)
}
