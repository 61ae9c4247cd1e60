package wayout

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "write the exported API to api.txt")

// api.txt records the exported API, so that a review sees each change to it.
func TestExportedAPIMatchesItsRecord(t *testing.T) {
	current := slices.Sorted(slices.Values(exports(t)))
	if *update {
		if err := os.WriteFile("api.txt", []byte(strings.Join(current, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	record, err := os.ReadFile("api.txt")
	if err != nil {
		t.Fatal(err)
	}
	recorded := strings.FieldsFunc(string(record), func(r rune) bool { return r == '\n' || r == '\r' })
	if diff := cmp.Diff(recorded, current); diff != "" {
		t.Errorf("the API changed; run make api, and give CHANGELOG.md any step that users must take (-recorded +now):\n%s", diff)
	}
}

func exports(t *testing.T) (lines []string) {
	out, err := exec.Command("go", "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}",
		"./proxy/...", "./transport/...", "./credentials/...", "./kube/...", "./wayouttest/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{}
	for line := range strings.Lines(string(out)) {
		path, file, _ := strings.Cut(strings.TrimRight(line, "\r\n"), " ")
		files[path] = file
	}
	from := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(files[path]) })
	for path := range files {
		name, ours := strings.CutPrefix(path, module)
		if !ours || strings.Contains("/"+name, "/internal/") {
			continue
		}
		pkg, err := from.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, id := range pkg.Scope().Names() {
			for _, line := range describe(pkg.Scope().Lookup(id)) {
				lines = append(lines, name+": "+line)
			}
		}
	}
	return lines
}

func describe(o types.Object) (lines []string) {
	if !o.Exported() {
		return nil
	}
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	switch o := o.(type) {
	case *types.Const:
		add("const %s %s = %s", o.Name(), spell(o.Type()), o.Val())
	case *types.TypeName:
		s, isStruct := o.Type().Underlying().(*types.Struct)
		if !isStruct {
			add("type %s %s", o.Name(), spell(o.Type().Underlying()))
		} else {
			add("type %s struct", o.Name())
			for i := range s.NumFields() {
				if f := s.Field(i); f.Exported() {
					add("%s", strings.TrimSpace(fmt.Sprintf("field %s.%s %s %s", o.Name(), f.Name(), spell(f.Type()), s.Tag(i))))
				}
			}
		}
		for method := range types.NewMethodSet(types.NewPointer(o.Type())).Methods() {
			if m := method.Obj(); m.Exported() {
				add("method %s.%s %s", o.Name(), m.Name(), spell(m.Type()))
			}
		}
	default:
		add("%s %s", o.Name(), spell(o.Type()))
	}
	return lines
}

// spell leaves out a function's parameter names, which are no promise.
func spell(t types.Type) string {
	f, ok := t.(*types.Signature)
	if !ok {
		return types.TypeString(t, (*types.Package).Name)
	}
	list := func(tuple *types.Tuple) string {
		var names []string
		for v := range tuple.Variables() {
			names = append(names, spell(v.Type()))
		}
		return strings.Join(names, ", ")
	}
	dots := ""
	if f.Variadic() {
		dots = "..."
	}
	return fmt.Sprintf("func(%s%s) (%s)", list(f.Params()), dots, list(f.Results()))
}
