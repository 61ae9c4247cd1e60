//go:build !unix

package check

import "io/fs"

// fileOwner is empty where files have no numeric owner.
func fileOwner(fs.FileInfo) string { return "" }
