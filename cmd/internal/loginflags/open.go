package loginflags

import (
	"crypto/sha256"
	"os"
	"path/filepath"
	"time"
)

// openTime is how long a history stays open. Then the folder and its key are looked at again.
const openTime = 100 * time.Millisecond

// An openHistory is a login's file and its folder, kept open since opening them is most of an
// update's cost. Nothing is cached or put off: each update takes the lock, reads and writes.
type openHistory struct {
	dir, file *os.File
	info      os.FileInfo // of file
}

// keepOpen opens the history at path for openTime, if it can. The caller holds s.mu and the folder's lock.
func (s *store) keepOpen(id [sha256.Size]byte, path string) {
	if !canLockOpen || s.open[id] != nil {
		return
	}
	h := new(openHistory)
	var err error
	// The file comes first, so that while it is still at path, the folder is the right one too.
	if h.file, err = os.OpenFile(path, os.O_RDWR, 0); err != nil {
		return
	}
	if h.dir, err = os.Open(filepath.Dir(path)); err != nil {
		h.file.Close()
		return
	}
	h.info, _ = h.file.Stat() // Without it, no file is the same.
	if s.open == nil {
		s.open = map[[sha256.Size]byte]*openHistory{}
	}
	s.open[id] = h
	time.AfterFunc(openTime, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.open, id)
		h.dir.Close()
		h.file.Close()
	})
}

// update does nothing if h is nil, another run has the lock, or the file has been deleted or replaced.
func (h *openHistory) update(change func([]byte) []byte) (done bool, err error) {
	if h == nil || !lockOpen(h.dir) {
		return false, nil
	}
	defer unlockOpen(h.dir)
	info, err := os.Lstat(h.file.Name())
	if err != nil || !os.SameFile(info, h.info) {
		return false, nil
	}
	stored := make([]byte, min(info.Size(), maxHistory))
	if _, err := h.file.ReadAt(stored, 0); err != nil {
		return false, nil
	}
	return true, replace(h.file, stored, change(stored))
}
