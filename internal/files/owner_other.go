//go:build !unix

package files

import (
	"io/fs"
	"os"
)

// keepOwner has nothing to do where a new file takes its access from its directory.
func keepOwner(*os.File, fs.FileInfo) {}

// isForeign is false, since no owner is carried over here.
func isForeign(fs.FileInfo) bool { return false }
