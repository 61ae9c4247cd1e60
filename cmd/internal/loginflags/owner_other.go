//go:build !unix

package loginflags

import "io/fs"

// ownedByUs holds on Windows, where the folders for caches and temporary files are a user's own.
func ownedByUs(fs.FileInfo) bool { return true }
