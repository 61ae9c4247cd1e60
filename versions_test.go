package wayout

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// submatch returns what pattern captures in a file. Its ^ and $ match at each line.
func submatch(t *testing.T, file, pattern string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	match := regexp.MustCompile("(?m)" + pattern).FindSubmatch(text)
	if match == nil {
		t.Fatalf("%s has nothing like %s", file, pattern)
	}
	return string(match[1])
}

func required(t *testing.T, goMod, module string) string {
	t.Helper()
	return submatch(t, goMod, `^\t`+regexp.QuoteMeta(module)+` (\S+)`)
}

func TestREADMEGivesTheVersionsThatAreTested(t *testing.T) {
	newest := func(name string) string { return submatch(t, "Makefile", `^NEWEST_`+name+` := (\S+)`) }
	for name, ends := range map[string][]string{
		"Go":                 {submatch(t, "go.mod", `^go (\S+)`), strings.TrimPrefix(newest("GO"), "go")},
		"client-go":          {required(t, "go.mod", "k8s.io/client-go"), newest("CLIENT_GO")},
		"controller-runtime": {required(t, "examples/operator/go.mod", "sigs.k8s.io/controller-runtime"), newest("CONTROLLER_RUNTIME")},
	} {
		if got, want := submatch(t, "README.md", `^\| `+name+` \| (.*) \|`), strings.Join(ends, " | "); got != want {
			t.Errorf("the README has %s for %s, want %s", got, name, want)
		}
	}
}

// The README's oldest versions are tested together only if the example raises none of the library's.
// One that it raised would also have CI compile client-go once more.
func TestTheExampleOperatorHasTheLibrarysVersions(t *testing.T) {
	library, err := os.ReadFile("go.mod")
	if err != nil {
		t.Fatal(err)
	}
	example, err := os.ReadFile("examples/operator/go.mod")
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range regexp.MustCompile(`(?m)^\t(\S+) (\S+)`).FindAllStringSubmatch(string(library), -1) {
		module, want := line[1], line[2]
		if !strings.Contains(string(example), "\t"+module+" ") {
			continue
		}
		if got := required(t, "examples/operator/go.mod", module); got != want {
			t.Errorf("the example has %s %s, and the library %s", module, got, want)
		}
	}
}
