package main

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const noticesName = "THIRD-PARTY-LICENSES"

// noticeFile matches the names under which a module keeps its terms.
var noticeFile = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice)`)

// linkedModules returns the directory of each module that the commands link on
// any of the platforms, by its path.
func linkedModules(platforms []string) (map[string]string, error) {
	dirs := map[string]string{}
	for _, name := range platforms {
		system, arch, _ := strings.Cut(name, "-")
		list := exec.Command("go", "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}", "./cmd/...")
		list.Env, list.Stderr = append(os.Environ(), "GOOS="+system, "GOARCH="+arch, "CGO_ENABLED=0"), os.Stderr
		out, err := list.Output()
		if err != nil {
			return nil, fmt.Errorf("listing the modules of %s: %w", name, err)
		}
		for line := range strings.Lines(string(out)) {
			if path, dir, ok := strings.Cut(strings.TrimSpace(line), " "); ok {
				dirs[path] = dir
			}
		}
	}
	return dirs, nil
}

// notices joins the modules' licences, which ask to be passed on with a binary.
func notices(dirs map[string]string) ([]byte, error) {
	var all []byte
	for _, path := range slices.Sorted(maps.Keys(dirs)) {
		entries, err := os.ReadDir(dirs[path])
		if err != nil {
			return nil, err
		}
		entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { return e.IsDir() || !noticeFile.MatchString(e.Name()) })
		if len(entries) == 0 {
			return nil, fmt.Errorf("the module %s has no licence file", path)
		}
		for _, entry := range entries {
			text, err := os.ReadFile(filepath.Join(dirs[path], entry.Name()))
			if err != nil {
				return nil, err
			}
			all = fmt.Appendf(all, "== %s: %s\n\n%s\n", path, entry.Name(), text)
		}
	}
	return all, nil
}
