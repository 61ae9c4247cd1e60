//go:build !unix

package files

import (
	"io/fs"
	"os"
)

// keepOwner has nothing to do where a new file takes its access from its directory.
func keepOwner(*os.File, fs.FileInfo) {}
