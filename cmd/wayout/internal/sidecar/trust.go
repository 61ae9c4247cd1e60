package sidecar

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/wayout/wayout/internal/files"
	contract "github.com/wayout/wayout/internal/sidecar"
	"github.com/wayout/wayout/internal/trust"
	"github.com/wayout/wayout/internal/truststore"
)

// These are the sets of CAs that every directory draws on. The others are named by their paths in Pod.Trust.
const (
	extraCAs  = contract.SettingsDir + "/" + contract.CAKey
	clusterCA = contract.ClusterDir + "/" + contract.ClusterCAFile
)

// javaPassword is the one that every JDK's store comes with.
const javaPassword = "changeit"

// trustFiles is what the trust files are made from.
type trustFiles struct {
	sets    map[string][]*x509.Certificate
	written bool  // the files are those of sets
	failure error // of the last writing
}

func (t *trustFiles) set(name string, certs []*x509.Certificate) {
	if t.sets == nil {
		t.sets = map[string][]*x509.Certificate{}
	}
	// A whole bundle is held for the life of the pod, so only what the files need of it stays.
	kept := make([]*x509.Certificate, len(certs))
	for i, cert := range certs {
		kept[i] = &x509.Certificate{Raw: cert.Raw, RawSubject: cert.RawSubject, Version: cert.Version}
	}
	t.written = t.written && slices.EqualFunc(t.sets[name], kept, (*x509.Certificate).Equal)
	t.sets[name] = kept
}

// bundleSources returns a source for the cluster's CA, and for each bundle that a container mounts.
// None is required: the engine names every file that a mount may hold, and the pod ran without them.
func (s *sidecar) bundleSources() (sources []*source) {
	if len(s.pod.Trust) == 0 {
		return nil
	}
	names := append(slices.Concat(slices.Collect(maps.Values(s.pod.Trust))...), clusterCA)
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		sources = append(sources, &source{
			what:  "the CAs at " + name,
			paths: func() []string { return filesAt(s.path(name)) },
			apply: func(c content) error { return s.applyBundle(name, c) },
		})
	}
	return sources
}

// filesAt returns the files of a directory, or else the path itself.
func filesAt(path string) (paths []string) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}
	}
	entries, _ := os.ReadDir(path) // One that cannot be listed has no CAs for its container either.
	for _, entry := range entries {
		file := filepath.Join(path, entry.Name())
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			paths = append(paths, file)
		}
	}
	return paths
}

// applyBundle takes the CAs of a mounted file or directory. Of one that is damaged, it adds the part that is whole.
func (s *sidecar) applyBundle(name string, c content) (failure error) {
	var certs []*x509.Certificate
	for _, path := range slices.Sorted(maps.Keys(c)) {
		found, err := truststore.ReadJavaStore(path, javaPassword, nil)
		if err != nil {
			var bundle trust.Bundle
			bundle, err = trust.Decode(c[path])
			if found = bundle.Certs; err != nil && len(found) == 0 && !utf8.Valid(c[path]) {
				err = errors.New("a store must be whole, hold only trusted certificates, and have no password or " + javaPassword)
			}
		}
		// A directory may hold other files too.
		if err != nil && (path == s.path(name) || len(found) > 0) {
			failure = fmt.Errorf("%s is neither whole certificates nor a usable Java store: %w", filepath.Base(path), err)
		}
		certs = append(certs, found...)
	}
	if _, known := s.trust.sets[name]; failure == nil || !known {
		s.trust.set(name, certs)
	}
	return failure
}

// writeTrust brings each directory of Pod.Trust up to date.
func (s *sidecar) writeTrust() error {
	if s.trust.written || len(s.pod.Trust) == 0 {
		return nil
	}
	public, sets := truststore.BuiltInRoots(), s.trust.sets
	for dir, bundles := range s.pod.Trust {
		roots := slices.Concat(public, sets[extraCAs])
		for _, name := range bundles {
			roots = append(roots, sets[name]...)
		}
		all, err := truststore.Files(roots)
		if err != nil {
			return err
		}
		maps.Copy(all, truststore.Directory(roots))
		all[contract.ExtraFile] = truststore.PEM(sets[extraCAs])
		all[contract.RequestsFile] = truststore.PEM(slices.Concat(roots, sets[clusterCA]))
		all[contract.WgetFile] = []byte(truststore.WgetSetting(contract.MountDir + "/" + contract.RootsFile))
		if err := writeDir(s.path(contract.TrustDir, dir), all); err != nil {
			return fmt.Errorf("cannot write the trust files: %w", err)
		}
	}
	if s.service != nil {
		s.log.Print("wrote the trust files with the new CAs")
	}
	s.trust.written = true
	return nil
}

// writeDir makes dir hold just these files, for any user. It replaces each
// file in one step, and never the directory, which containers have mounted.
func writeDir(dir string, all map[string][]byte) error {
	paths := []string{dir, filepath.Join(dir, filepath.Dir(contract.RequestsFile))}
	parent := dir
	for name := range strings.SplitSeq(contract.SystemDirs, "/") { // each level, for the sake of its mode
		parent = filepath.Join(parent, name)
		paths = append(paths, parent)
	}
	for _, path := range paths {
		if err := os.MkdirAll(path, 0o755); err != nil {
			return err
		}
		// The umask may be strict. A directory that the kubelet has made is not ours to change.
		if err := os.Chmod(path, 0o755); err != nil && !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	for name, data := range all {
		if _, err := files.Write(filepath.Join(dir, name), data, 0o644); err != nil {
			return err
		}
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if _, wanted := all[entry.Name()]; !wanted && !entry.IsDir() {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}
