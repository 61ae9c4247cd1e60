package simnet

import (
	"errors"
	"os"
	"path/filepath"
)

// Mount writes files into dir as the kubelet updates a volume: in a new
// directory, which one swap of the ..data link then makes current.
func Mount(dir string, files map[string][]byte) error {
	version, err := os.MkdirTemp(dir, "..version")
	if err != nil {
		return err
	}
	for name, data := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(version, name), data, 0o600))
	}
	link := filepath.Join(dir, "..data")
	next := filepath.Join(dir, "..data_tmp")
	old, _ := os.Readlink(link)
	err = errors.Join(err, os.Symlink(filepath.Base(version), next), os.Rename(next, link))
	for name := range files {
		if e := os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)); !errors.Is(e, os.ErrExist) {
			err = errors.Join(err, e)
		}
	}
	if old != "" {
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, old)))
	}
	return err
}
