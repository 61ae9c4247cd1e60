package main

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// pack returns the archive of two programs that have the given mode and time on disk.
func pack(t *testing.T, mode os.FileMode, modified time.Time) []byte {
	t.Helper()
	dir, path := t.TempDir(), filepath.Join(t.TempDir(), "image.tar")
	for _, name := range []string{"wayout", "other"} {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(name), mode))
		check(t, os.Chtimes(filepath.Join(dir, name), modified, modified))
	}
	check(t, writeArchive(path, "example.com/wayout:1", "arm64", dir))
	archive, err := os.ReadFile(path)
	check(t, err)
	return archive
}

func TestArchiveIgnoresModesAndTimes(t *testing.T) {
	if !bytes.Equal(pack(t, 0o700, time.Unix(1, 0)), pack(t, 0o755, time.Unix(1e9, 0))) {
		t.Error("the archives differ")
	}
}

func TestImageHasEveryProgramAndRunsWayout(t *testing.T) {
	archive := pack(t, 0o700, time.Unix(1, 0))
	image, err := tarball.Image(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive)), nil }, nil)
	check(t, err)
	config, err := image.ConfigFile()
	check(t, err)
	got := []string{fmt.Sprint(config.Platform(), " ", config.Config.User, " ", config.Config.Entrypoint)}
	files := tar.NewReader(mutate.Extract(image))
	for {
		header, err := files.Next()
		if err == io.EOF {
			break
		}
		check(t, err)
		got = append(got, fmt.Sprint(header.FileInfo().Mode(), " ", header.Name))
	}
	want := []string{
		"linux/arm64 65532:65532 [/wayout]",
		"Lrwxrwxrwx azure-config-credentials-injector",
		"drwxr-xr-x etc", "drwxr-xr-x etc/ssl", "drwxr-xr-x etc/ssl/certs",
		"-rw-r--r-- etc/ssl/certs/ca-certificates.crt",
		"-rwxr-xr-x other", "-rwxr-xr-x wayout",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
