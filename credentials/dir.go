package credentials

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/wayout/wayout/internal/files"
)

const (
	maxSecretSize = 1 << 20 // what the API server allows a Secret
	maxDirReads   = 100     // the kubelet updates a volume about once a minute
)

// Dir returns a Source that reads one key from each file in a directory, anew
// on every Read. Subdirectories are ignored, and the files may hold 1 MiB in
// all, as a Secret may.
//
// In a volume that the kubelet mounted, all keys come from the same version of
// the Secret, even during an update. If the directory does not exist, the error
// matches [fs.ErrNotExist].
func Dir(path string) Source { return dirSource(path) }

// A dirSource is the path of a directory with one file for each key.
type dirSource string

// A missingDirError says that the directory does not exist. It is the one failure
// after which Merge tries the next source.
type missingDirError struct{ error }

func (e missingDirError) Unwrap() error { return e.error }

func (d dirSource) String() string { return "the directory " + string(d) }

func (d dirSource) Read(ctx context.Context) (Values, error) {
	if _, err := os.Stat(string(d)); errors.Is(err, fs.ErrNotExist) {
		return nil, missingDirError{err}
	}
	// The kubelet writes a new directory, points ..data at it, and only then
	// empties the old one. So a read is whole if ..data has not moved meanwhile.
	for range maxDirReads {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		version := d.version()
		values, err := readKeys(version)
		if d.version() == version {
			return values, err
		}
	}
	return nil, fmt.Errorf("%s changed during each of %d reads", string(d), maxDirReads)
}

// version returns the directory that holds the current files.
func (d dirSource) version() string {
	target, err := os.Readlink(filepath.Join(string(d), "..data"))
	switch {
	case err != nil:
		return string(d)
	case filepath.IsAbs(target):
		return target
	}
	return filepath.Join(string(d), target)
}

// readKeys reads each regular file in dir as one key.
func readKeys(dir string) (Values, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	values := Values{}
	total := 0
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "..") { // the kubelet's own entries; no key starts with two dots
			continue
		}
		path := filepath.Join(dir, entry.Name())
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		if !info.Mode().IsRegular() { // opening a pipe would block
			continue
		}
		data, err := files.Read(path, maxSecretSize)
		if err != nil {
			return nil, err
		}
		total += len(data)
		if total > maxSecretSize {
			return nil, fmt.Errorf("the files in %s hold more than the %d MiB that a Secret can", dir, maxSecretSize>>20)
		}
		values[entry.Name()] = NewSecret(string(data))
	}
	return values, nil
}
