package files

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
)

// These are the Windows constants that package syscall lacks.
const (
	deleteOnClose       = 0x04000000
	errSharingViolation = syscall.Errno(32)
)

// tryLock holds a file in dir that nobody else can open, and that Windows
// deletes once it is closed. Access is denied while that deletion is under way.
func tryLock(dir string) (unlock func(), err error) {
	path := filepath.Join(dir, ".wayout.lock")
	name, err := syscall.UTF16PtrFromString(path)
	if err != nil {
		return nil, err
	}
	handle, err := syscall.CreateFile(name, syscall.GENERIC_WRITE, 0, nil, syscall.OPEN_ALWAYS, deleteOnClose, 0)
	if errors.Is(err, errSharingViolation) || errors.Is(err, syscall.ERROR_ACCESS_DENIED) {
		return nil, errLocked
	}
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return func() { _ = syscall.CloseHandle(handle) }, nil
}
