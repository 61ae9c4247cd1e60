//go:build unix

package loginflags

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wayout/wayout/internal/files"
)

var someID = sha256.Sum256([]byte("alice"))

// count adds one to what a new run finds stored, and returns the sum, or zero if there is no store.
func count() (n int) {
	new(store).Update(someID, func(stored []byte) []byte {
		n = len(stored) + 1
		return append(stored, 'x')
	})
	return n
}

func TestRunsShareAStoreWhereverTheyCan(t *testing.T) {
	for name, spoil := range map[string]func(t *testing.T, dir string) error{
		"as it comes":  func(*testing.T, string) error { return nil },
		"no home":      func(t *testing.T, _ string) error { t.Setenv("HOME", ""); return nil },
		"home is gone": func(*testing.T, string) error { return os.RemoveAll(os.Getenv("HOME")) },
		"read-only":    func(_ *testing.T, dir string) error { return os.Mkdir(dir, 0o500) },
		"open to all":  func(_ *testing.T, dir string) error { return os.Mkdir(dir, 0o755) },
		"a file":       func(_ *testing.T, dir string) error { return os.WriteFile(dir, nil, 0o600) },
		"a link":       func(t *testing.T, dir string) error { return os.Symlink(t.TempDir(), dir) },
		"a damaged key": func(_ *testing.T, dir string) error {
			return errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(dir, keyFile), []byte("short"), 0o400))
		},
	} {
		t.Run(name, func(t *testing.T) {
			if err := spoil(t, newHome(t)); err != nil {
				t.Fatal(err)
			}
			var runs sync.WaitGroup
			for range 4 {
				runs.Go(func() { count() })
			}
			runs.Wait()
			if n := count(); n != 5 {
				t.Errorf("the fifth run counts %d", n)
			}
			if info, err := os.Lstat(findDir()); err != nil || info.Mode() != os.ModeDir|0o700 {
				t.Errorf("the folder is %v, %v", info, err)
			}
		})
	}
}

func TestAnotherUsersFolderIsLeftAlone(t *testing.T) {
	dir := newHome(t)
	if err := errors.Join(os.Mkdir(dir, 0o777), os.Chown(dir, os.Geteuid()+1, -1)); err != nil {
		t.Skip("cannot give a folder away: ", err)
	}
	count()
	if entries, _ := os.ReadDir(dir); len(entries) > 0 || count() != 2 {
		t.Errorf("it holds %v, or runs share no other", entries)
	}
}

func TestANameConfirmsNoGuess(t *testing.T) {
	names := map[string]bool{}
	for range 2 {
		dir := newHome(t)
		count()
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if strings.HasPrefix(hex.EncodeToString(someID[:]), entry.Name()) {
				t.Errorf("%s is the login's plain hash", entry.Name())
			}
			names[entry.Name()] = true
		}
	}
	if len(names) != 3 {
		t.Errorf("two users have the files %v, want the key and a name each", names)
	}
}

func TestAStoppedRunHoldsOthersUpOnce(t *testing.T) {
	newHome(t)
	unlock, err := files.LockWithin(findDir(), 0)
	if err != nil {
		t.Fatal(err)
	}
	defer unlock()
	synctest.Test(t, func(t *testing.T) {
		start, s := time.Now(), new(store)
		for range 10 {
			s.Update(someID, func([]byte) []byte { t.Error("the lock was ignored"); return nil })
		}
		if waited := time.Since(start); waited != lockTime {
			t.Errorf("waited %v", waited)
		}
	})
}

func TestABusyRunSharesEveryUpdate(t *testing.T) {
	dir := newHome(t)
	synctest.Test(t, func(t *testing.T) {
		busy := new(store)
		add := func() { busy.Update(someID, func(stored []byte) []byte { return append(stored, 'x') }) }
		for i := 1; i <= 6; i++ {
			add()
			if n := count(); n != 2*i {
				t.Fatalf("another run counts %d, want %d", n, 2*i)
			}
			time.Sleep(openTime / 3)
		}
		add()
		if err := os.RemoveAll(dir); err != nil {
			t.Fatal(err)
		}
		count()
		add()
		if n := count(); n != 3 {
			t.Errorf("after the folder was deleted, another run counts %d, want 3", n)
		}
		time.Sleep(2 * openTime)
		busy.mu.Lock()
		defer busy.mu.Unlock()
		if len(busy.open) > 0 {
			t.Error("an idle run keeps its history open")
		}
	})
}

func TestABusyRunTakesTheLock(t *testing.T) {
	dir := newHome(t)
	synctest.Test(t, func(t *testing.T) {
		busy := new(store)
		for range 2 {
			busy.Update(someID, func([]byte) []byte {
				if unlock, err := files.LockWithin(dir, 0); err == nil {
					unlock()
					t.Error("another run got the lock during an update")
				}
				return nil
			})
		}
		unlock, err := files.LockWithin(dir, 0)
		if err != nil {
			t.Fatal(err)
		}
		time.AfterFunc(openTime/2, unlock)
		start := time.Now()
		busy.Update(someID, func([]byte) []byte { return nil })
		if waited := time.Since(start); waited < openTime/2 {
			t.Errorf("waited only %v for the lock", waited)
		}
	})
}

func BenchmarkStore(b *testing.B) {
	newHome(b)
	s, data := new(store), make([]byte, 300)
	for b.Loop() {
		s.Update(someID, func([]byte) []byte { return data })
	}
}
