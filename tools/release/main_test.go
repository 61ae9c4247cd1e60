package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// built returns a release whose inputs each hold their own path, and have the given
// mode and time on disk. Some are left over from other builds.
func built(t *testing.T, mode os.FileMode, modified time.Time) release {
	t.Helper()
	dist := t.TempDir()
	for _, name := range []string{
		"module/NOTICE.txt", "module/m.go", "licence.txt", "wayout-amd64.tar", "wayout-old.tar",
		"linux-amd64/wayout", "linux-amd64/kubectl-wayout", "linux-amd64/stray",
		"linux-386/wayout", "linux-386/kubectl-wayout",
		"windows-arm64/wayout.exe", "windows-arm64/kubectl-wayout.exe",
	} {
		path := filepath.Join(dist, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		check(t, os.WriteFile(path, []byte(name), mode))
		check(t, os.Chtimes(path, modified, modified))
	}
	return release{
		version: "v1.2.3-rc.1", url: "https://example.test/v1/", license: filepath.Join(dist, "licence.txt"), dist: dist,
		modules:   map[string]string{"example.test/m": filepath.Join(dist, "module")},
		platforms: []string{"windows-arm64", "linux-amd64", "linux-386", "linux-amd64"}, images: []string{"wayout-amd64.tar"},
	}
}

func written(t *testing.T, r release) release {
	t.Helper()
	_, err := r.write()
	check(t, err)
	return r
}

func read(t *testing.T, r release, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(r.dist, name))
	check(t, err)
	return content
}

// unpack returns the mode and content of each member of an archive, by its name.
func unpack(t *testing.T, name string, archive []byte) map[string]string {
	t.Helper()
	members := map[string]string{}
	add := func(name string, mode fs.FileMode, r io.Reader) {
		content, err := io.ReadAll(r)
		check(t, err)
		members[name] = fmt.Sprintf("%o %s", mode, content)
	}
	if strings.HasSuffix(name, ".zip") {
		r, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
		check(t, err)
		for _, file := range r.File {
			content, err := file.Open()
			check(t, err)
			add(file.Name, file.Mode(), content)
		}
		return members
	}
	plain, err := gzip.NewReader(bytes.NewReader(archive))
	check(t, err)
	for r := tar.NewReader(plain); ; {
		header, err := r.Next()
		if err == io.EOF {
			return members
		}
		check(t, err)
		add(header.Name, header.FileInfo().Mode(), r)
	}
}

func TestArchivesHoldBothProgramsAndTheLicence(t *testing.T) {
	r := written(t, built(t, 0o600, time.Unix(1, 0)))
	const others = "644 == example.test/m: NOTICE.txt\n\nmodule/NOTICE.txt\n"
	for name, want := range map[string]map[string]string{
		"wayout-linux-amd64.tar.gz": {
			"LICENSE": "644 licence.txt", noticesName: others,
			"wayout": "755 linux-amd64/wayout", "kubectl-wayout": "755 linux-amd64/kubectl-wayout",
		},
		"wayout-windows-arm64.zip": {
			"LICENSE": "644 licence.txt", noticesName: others,
			"wayout.exe": "755 windows-arm64/wayout.exe", "kubectl-wayout.exe": "755 windows-arm64/kubectl-wayout.exe",
		},
	} {
		if diff := cmp.Diff(want, unpack(t, name, read(t, r, name))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

// It takes krew's steps: find the archive, check its sum, and copy the named files out.
func TestManifestInstallsEachPlatformsPlugin(t *testing.T) {
	r := written(t, built(t, 0o600, time.Unix(1, 0)))
	var manifest struct {
		APIVersion, Kind string
		Metadata         struct{ Name string }
		Spec             struct {
			Version, Homepage, ShortDescription, Description string
			Platforms                                        []struct {
				Selector         struct{ MatchLabels map[string]string }
				URI, SHA256, Bin string
				Files            []struct{ From, To string }
			}
		}
	}
	check(t, yaml.UnmarshalStrict(read(t, r, "wayout.yaml"), &manifest))
	got := []string{manifest.APIVersion, manifest.Kind, manifest.Metadata.Name, manifest.Spec.Version}
	for _, p := range manifest.Spec.Platforms {
		name := strings.TrimPrefix(p.URI, "https://example.test/v1/")
		archive := read(t, r, name)
		if sum := fmt.Sprintf("%x", sha256.Sum256(archive)); sum != p.SHA256 {
			t.Errorf("%s has the sum %s, but the manifest says %s", name, sum, p.SHA256)
		}
		members, installed := unpack(t, name, archive), map[string]string{}
		for _, file := range p.Files {
			installed[filepath.Join(file.To, file.From)] = members[file.From]
		}
		got = append(got, fmt.Sprint(p.Selector.MatchLabels, " runs ", installed[p.Bin], " under ", installed["LICENSE"]))
	}
	want := []string{
		"krew.googlecontainertools.github.com/v1alpha2", "Plugin", "wayout", "v1.2.3-rc.1",
		"map[arch:386 os:linux] runs 755 linux-386/kubectl-wayout under 644 licence.txt",
		"map[arch:amd64 os:linux] runs 755 linux-amd64/kubectl-wayout under 644 licence.txt",
		"map[arch:arm64 os:windows] runs 755 windows-arm64/kubectl-wayout.exe under 644 licence.txt",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestChecksumsCoverThisReleaseAndNothingElse(t *testing.T) {
	r := written(t, built(t, 0o600, time.Unix(1, 0)))
	var want string
	for _, name := range []string{
		"wayout-amd64.tar", "wayout-linux-386.tar.gz", "wayout-linux-amd64.tar.gz", "wayout-windows-arm64.zip", "wayout.yaml",
	} {
		want += fmt.Sprintf("%x  %s\n", sha256.Sum256(read(t, r, name)), name)
	}
	if diff := cmp.Diff(want, string(read(t, r, "SHA256SUMS"))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestReleaseIgnoresModesAndTimes(t *testing.T) {
	a, b := written(t, built(t, 0o600, time.Unix(1, 0))), written(t, built(t, 0o755, time.Unix(1e9, 0)))
	if diff := cmp.Diff(string(read(t, a, "SHA256SUMS")), string(read(t, b, "SHA256SUMS"))); diff != "" {
		t.Error(diff)
	}
}

func TestRefusalNamesTheCauseAndWritesNothing(t *testing.T) {
	for cause, spoil := range map[string]func(*release){
		`"1.2.3" is not like v1.2.3`: func(r *release) { r.version = "1.2.3" },
		`"v1.2" is not like`:         func(r *release) { r.version = "v1.2" },
		"expected the URL":           func(r *release) { r.url = "" },
		`"linux" is not OS-ARCH`:     func(r *release) { r.platforms = []string{"linux"} },
		"windows-amd64":              func(r *release) { r.platforms = append(r.platforms, "windows-amd64") },
		"wayout-arm64.tar":           func(r *release) { r.images = []string{"wayout-arm64.tar"} },
		"bare has no licence":        func(r *release) { r.modules["bare"] = t.TempDir() },
		"COPYING":                    func(r *release) { r.license = "COPYING" },
	} {
		r := built(t, 0o600, time.Unix(1, 0))
		spoil(&r)
		if _, err := r.write(); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error with %s", err, cause)
		}
		if left, _ := filepath.Glob(filepath.Join(r.dist, "*.gz")); len(left) > 0 {
			t.Errorf("%s: it wrote %q", cause, left)
		}
	}
}
