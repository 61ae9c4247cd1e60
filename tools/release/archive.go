package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

const pluginName = "kubectl-wayout"

// modified is the time of every member, so that the same programs give the same
// archive. A zip file can hold none earlier.
var modified = time.Date(1980, time.January, 1, 0, 0, 0, 0, time.UTC)

// A platform is a system and an architecture, as Go and krew both name them.
type platform struct{ OS, Arch string }

func (p platform) program(name string) string {
	if p.OS == "windows" {
		return name + ".exe"
	}
	return name
}

func (p platform) archiveName() string {
	name := "wayout-" + p.OS + "-" + p.Arch
	if p.OS == "windows" {
		return name + ".zip"
	}
	return name + ".tar.gz"
}

// A member is a file at the top of an archive.
type member struct {
	name    string
	mode    fs.FileMode
	content []byte
}

// archive packs the licences and both programs, which are in dir.
func (p platform) archive(dir, license string, notices []byte) ([]byte, error) {
	content, err := os.ReadFile(license)
	if err != nil {
		return nil, err
	}
	members := []member{{"LICENSE", 0o644, content}, {noticesName, 0o644, notices}}
	for _, name := range []string{p.program(pluginName), p.program("wayout")} {
		content, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		members = append(members, member{name, 0o755, content})
	}
	if p.OS == "windows" {
		return packZip(members)
	}
	return packTarGz(members)
}

func packTarGz(members []member) ([]byte, error) {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	w := tar.NewWriter(compressor)
	for _, m := range members {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: m.name, Mode: int64(m.mode), Size: int64(len(m.content)), ModTime: modified}
		if err := w.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := w.Write(m.content); err != nil {
			return nil, err
		}
	}
	err := errors.Join(w.Close(), compressor.Close())
	return packed.Bytes(), err
}

func packZip(members []member) ([]byte, error) {
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	for _, m := range members {
		header := &zip.FileHeader{Name: m.name, Method: zip.Deflate, Modified: modified}
		header.SetMode(m.mode)
		file, err := w.CreateHeader(header)
		if err != nil {
			return nil, err
		}
		if _, err := file.Write(m.content); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return packed.Bytes(), err
}
