package loginflags

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/wayout/wayout/internal/files"
	"github.com/wayout/wayout/internal/proxylogin"
	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/proxy"
)

const (
	keyFile     = "key"
	keySize     = 32
	maxHistory  = 1 << 20
	historyLife = 2 * time.Hour // longer than anything in one counts

	// A run holds the lock for microseconds. If one is stopped just then, others go without the store for a while.
	lockTime = time.Second
	lockRest = 30 * time.Second
)

// A store is the folder by which one user's runs share the count of failed logins. Only that user
// can enter it. It has a file for each login, named by a keyed hash. While it is of no use, a run counts alone.
type store struct {
	mu        sync.Mutex
	dir       string // empty until it is first needed, and if there is none
	only      string // if set, the folder to use in place of the usual ones
	restUntil time.Time
	open      map[[sha256.Size]byte]*openHistory // of the logins that are in use
}

// StoreIn returns a store that is in dir, which it makes.
func StoreIn(dir string) proxylogin.Store { return &store{only: dir} }

// Update implements [proxylogin.Store].
func (s *store) Update(id [sha256.Size]byte, change func(stored []byte) []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Now().Before(s.restUntil) {
		return
	}
	done, err := s.open[id].update(change)
	if !done {
		err = s.update(id, change)
	}
	if err != nil {
		s.restUntil = time.Now().Add(lockRest)
	}
}

// update finds the folder, the key and the history afresh, and waits for the lock.
func (s *store) update(id [sha256.Size]byte, change func([]byte) []byte) error {
	if !isOwnDir(s.dir) { // A cleaner may have removed it, and someone else made it again.
		s.dir = s.find()
		if s.dir == "" {
			return os.ErrNotExist
		}
		removeOld(s.dir)
	}
	unlock, err := files.LockWithin(s.dir, lockTime)
	if err != nil {
		return err
	}
	defer unlock()
	var key []byte
	err = rewrite(filepath.Join(s.dir, keyFile), func(stored []byte) []byte {
		if key = stored; len(key) == keySize {
			return nil
		}
		key = make([]byte, keySize)
		rand.Read(key)
		return key
	})
	if err != nil {
		return err
	}
	name := hmac.New(sha256.New, key)
	name.Write(id[:])
	path := filepath.Join(s.dir, hex.EncodeToString(name.Sum(nil)[:16]))
	if err := rewrite(path, change); err != nil {
		return err
	}
	s.keepOpen(id, path)
	return nil
}

// find makes the store's folder, or returns "".
func (s *store) find() string {
	switch {
	case s.only == "":
		return findDir()
	case makePrivate(s.only):
		return s.only
	}
	return ""
}

// rewrite gives a file's content to change, and writes the result unless that is nil. It
// writes in place and waits for no disk, since a login must cost next to nothing.
func rewrite(path string, change func([]byte) []byte) error {
	if info, err := os.Lstat(path); err == nil && (!info.Mode().IsRegular() || info.Mode().Perm()&0o600 != 0o600) {
		_ = os.Remove(path) // If it stays, it cannot be opened.
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	stored, err := io.ReadAll(io.LimitReader(f, maxHistory))
	if err != nil {
		return err
	}
	return replace(f, stored, change(stored))
}

// replace writes data, unless it is nil, over what is stored in f.
func replace(f *os.File, stored, data []byte) error {
	if data == nil {
		return nil
	}
	if _, err := f.WriteAt(data, 0); err != nil || len(data) >= len(stored) {
		return err
	}
	return f.Truncate(int64(len(data)))
}

// homelessDir, if set, replaces the temporary folder of a run that has no home. The lab's build sets it.
var homelessDir string

// findDir makes the first of the usual folders that this user can have, or returns "".
func findDir() string {
	if cache, err := os.UserCacheDir(); err == nil {
		// Under sudo, the home may be another user's, who must not find a folder of root's there.
		if isOwn(filepath.Dir(cache)) {
			_ = os.Mkdir(cache, 0o700) // Mostly it exists.
		}
		if dir := filepath.Join(cache, "wayout-logins"); isOwn(cache) && makePrivate(dir) {
			return dir
		}
	}
	if run := os.Getenv("XDG_RUNTIME_DIR"); isOwn(run) && makePrivate(filepath.Join(run, "wayout-logins")) {
		return filepath.Join(run, "wayout-logins")
	}
	// Services with no home have little in common but their user, so those with other proxies stay apart.
	settings := proxy.FromEnvironment()
	proxies := sha256.Sum256([]byte(rules.RedactProxy(cmp.Or(settings.HTTPSProxy, settings.HTTPProxy, settings.AllProxy))))
	dir := filepath.Join(cmp.Or(homelessDir, os.TempDir()), fmt.Sprintf("wayout-logins-%d-%x", os.Getuid(), proxies[:2]))
	if makePrivate(dir) {
		return dir
	}
	return ""
}

// makePrivate reports whether dir is now a folder for this user alone, which can be written.
func makePrivate(dir string) bool {
	_ = os.Mkdir(dir, 0o700) // Mostly it exists.
	return isOwnDir(dir) && os.Chmod(dir, 0o700) == nil
}

// isOwnDir reports whether dir is this user's folder, and no link.
func isOwnDir(dir string) bool {
	info, err := os.Lstat(dir)
	return err == nil && info.IsDir() && ownedByUs(info)
}

// isOwn reports whether what dir leads to is this user's.
func isOwn(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && ownedByUs(info)
}

// removeOld deletes the histories of logins that are no longer used.
func removeOld(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && entry.Name() != keyFile && time.Since(info.ModTime()) > historyLife {
			_ = os.Remove(filepath.Join(dir, entry.Name())) // The next run tries again.
		}
	}
}
