package files

import (
	"os"
	"path/filepath"
)

// planted looks for the work of a stranger along path: an entry of another user in a
// directory where anyone can make one, such as /tmp. found says that there is one, and
// link that path goes on from there through a symbolic link of another user.
func planted(path string) (found, link bool) {
	path, _ = filepath.Abs(path) // nothing can be written from a directory that is gone
	foreignLink := false
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		info, err := os.Lstat(path)
		if err != nil || !isForeign(info) {
			continue
		}
		foreignLink = foreignLink || info.Mode()&os.ModeSymlink != 0
		if parent, err := os.Stat(filepath.Dir(path)); err == nil && parent.Mode()&0o002 != 0 {
			found, link = true, foreignLink
		}
	}
	return found, link
}
