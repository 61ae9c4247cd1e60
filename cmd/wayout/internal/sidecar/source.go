package sidecar

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"maps"
	"os"
	"slices"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/files"
)

// maxFileSize is above what a Secret can hold.
const maxFileSize = 2 << 20

// A content is the data of some files, by path. A missing or blank file has no entry.
type content map[string][]byte

// A source is a set of files that apply together. Each source keeps its own last good
// content, so that a damaged CA does not hold back a new password.
type source struct {
	what  string          // for messages
	paths func() []string // of the files, which need not exist
	apply func(content) error

	saved    string // the file that keeps the last good content for a restart, if there is one
	required bool   // the relay cannot start without it

	seen    []fs.FileInfo // of each path at the last reading; nil for a missing file
	failure error         // of the last reading
}

// open applies the files for the first time or, if they are bad, those that an earlier run took.
func (s *source) open(log *log.Logger) error {
	err := s.load()
	s.failure = err
	if err == nil {
		return nil
	}
	var last content
	data, _ := os.ReadFile(s.saved) // A pod's first relay finds none.
	switch {
	case json.Unmarshal(data, &last) == nil && s.apply(last) == nil:
		s.logKept(log)
	case s.required:
		return fmt.Errorf("cannot use %s: %w", s.what, err)
	default:
		log.Printf("cannot use %s: %s", s.what, describeError(err))
	}
	return nil
}

// refresh applies the files if they have changed, and logs each new failure once.
func (s *source) refresh(log *log.Logger) {
	_, unread := errors.AsType[*fs.PathError](s.failure) // That may pass, as for want of descriptors.
	if !unread && slices.EqualFunc(s.seen, statAll(s.paths()), isSameVersion) {
		return
	}
	last := s.failure
	s.failure = s.load()
	switch {
	case s.failure != nil && !fault.Same(s.failure, last):
		s.logKept(log)
	case s.failure == nil && last != nil:
		log.Printf("can use %s again", s.what)
	}
}

func (s *source) logKept(log *log.Logger) {
	log.Printf("cannot use %s: %s; the last good version stays in use", s.what, describeError(s.failure))
}

// load reads the files and applies them. It never takes some from before the kubelet's swap and some from after.
func (s *source) load() error {
	for {
		paths := s.paths()
		s.seen = statAll(paths)
		data, err := readAll(paths)
		if !slices.EqualFunc(s.seen, statAll(s.paths()), isSameVersion) {
			continue
		}
		if err == nil {
			err = s.apply(data)
		}
		if err == nil && s.saved != "" {
			text, _ := json.Marshal(data)            // It is plain data.
			_, _ = files.Write(s.saved, text, 0o600) // Only a restart after a bad update would miss it.
		}
		return err
	}
}

func readAll(paths []string) (content, error) {
	all := content{}
	for _, path := range paths {
		data, err := files.Read(path, maxFileSize)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		all[path] = data
	}
	maps.DeleteFunc(all, func(_ string, data []byte) bool { return len(bytes.TrimSpace(data)) == 0 })
	return all, nil
}

func statAll(paths []string) []fs.FileInfo {
	infos := make([]fs.FileInfo, len(paths))
	for i, path := range paths {
		infos[i], _ = os.Stat(path) // Reading it gives the error.
	}
	return infos
}

func isSameVersion(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}
