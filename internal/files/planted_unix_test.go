//go:build unix

package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const stranger = 12345

// strangersFile makes dir/sub/f. The file is the stranger's, and sub is subOwner's.
func strangersFile(t *testing.T, dirMode, subMode fs.FileMode, subOwner int) (dir, path string) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a file away")
	}
	dir = t.TempDir()
	sub := filepath.Join(dir, "sub")
	path = filepath.Join(sub, "f")
	err := errors.Join(os.Mkdir(sub, 0o700), os.WriteFile(path, []byte("old"), 0o600), os.Chown(path, stranger, stranger),
		os.Chown(sub, subOwner, subOwner), os.Chmod(sub, subMode), os.Chmod(dir, dirMode))
	if err != nil {
		t.Fatal(err)
	}
	return dir, path
}

func wantOwner(t *testing.T, path string, want uint32) {
	t.Helper()
	var stat syscall.Stat_t
	if err := syscall.Stat(path, &stat); err != nil || stat.Uid != want || stat.Gid != want {
		t.Errorf("it belongs to %d:%d, want %d; %v", stat.Uid, stat.Gid, want, err)
	}
}

func TestOwnerIsKeptUnlessAnyoneCouldHaveMadeTheFile(t *testing.T) {
	const shared = 0o777 | fs.ModeSticky
	for _, tc := range []struct {
		name, data       string
		dirMode, subMode fs.FileMode
		subOwner         int
		want             uint32
	}{
		{"given by root", "new", shared, 0o755, 0, stranger},
		{"in a home directory", "new", 0o755, 0o700, stranger, stranger},
		{"in a shared directory", "new", 0o755, shared, 0, 0},
		{"in a volume open to all", "new", 0o755, 0o777, 0, 0},
		{"below a shared directory", "new", shared, 0o755, stranger, 0},
		{"with the same content", "old", shared, 0o755, stranger, 0},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, path := strangersFile(t, tc.dirMode, tc.subMode, tc.subOwner)
			if _, err := Write(path, []byte(tc.data), 0o640); err != nil {
				t.Fatal(err)
			}
			wantOwner(t, path, tc.want)
		})
	}
}

func TestUpdateKeepsTheOwnerAnywhere(t *testing.T) {
	_, path := strangersFile(t, 0o777, 0o755, stranger)
	if _, err := Update(path, []byte("old"), []byte("new"), 0o600); err != nil {
		t.Fatal(err)
	}
	wantOwner(t, path, stranger)
}

func TestAStrangersLinkInASharedPlaceIsRefused(t *testing.T) {
	_, home := strangersFile(t, 0o755, 0o700, stranger)
	dir, _ := strangersFile(t, 0o777, 0o755, stranger)
	for link, target := range map[string]string{"sub/file": home, "sub/dangling": home + "2", "dir": filepath.Dir(home)} {
		link = filepath.Join(dir, link)
		if err := errors.Join(os.Symlink(target, link), os.Lchown(link, stranger, stranger)); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink("sub/file", filepath.Join(dir, "own")); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"sub/file", "sub/dangling", "dir/f", "own"} {
		_, err := Write(filepath.Join(dir, path), []byte("new"), 0o600)
		if err == nil || !strings.Contains(err.Error(), "another user's symbolic link") {
			t.Errorf("%s: got %v", path, err)
		}
	}
}
