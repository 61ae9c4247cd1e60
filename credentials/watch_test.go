package credentials_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wayout/wayout/credentials"
	"github.com/wayout/wayout/internal/simnet"
)

func TestWatchFollowsAVolumeAndKeepsTheLastGoodFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		secret, dir := t.TempDir(), t.TempDir()
		file := credentials.File{
			Cloud: credentials.Azure(credentials.AzureOptions{}), Sources: []credentials.Source{credentials.Dir(secret)},
			Config: filepath.Join(dir, "in"), Output: filepath.Join(dir, "out"),
		}
		mount := func(id, password string) error {
			return simnet.Mount(secret, map[string][]byte{"azure_client_id": []byte(id), "azure_client_secret": []byte(password)})
		}
		config := func(text string) error { return os.WriteFile(file.Config, []byte(text), 0o600) }
		if err := file.Watch(t.Context(), credentials.WatchOptions{}); !errors.Is(err, os.ErrNotExist) {
			t.Fatalf("with no config: got %v", err)
		}
		if err := errors.Join(mount("a", "1"), config("zone: x\n")); err != nil {
			t.Fatal(err)
		}
		ctx, stop := context.WithCancel(t.Context())
		updates, done := make(chan error, 100), make(chan error)
		go func() {
			done <- file.Watch(ctx, credentials.WatchOptions{OnUpdate: func(_ credentials.Result, err error) { updates <- err }})
		}()

		for _, step := range []struct {
			name         string
			change       func() error
			want, update string
		}{
			{"start", func() error { return nil }, "x a 1", "<nil>"},
			{"nothing new", func() error { return mount("a", "1") }, "x a 1", ""},
			{"rotation", func() error { return mount("b", "2") }, "x b 2", "<nil>"},
			{"empty secret", func() error { return mount("c", "") }, "x b 2", "azure_client_secret"},
			{"recovery", func() error { return mount("b", "2") }, "x b 2", "<nil>"},
			{"broken config", func() error { return config("{") }, "x b 2", file.Config},
			{"new config", func() error { return config("zone: z\n") }, "z b 2", "<nil>"},
			{"output removed", func() error { return os.Remove(file.Output) }, "z b 2", "<nil>"},
		} {
			if err := step.change(); err != nil {
				t.Fatal(err)
			}
			time.Sleep(5*time.Second + time.Millisecond)
			synctest.Wait()
			got, _ := os.ReadFile(file.Output)
			values := strings.Fields(step.want)
			if want := fmt.Sprintf("zone: %s\naadClientId: %q\naadClientSecret: %q\n",
				values[0], values[1], values[2]); string(got) != want {
				t.Errorf("%s: the output is %q, want %q", step.name, got, want)
			}
			if n := len(updates); n != min(len(step.update), 1) {
				t.Fatalf("%s: %d updates", step.name, n)
			} else if n == 1 {
				if got := fmt.Sprint(<-updates); !strings.Contains(got, step.update) {
					t.Errorf("%s: the update is %s", step.name, got)
				}
			}
		}
		if stop(); <-done != nil {
			t.Error("Watch failed on cancellation")
		}
	})
}

// sequence gives its Secrets one after another, and then stays on the last.
type sequence [][2]string

func (s *sequence) Read(context.Context) (credentials.Values, error) {
	now := (*s)[0]
	if len(*s) > 1 {
		*s = (*s)[1:]
	}
	return credentials.Values{"azure_client_id": credentials.NewSecret(now[0]), "azure_client_secret": credentials.NewSecret(now[1])}, nil
}

func TestWatchSkipsAHalfWrittenSecret(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "in-place")
		if err := os.WriteFile(path, []byte("{}"), 0o600); err != nil {
			t.Fatal(err)
		}
		source := &sequence{{"old", "old"}, {"new", "old"}, {"new", "new"}}
		ctx, stop := context.WithTimeout(t.Context(), time.Minute)
		defer stop()
		var olds []int
		err := credentials.File{
			Cloud:   credentials.Azure(credentials.AzureOptions{}),
			Sources: []credentials.Source{source},
			Config:  path,
			Output:  path,
		}.
			Watch(ctx, credentials.WatchOptions{
				OnUpdate: func(r credentials.Result, _ error) { olds = append(olds, strings.Count(string(r.Bytes()), "old")) },
			})
		if fmt.Sprint(olds, err) != "[2 0] <nil>" {
			t.Errorf("old values in each write: %v, %v", olds, err)
		}
	})
}
