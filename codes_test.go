package wayout

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const codesPage = "docs/reference/codes.md"

var (
	// listedCodes matches the start of an item on the page, such as "- `resolve`, `dial`:".
	listedCodes = regexp.MustCompile("(?m)^- (`[^:]+`):")
	// codeHolder matches the name of a type, field, constant, parameter or function that holds a code.
	codeHolder = regexp.MustCompile(`(?i)(code|reason|stage)s?"?$|^conditionAs`)
	// codeLiteral matches a quoted code, in kebab-case or CamelCase.
	codeLiteral = regexp.MustCompile(`^"([a-z][a-z0-9-]*|[A-Z][A-Za-z]+)"$`)
	// notProduct matches the Go files whose codes are not wayout's to list.
	notProduct = regexp.MustCompile(`_test\.go$|^(examples|tools|internal/test)/`)
)

func TestThePageOfCodesMatchesTheSource(t *testing.T) {
	page, err := os.ReadFile(codesPage)
	if err != nil {
		t.Fatal(err)
	}
	source, listed := codesInSource(t), map[string]bool{}
	for _, item := range listedCodes.FindAllStringSubmatch(string(page), -1) {
		for code := range strings.SplitSeq(strings.ReplaceAll(item[1], "`", ""), ", ") {
			listed[code] = true
			if source[code] == "" {
				t.Errorf("%s lists %s, which the source does not give", codesPage, code)
			}
		}
	}
	for code, place := range source {
		if !listed[code] {
			t.Errorf("%s gives the code %s, which %s lacks", place, code, codesPage)
		}
	}
}

// codesInSource returns a place for each code. It goes by names, since checking
// types would take many seconds: a code is a literal that is put in a [codeHolder].
func codesInSource(t *testing.T) map[string]string {
	t.Helper()
	positions := token.NewFileSet()
	folders := map[string][]ast.Node{}
	for path, text := range readFiles(t, ".go") {
		if notProduct.MatchString(filepath.ToSlash(path)) {
			continue
		}
		file, err := parser.ParseFile(positions, path, text, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		folders[filepath.Dir(path)] = slices.AppendSeq(folders[filepath.Dir(path)], ast.Preorder(file))
	}
	parameters := map[parameter]bool{}
	for folder, nodes := range folders {
		addCodeParameters(parameters, folder, nodes)
	}
	codes := map[string]string{}
	for folder, nodes := range folders {
		for _, node := range nodes {
			for _, literal := range literalsIn(codeValues(node, folder, parameters)...) {
				if match := codeLiteral.FindStringSubmatch(literal.Value); match != nil {
					codes[match[1]] = positions.Position(literal.Pos()).String()
				}
			}
			// Package operand makes a condition's reason of each stage.
			if spec, ok := node.(*ast.ValueSpec); ok && len(spec.Values) > 0 && types.ExprString(spec.Type) == "Stage" {
				codes[strings.TrimPrefix(spec.Names[0].Name, "Stage")+"Failed"] = positions.Position(spec.Pos()).String()
			}
		}
	}
	return codes
}

// A parameter is one position in the calls of the functions with one name.
type parameter struct {
	folder, function string // the folder is empty if the function is exported
	index            int
}

func parameterOf(folder, function string, index int) parameter {
	function = function[strings.LastIndex(function, ".")+1:]
	if token.IsExported(function) {
		folder = ""
	}
	return parameter{folder, function, index}
}

// addCodeParameters adds the parameters that take a code, of functions and of named closures.
func addCodeParameters(found map[parameter]bool, folder string, nodes []ast.Node) {
	add := func(function string, signature *ast.FuncType) {
		index := 0
		for _, field := range signature.Params.List {
			for _, name := range field.Names {
				if holdsCode(name) {
					found[parameterOf(folder, function, index)] = true
				}
				index++
			}
		}
	}
	for _, node := range nodes {
		switch n := node.(type) {
		case *ast.FuncDecl:
			add(n.Name.Name, n.Type)
		case *ast.AssignStmt:
			if closure, ok := n.Rhs[0].(*ast.FuncLit); ok {
				add(types.ExprString(n.Lhs[0]), closure.Type)
			}
		}
	}
}

// codeValues returns the expressions that a node declares, assigns, passes or returns as codes.
func codeValues(node ast.Node, folder string, parameters map[parameter]bool) (values []ast.Expr) {
	switch n := node.(type) {
	case *ast.ValueSpec:
		if holdsCode(n.Type) || holdsCode(n.Names[0]) {
			return n.Values
		}
	case *ast.KeyValueExpr:
		if holdsCode(n.Key) {
			return []ast.Expr{n.Value}
		}
	case *ast.AssignStmt:
		for i, value := range n.Rhs {
			if holdsCode(n.Lhs[i]) {
				values = append(values, value)
			}
		}
	case *ast.CallExpr:
		for i, argument := range n.Args {
			if parameters[parameterOf(folder, types.ExprString(n.Fun), i)] {
				values = append(values, argument)
			}
		}
	case *ast.FuncDecl:
		if n.Type.Results == nil || !holdsCode(n.Name) && !holdsCode(n.Type.Results.List[0].Type) {
			return nil
		}
		for inner := range ast.Preorder(n) {
			if statement, ok := inner.(*ast.ReturnStmt); ok && len(statement.Results) > 0 {
				values = append(values, statement.Results[0])
			}
		}
	}
	return values
}

func holdsCode(name ast.Expr) bool {
	return name != nil && codeHolder.MatchString(types.ExprString(name))
}

// literalsIn returns the values that are literals, and those in a map or among the choices of cmp.Or.
func literalsIn(values ...ast.Expr) (literals []*ast.BasicLit) {
	for _, value := range values {
		switch v := value.(type) {
		case *ast.BasicLit:
			literals = append(literals, v)
		case *ast.KeyValueExpr:
			literals = append(literals, literalsIn(v.Value)...)
		case *ast.CompositeLit:
			literals = append(literals, literalsIn(v.Elts...)...)
		case *ast.CallExpr:
			if types.ExprString(v.Fun) == "cmp.Or" {
				literals = append(literals, literalsIn(v.Args...)...)
			}
		}
	}
	return literals
}
