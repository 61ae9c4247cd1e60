package files

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

var versions = [2][]byte{bytes.Repeat([]byte("a"), 9000), bytes.Repeat([]byte("b"), 20000)}

func whole(path string) bool {
	data, _ := os.ReadFile(path)
	return bytes.Equal(data, versions[0]) || bytes.Equal(data, versions[1])
}

func write(t *testing.T, path string, version int, mode os.FileMode) bool {
	t.Helper()
	changed, err := Write(path, versions[version%2], mode)
	if err != nil {
		t.Fatal(err)
	}
	return changed
}

// racingWrites is how often a file is replaced under a reader. The soak does more.
var racingWrites = 2000

func TestReaderNeverSeesAPart(t *testing.T) {
	// In memory where there is such a place: thousands of syncs take minutes on a disk.
	dir, err := os.MkdirTemp("/dev/shm", "atomicfile")
	if err != nil {
		dir = t.TempDir()
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "f")
	write(t, path, 1, 0o600)

	var stop atomic.Bool
	defer stop.Store(true)
	counts := make(chan [2]int, 1)
	go func() {
		reads, partial := 0, 0
		for ; !stop.Load(); reads++ {
			if !whole(path) {
				partial++
			}
		}
		counts <- [2]int{reads, partial}
	}()
	for i := range racingWrites {
		write(t, path, i, 0o600)
	}
	stop.Store(true)
	if got := <-counts; got[0] == 0 || got[1] > 0 {
		t.Errorf("%d of %d reads were partial", got[1], got[0])
	}
}

func TestKillLeavesAWholeFile(t *testing.T) {
	if path := os.Getenv("ATOMICFILE_VICTIM"); path != "" {
		for i := range 100000 {
			if write(t, path, i, 0o600); i == 0 {
				fmt.Println("writing")
			}
		}
	}
	dir, rnd := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	path := filepath.Join(dir, "f")
	for range 40 {
		victim := exec.Command(os.Args[0], "-test.run=^TestKillLeavesAWholeFile$")
		victim.Env = append(os.Environ(), "ATOMICFILE_VICTIM="+path)
		out, err := victim.StdoutPipe()
		if err := errors.Join(err, victim.Start()); err != nil {
			t.Fatal(err)
		}
		_, _ = out.Read(make([]byte, 1))
		time.Sleep(time.Duration(rnd.IntN(3000)) * time.Microsecond) // picks the point of the kill
		_, _ = victim.Process.Kill(), victim.Wait()
		if !whole(path) {
			t.Fatal("the file is partial")
		}
	}

	leftovers, _ := filepath.Glob(filepath.Join(dir, ".f.*"))
	for _, name := range leftovers {
		if err := os.Chtimes(name, time.Time{}, time.Now().Add(-time.Hour)); err != nil {
			t.Fatal(err)
		}
	}
	write(t, path, 0, 0o600)
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("%d files are left, of %d leftovers", len(entries), len(leftovers))
	}
}

func TestEqualContentChangesOnlyTheMode(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "f")
	write(t, path, 0, 0o666)
	before, _ := os.Stat(path)
	changed := write(t, path, 0, 0o600)
	after, _ := os.Stat(path)
	if changed || !os.SameFile(before, after) || before.Mode() != 0o666 || after.Mode() != 0o600 {
		t.Errorf("changed is %v, and the mode went from %v to %v", changed, before.Mode(), after.Mode())
	}
}

func TestLinksAreFollowedAndOtherFilesRefused(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/real", 0, 0o600)
	if err := os.Symlink("real", dir+"/link"); err != nil {
		t.Fatal(err)
	}
	write(t, dir+"/link", 1, 0o600)
	if got, _ := os.ReadFile(dir + "/real"); !bytes.Equal(got, versions[1]) {
		t.Error("the link's target is unchanged")
	}
	if _, err := Write(dir, nil, 0o600); err == nil {
		t.Error("a directory is accepted")
	}
}

func TestLinkToAMissingFileIsFollowed(t *testing.T) {
	dir := t.TempDir()
	link, target := filepath.Join(dir, "link"), filepath.Join("run", "f")
	if err := os.Symlink(target, link); err != nil {
		t.Skip(err)
	}
	write(t, link, 0, 0o600)
	if got, _ := os.Readlink(link); got != target || !whole(filepath.Join(dir, target)) {
		t.Errorf("the link leads to %q, want the written file %q", got, target)
	}
}

func TestDirectoryPathIsRefusedAndNotMade(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	_, err := Write(path+"/", versions[0], 0o600)
	if _, missing := os.Stat(path); err == nil || !strings.Contains(err.Error(), "names a directory") || missing == nil {
		t.Errorf("got %v, and Stat gives %v", err, missing)
	}
}
