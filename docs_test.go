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
	var sources []string
	for _, text := range readFiles(t, ".go") {
		sources = append(sources, withoutIndentation(text))
	}
	checked := 0
	for page, text := range readFiles(t, ".md") {
		for _, block := range goBlock.FindAllStringSubmatch(text, -1) {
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

func TestTheManualIsShort(t *testing.T) {
	pages, words := readFiles(t, ".md"), 0
	for _, text := range pages {
		words += len(strings.Fields(text))
	}
	if len(pages) > 18 || words > 20000 {
		t.Errorf("%d pages have %d words, and the limits are 18 and 20,000; move details to godoc or --help", len(pages), words)
	}
}

var (
	pageLink    = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`) // but for URLs
	pageMention = regexp.MustCompile(`\b(docs/[\w/-]+\.md)(?:#([\w-]+))?`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^\w -]`)
)

// A page links from its own folder, and code names a page from the top.
func TestLinksResolve(t *testing.T) {
	pages := readFiles(t, ".md")
	check := func(from, path, anchor string) {
		isTarget := func(match []string) bool {
			return anchor == strings.ReplaceAll(strings.ToLower(notInAnchor.ReplaceAllString(match[1], "")), " ", "-")
		}
		if _, err := os.Stat(path); err != nil {
			t.Errorf("%s: %v", from, err)
		} else if anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(pages[path], -1), isTarget) {
			t.Errorf("%s: %s has no heading #%s", from, path, anchor)
		}
	}
	for page, text := range pages {
		for _, link := range pageLink.FindAllStringSubmatch(text, -1) {
			path := page
			if link[1] != "" {
				path = filepath.Join(filepath.Dir(page), link[1])
			}
			check(page, path, link[2])
		}
	}
	for file, text := range readFiles(t, ".go", ".py", ".yaml", ".service", ".sh") {
		for _, mention := range pageMention.FindAllStringSubmatch(text, -1) {
			check(file, filepath.FromSlash(mention[1]), mention[2])
		}
	}
}

// readFiles returns, by path, the text of the files with some extensions, nested modules included.
func readFiles(t *testing.T, extensions ...string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && path != "." && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "testdata") {
			return filepath.SkipDir
		}
		if entry.IsDir() || !slices.Contains(extensions, filepath.Ext(path)) {
			return nil
		}
		text, err := os.ReadFile(path)
		files[path] = string(text)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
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
