package credentials_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/wayout/wayout/credentials"
)

// publish puts a version of a Secret into dir by the kubelet's steps.
func publish(dir string, version int) error {
	name := fmt.Sprint("..", version)
	errs := []error{os.Mkdir(filepath.Join(dir, name), 0o700)}
	for _, key := range []string{"a", "b", "c"} {
		errs = append(errs, os.WriteFile(filepath.Join(dir, name, key), []byte(name), 0o600))
		if version == 0 {
			errs = append(errs, os.Symlink(filepath.Join("..data", key), filepath.Join(dir, key)))
		}
	}
	return errors.Join(append(errs,
		os.Symlink(name, filepath.Join(dir, "..data_tmp")),
		os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")),
		os.RemoveAll(filepath.Join(dir, fmt.Sprint("..", version-1))))...)
}

func TestDirNeverMixesVersions(t *testing.T) {
	dir := t.TempDir()
	must(t, publish(dir, 0))
	const last = 300
	done := make(chan error)
	go func() {
		var err error
		for version := 1; version <= last && err == nil; version++ {
			err = publish(dir, version)
		}
		done <- err
	}()
	source := credentials.Dir(dir)
	for finished := false; !finished; {
		select {
		case err := <-done:
			must(t, err)
			finished = true
		default:
		}
		v, err := source.Read(t.Context())
		a, b, c := v["a"].Reveal(), v["b"].Reveal(), v["c"].Reveal()
		if err != nil || len(v) != 3 || a != b || b != c || finished && a != fmt.Sprint("..", last) {
			t.Errorf("read %q, %q, %q, %v", a, b, c, err)
		}
	}
}

func TestDirReadsOnlyFiles(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "sub"), 0o700))
	must(t, os.WriteFile(filepath.Join(dir, ".key"), []byte("x\n"), 0o600))
	values, err := credentials.Dir(dir).Read(t.Context())
	must(t, err)
	if len(values) != 1 || values[".key"].Reveal() != "x\n" {
		t.Errorf("got %v, want .key as it is stored", values)
	}
}

func TestBrokenDirIsNotPassedOver(t *testing.T) {
	for name, tc := range map[string]struct {
		prepare func(dir string) error
		want    string
	}{
		"dangling key":     {func(dir string) error { return os.Symlink("gone", filepath.Join(dir, "key")) }, "key"},
		"dangling version": {func(dir string) error { return os.Symlink("..gone", filepath.Join(dir, "..data")) }, "..gone"},
		"too large": {func(dir string) error {
			data := make([]byte, 600<<10)
			return errors.Join(os.WriteFile(filepath.Join(dir, "a"), data, 0o600), os.WriteFile(filepath.Join(dir, "b"), data, 0o600))
		}, "1 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			must(t, tc.prepare(dir))
			_, err := credentials.Merge(t.Context(), azure, nil, credentials.Dir(dir), keys(id, secret))
			wantRefusal(t, err, tc.want)
		})
	}
}
