//go:build !unix

package verify

import "io/fs"

// awsFileOwner is empty where files have no numeric owner.
func awsFileOwner(fs.FileInfo) string { return "" }
