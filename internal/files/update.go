package files

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// ErrStale says that a file changed between being read and being updated.
var ErrStale = errors.New("something else keeps changing the file")

// Update is [Write] for data that was made from the file's own content, base.
// If the file holds anything else, it is left alone and the error is [ErrStale].
// It always keeps its owner, whose file the caller has chosen to edit.
//
// Updates take turns. A writer that takes no lock, such as an editor, is
// noticed up to the moment before the rename.
func Update(path string, base, data []byte, mode fs.FileMode) (changed bool, err error) {
	path, old, err := locate(path)
	if err != nil {
		return false, err
	}
	return writeBy(path, old, data, mode, func(temp, path string) error {
		unlock, err := lock(filepath.Dir(path))
		if err != nil {
			return err
		}
		defer unlock()
		current, err := Read(path, len(base))
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, ErrTooLarge):
			return ErrStale
		case err != nil:
			return err
		case !bytes.Equal(current, base):
			return ErrStale
		}
		return os.Rename(temp, path)
	})
}

// SamePlace reports whether writing to one path replaces what the other reads.
// It compares names and directories, since the file may be replaced at any moment.
func SamePlace(a, b string) bool {
	a, errA := followDangling(a)
	b, errB := followDangling(b)
	dirA, nameA := filepath.Split(a)
	dirB, nameB := filepath.Split(b)
	if errA != nil || errB != nil || nameA != nameB {
		return false
	}
	infoA, errA := os.Stat(dirA + ".")
	infoB, errB := os.Stat(dirB + ".")
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
