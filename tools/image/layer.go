package main

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"io"
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// An entry is a file, directory or link of the image. It has no time and no
// owner, so nothing of the building machine reaches the archive.
type entry struct {
	header tar.Header
	data   []byte
}

func directory(name string) entry {
	return entry{header: tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: 0o755}}
}

func file(name string, mode int64, data []byte) entry {
	return entry{tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: mode, Size: int64(len(data))}, data}
}

func symlink(name, target string) entry {
	return entry{header: tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target, Mode: 0o777}}
}

// newLayer returns the image's whole file system, given the directory of its programs.
func newLayer(dir string) (v1.Layer, error) {
	entries := []entry{
		symlink("azure-config-credentials-injector", "wayout"),
		directory("etc/"), directory("etc/ssl/"), directory("etc/ssl/certs/"),
		file("etc/ssl/certs/ca-certificates.crt", 0o644, publicRoots()),
	}
	programs, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, program := range programs {
		data, err := os.ReadFile(filepath.Join(dir, program.Name()))
		if err != nil {
			return nil, err
		}
		entries = append(entries, file(program.Name(), 0o755, data))
	}

	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	for _, e := range entries {
		if err := w.WriteHeader(&e.header); err != nil {
			return nil, err
		}
		if _, err := w.Write(e.data); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithCompressedCaching)
}

// publicRoots returns Mozilla's roots as PEM, at the version in go.mod. The
// building machine's own would differ between machines, and may hold a private CA.
func publicRoots() []byte {
	var roots []byte
	for root := range bundle.Roots() {
		roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
	}
	return roots
}
