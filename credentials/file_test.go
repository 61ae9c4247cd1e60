package credentials_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/credentials"
)

// A hookedSource calls its function before each read of an AWS key.
type hookedSource func() error

func (hook hookedSource) Read(context.Context) (credentials.Values, error) {
	return credentials.Values{"aws_access_key_id": credentials.NewSecret("id"), "aws_secret_access_key": credentials.NewSecret("key")},
		hook()
}

func noHook() error { return nil }

// profileFile returns a merge of one AWS profile into path itself.
func profileFile(path, profile string, source hookedSource) credentials.File {
	return credentials.File{
		Cloud:   credentials.AWS(credentials.AWSOptions{Profile: profile}),
		Sources: []credentials.Source{source},
		Config:  path,
		Output:  path,
	}
}

func save(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Error(err)
	}
}

func expectParts(t *testing.T, path string, parts ...string) {
	t.Helper()
	got, err := os.ReadFile(path)
	for _, part := range parts {
		if !strings.Contains(string(got), part) {
			t.Errorf("%q is missing from %q, %v", part, got, err)
		}
	}
}

// watchFor watches for a while on the fake clock, then makes each change and
// watches on. It returns whether each update was "ok" or "failed".
func watchFor(t *testing.T, file credentials.File, changes ...func()) (updates []string) {
	ctx, stop := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() {
		err := file.Watch(ctx, credentials.WatchOptions{OnUpdate: func(_ credentials.Result, err error) {
			updates = append(updates, map[bool]string{true: "ok", false: "failed"}[err == nil])
		}})
		if err != nil {
			t.Error(err)
		}
	})
	for _, change := range append(changes, stop) {
		time.Sleep(3*time.Second + time.Millisecond)
		synctest.Wait()
		change()
	}
	wg.Wait()
	return updates
}

func TestMergesInPlaceAtOnceAllLast(t *testing.T) {
	dir := t.TempDir()
	path, link := filepath.Join(dir, "credentials"), filepath.Join(t.TempDir(), "link")
	save(t, path, "[old]\n")
	if err := os.Symlink(path, link); err != nil {
		t.Fatal(err)
	}
	var haveRead, done sync.WaitGroup
	haveRead.Add(8)
	want := []string{"[old]"}
	for i := range 8 {
		want = append(want, fmt.Sprintf("[p%d]", i))
		file := profileFile(path, fmt.Sprint("p", i), sync.OnceValue(func() error {
			haveRead.Done()
			haveRead.Wait()
			return nil
		}))
		file.Config = []string{path, link}[i%2]
		done.Go(func() {
			if _, written, err := file.Write(t.Context()); !written || err != nil {
				t.Errorf("written is %v, with %v", written, err)
			}
		})
	}
	done.Wait()
	expectParts(t, path, want...)
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("the directory holds %v", entries)
	}
}

func TestWatchInPlaceKeepsAnEdit(t *testing.T) {
	for editAt := 1; editAt <= 5; editAt++ { // Sources are read just after the config.
		synctest.Test(t, func(t *testing.T) {
			path, reads := filepath.Join(t.TempDir(), "credentials"), 0
			save(t, path, "[old]\n")
			watchFor(t, profileFile(path, "new", func() error {
				reads++
				if reads == editAt {
					save(t, path, "[edited]\n")
				}
				return nil
			}))
			expectParts(t, path, "[edited]", "[new]")
		})
	}
}

func TestWatchKeepsTheOutputWhileTheConfigIsBlank(t *testing.T) {
	for _, blank := range []string{
		"", " \r\n\t\n", "\ufeff", "\xff\xfe\r\x00\n\x00", "# Generated.\n ; Do not edit.", "---\r\n", "removed",
	} {
		synctest.Test(t, func(t *testing.T) {
			file := profileFile(filepath.Join(t.TempDir(), "in"), "new", noHook)
			file.Output += ".out"
			fill := func() { save(t, file.Config, "[old]\n") }
			empty := func() {
				save(t, file.Config, blank)
				if blank == "removed" {
					os.Remove(file.Config)
				}
			}
			check := func() { expectParts(t, file.Output, "[old]", "[new]") }
			fill()
			got := watchFor(t, file, empty, check, fill, empty, check)
			if diff := cmp.Diff([]string{"ok", "failed", "ok", "failed"}, got); diff != "" {
				t.Errorf("%q: %s", blank, diff)
			}
		})
	}
}

func TestWatchNeverFallsBackToALaterSource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := filepath.Join(t.TempDir(), "secret")
		file := profileFile(filepath.Join(t.TempDir(), "in"), "new", noHook)
		file.Output += ".out"
		file.Sources = []credentials.Source{credentials.Dir(dir), hookedSource(noHook)}
		save(t, file.Config, "[old]\n")
		makeEmpty := func() { must(t, os.Mkdir(dir, 0o700)) }
		mount := func() {
			makeEmpty()
			save(t, filepath.Join(dir, "aws_access_key_id"), "mounted")
			save(t, filepath.Join(dir, "aws_secret_access_key"), "key")
		}
		remove := func() { must(t, os.RemoveAll(dir)) }
		got := watchFor(t, file, mount, remove, makeEmpty)
		if diff := cmp.Diff([]string{"ok", "ok", "failed", "failed"}, got); diff != "" {
			t.Error(diff)
		}
		expectParts(t, file.Output, "mounted")
	})
}

func TestWatchReportsALastingFaultOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			mu    sync.Mutex
			cause error
			polls int
		)
		file := profileFile(filepath.Join(t.TempDir(), "in"), "new", func() error {
			mu.Lock()
			defer mu.Unlock()
			polls++
			if cause == nil {
				return nil
			}
			return &net.OpError{
				Op:     "read",
				Net:    "tcp",
				Source: &net.TCPAddr{Port: 40000 + polls/3},
				Addr:   &net.TCPAddr{Port: 443},
				Err:    cause,
			}
		})
		file.Output += ".out"
		save(t, file.Config, "[old]\n")
		fail := func(err error) func() {
			return func() {
				mu.Lock()
				defer mu.Unlock()
				cause = err
			}
		}
		got := watchFor(t, file, fail(syscall.ECONNRESET), fail(syscall.ETIMEDOUT), fail(nil), fail(syscall.ETIMEDOUT))
		if diff := cmp.Diff([]string{"ok", "failed", "failed", "ok", "failed"}, got); diff != "" {
			t.Error(diff)
		}
	})
}

func TestConfigPastTheLimitIsRefusedByThatLimit(t *testing.T) {
	for _, size := range []int{1<<20 + 1, 9 << 20, 17 << 20} {
		path := filepath.Join(t.TempDir(), "in")
		save(t, path, strings.Repeat("#", size))
		_, err := profileFile(path, "new", noHook).Preview(t.Context())
		if !errors.As(err, new(*credentials.ConfigError)) || !strings.Contains(err.Error(), "limit of 1 MiB") {
			t.Errorf("%d bytes: got %v", size, err)
		}
	}
}
