package files

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

const maxLinks = 40 // as in Linux

// Write makes path hold data with exactly this mode, whatever the umask, and
// reports whether the content changed. It follows a symbolic link, and makes
// missing directories.
//
// The file keeps its owner, unless any user could have put it there to be given the
// data, as under /tmp. A link that is put there in the same way is refused.
func Write(path string, data []byte, mode fs.FileMode) (changed bool, err error) {
	path, old, err := locate(path)
	if err != nil {
		return false, err
	}
	if found, _ := planted(path); found && old != nil && isForeign(old) {
		old = nil
	}
	return writeBy(path, old, data, mode, os.Rename)
}

// locate returns the file that writing to path replaces, and what is there now, if anything.
func locate(path string) (string, fs.FileInfo, error) {
	end, err := followDangling(path)
	if err != nil {
		return "", nil, err
	}
	old, err := os.Stat(path)
	switch {
	case path != "" && os.IsPathSeparator(path[len(path)-1]):
		err = errors.New("it names a directory; add the file's name")
	case errors.Is(err, fs.ErrNotExist):
		return end, nil, os.MkdirAll(filepath.Dir(end), 0o755)
	case err == nil && !old.Mode().IsRegular():
		err = errors.New("it is not a regular file")
	case err == nil:
		path, err = filepath.EvalSymlinks(path)
	}
	return path, old, err
}

// A renameFunc puts a finished temporary file in the place of path.
type renameFunc func(temp, path string) error

// writeBy is [Write] for a located path, with its last step given. If old is nil, nothing
// is carried over from the file that is there.
func writeBy(path string, old fs.FileInfo, data []byte, mode fs.FileMode, rename renameFunc) (changed bool, err error) {
	removeLeftovers(path)
	if current, err := Read(path, len(data)); err == nil && old != nil && bytes.Equal(current, data) {
		if old.Mode().Perm() == mode {
			return false, nil
		}
		return false, os.Chmod(path, mode)
	}
	if err := replace(path, data, mode, old, rename); err != nil {
		if errors.Is(err, syscall.EBUSY) {
			err = fmt.Errorf("%w; a file that is mounted by itself cannot be replaced, so mount its directory", err)
		}
		return false, err
	}
	return true, nil
}

// followDangling returns the file that a chain of symbolic links ends in, even
// a missing one, which [filepath.EvalSymlinks] does not give.
func followDangling(path string) (string, error) {
	for range maxLinks {
		if _, link := planted(path); link {
			return "", fmt.Errorf("%s leads through another user's symbolic link, in a place where anyone can make one; "+
				"remove it, or choose another path", path)
		}
		target, err := os.Readlink(path)
		if err != nil {
			return path, nil // the path is not a link
		}
		if !filepath.IsAbs(target) {
			// A ".." in the target starts from where the link really is.
			dir, err := filepath.EvalSymlinks(filepath.Dir(path))
			if err != nil {
				return "", err
			}
			target = filepath.Join(dir, target)
		}
		path = target
	}
	return "", syscall.ELOOP
}

func tempPrefix(path string) string { return "." + filepath.Base(path) + ".wayout-" }

func replace(path string, data []byte, mode fs.FileMode, old fs.FileInfo, rename renameFunc) error {
	temp, err := os.CreateTemp(filepath.Dir(path), tempPrefix(path)) // mode 0600
	if err != nil {
		return err
	}
	if old != nil {
		keepOwner(temp, old)
	}
	_, err = temp.Write(data)
	err = errors.Join(err, temp.Chmod(mode), temp.Sync(), temp.Close())
	if err == nil {
		err = rename(temp.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(temp.Name()))
	}
	return syncDir(filepath.Dir(path))
}

// syncDir makes a rename last through a power cut, where the system can.
func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return nil // a directory may be writable without being readable
	}
	defer dir.Close()
	if err := dir.Sync(); runtime.GOOS != "windows" && !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, syscall.EINVAL) {
		return err
	}
	return nil
}

// removeLeftovers deletes what killed writers left, since it holds secrets.
// A young file may belong to a writer that is still at work.
func removeLeftovers(path string) {
	entries, _ := os.ReadDir(filepath.Dir(path))
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), tempPrefix(path)) {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > time.Minute {
			_ = os.Remove(filepath.Join(filepath.Dir(path), entry.Name())) // the next write tries again
		}
	}
}
