// Command release packs the programs that make has built into the files of a release.
//
//	release -version VERSION -url URL -day DAY [-license FILE] [-images 'FILE...'] DIST OS-ARCH...
//
// From each directory DIST/OS-ARCH it makes an archive in DIST. It also writes the
// manifest for krew, and the checksums of all these and of the images' archives.
package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	manifestName  = "wayout.yaml" // krew wants the plugin's name
	checksumsName = "SHA256SUMS"
)

// A release says what to pack.
type release struct {
	version   string
	url       string            // of the directory that the files will be downloaded from
	license   string            // the path of the licence
	modules   map[string]string // the directory of each linked module, by its path
	dist      string
	platforms []string // each as OS-ARCH
	images    []string // the names of files in dist
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("release: ")
	var r release
	flag.StringVar(&r.version, "version", "", "the version, such as v1.2.3")
	flag.StringVar(&r.url, "url", "", "where the files will be published")
	flag.StringVar(&r.license, "license", "LICENSE", "the licence to put in each archive")
	images := flag.String("images", "", "the images' archives in DIST, separated by spaces")
	date := flag.String("day", "", "the day of the release, such as 2027-01-31, which the public roots must not be far behind")
	flag.Parse()
	if flag.NArg() < 2 {
		log.Fatal("usage: release -version VERSION -url URL -day DAY [-license FILE] [-images 'FILE...'] DIST OS-ARCH...")
	}
	r.dist, r.platforms, r.images = flag.Arg(0), flag.Args()[1:], strings.Fields(*images)
	day, err := time.Parse(time.DateOnly, *date)
	if err != nil {
		log.Fatal("-day: ", err)
	}
	for _, goMod := range goMods {
		if err := checkRoots(goMod, day); err != nil {
			log.Fatal(err)
		}
	}
	r.modules, err = linkedModules(r.platforms)
	if err != nil {
		log.Fatal(err)
	}
	names, err := r.write()
	if err != nil {
		log.Fatal(err)
	}
	for _, name := range names {
		fmt.Println(filepath.Join(r.dist, name))
	}
}

// write makes the files of the release, and returns their names. It writes none
// unless it has all that they need.
func (r release) write() ([]string, error) {
	if !semanticVersion.MatchString(r.version) {
		return nil, fmt.Errorf("the version %q is not like v1.2.3, as krew requires", r.version)
	}
	if r.url == "" {
		return nil, errors.New("expected the URL at which the files will be published")
	}
	others, err := notices(r.modules)
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	var downloads []download
	for _, name := range slices.Compact(slices.Sorted(slices.Values(r.platforms))) {
		system, arch, ok := strings.Cut(name, "-")
		if !ok {
			return nil, fmt.Errorf("the platform %q is not OS-ARCH", name)
		}
		p := platform{OS: system, Arch: arch}
		archive, err := p.archive(filepath.Join(r.dist, name), r.license, others)
		if err != nil {
			return nil, err
		}
		files[p.archiveName()] = archive
		downloads = append(downloads, download{
			platform: p, URI: strings.TrimSuffix(r.url, "/") + "/" + p.archiveName(),
			SHA256: checksum(archive), Plugin: p.program(pluginName),
		})
	}
	manifest, err := krewManifest(r.version, downloads)
	if err != nil {
		return nil, err
	}
	files[manifestName] = manifest
	sums, err := r.checksums(files)
	if err != nil {
		return nil, err
	}
	files[checksumsName] = sums

	for name, content := range files {
		if err := os.WriteFile(filepath.Join(r.dist, name), content, 0o644); err != nil {
			return nil, err
		}
	}
	return slices.Sorted(maps.Keys(files)), nil
}

// checksums lists the given files and the images, for "sha256sum -c".
func (r release) checksums(files map[string][]byte) ([]byte, error) {
	all := maps.Clone(files)
	for _, name := range r.images {
		content, err := os.ReadFile(filepath.Join(r.dist, name))
		if err != nil {
			return nil, err
		}
		all[name] = content
	}
	var list []byte
	for _, name := range slices.Sorted(maps.Keys(all)) {
		list = fmt.Appendf(list, "%s  %s\n", checksum(all[name]), name)
	}
	return list, nil
}

func checksum(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }
