package wayout

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// goBlock matches a fenced block of Go in Markdown, and captures its code.
var goBlock = regexp.MustCompile("(?ms)^[ \t]*```go[ \t\r]*\n(.*?)^[ \t]*```")

// Each sample must be a run of whole lines from a Go file, so that it stops
// matching when the code that the compiler checks has to change.
func TestGoSamplesComeFromGoFiles(t *testing.T) {
	pages, err := filepath.Glob("docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	sources := readGoFiles(t)
	checked := 0
	for _, page := range append(pages, "README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range goBlock.FindAllStringSubmatch(string(text), -1) {
			checked++
			sample := withoutIndentation(block[1])
			if !slices.ContainsFunc(sources, func(source string) bool { return strings.Contains(source, sample) }) {
				t.Errorf("%s has a sample that is in no Go file; copy it from an Example, or add one:\n%s", page, block[1])
			}
		}
	}
	if checked == 0 {
		t.Error("found no Go sample to check")
	}
}

// readGoFiles returns the text of every Go file in the repository, nested
// modules included, without indentation.
func readGoFiles(t *testing.T) []string {
	t.Helper()
	var sources []string
	err := filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "testdata") {
			return filepath.SkipDir
		}
		if entry.IsDir() || filepath.Ext(path) != ".go" {
			return nil
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		sources = append(sources, withoutIndentation(string(text)))
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return sources
}

// withoutIndentation trims each line. The result starts and ends with a line
// break, so that one result contains another only as whole lines.
func withoutIndentation(text string) string {
	var trimmed strings.Builder
	trimmed.WriteString("\n")
	for line := range strings.Lines(text) {
		trimmed.WriteString(strings.TrimSpace(line) + "\n")
	}
	return trimmed.String()
}
