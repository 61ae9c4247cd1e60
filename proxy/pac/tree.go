package pac

import (
	"reflect"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/token"
	"github.com/dop251/goja/unistring"
)

// A rewriter prepares a script's syntax tree for the engine's compiler, which
// nothing can interrupt, and which takes quadratic time or worse over some shapes.
type rewriter struct {
	scope      *scope
	regexpSize int // of all the literals so far
	nesting    int // of the node in hand, without chains
	exits      int // see maxExits
	err        error
}

// rewrite changes a tree in place, or refuses it.
func rewrite(tree *ast.Program) error {
	r := rewriter{scope: new(scope)}
	r.visit(tree, 0)
	return r.err
}

// A level of nesting is this deep, and a link of a chain is 1: a generated script has thousands of those.
const level = maxChain / maxDepth

// visit rewrites a node, and all that is under it.
func (r *rewriter) visit(node ast.Node, depth int) {
	if depth > maxChain {
		r.err = errNesting
	}
	if r.err != nil {
		return
	}
	leave := r.enter(node)
	switch n := node.(type) {
	case *ast.BinaryExpression:
		joinStrings(n)
		r.visit(n.Left, depth+1)
		r.visit(n.Right, depth+1)
		n.Left, n.Right = isolate(n.Left), isolate(n.Right)
	case *ast.UnaryExpression:
		r.visit(n.Operand, depth+level)
		n.Operand = isolate(n.Operand)
	case *ast.IfStatement, *ast.ConditionalExpression:
		r.visitFields(reflect.ValueOf(node).Elem(), depth+1)
	case *ast.ReturnStatement, *ast.BranchStatement: // Each gets code for every block that it leaves.
		if r.exits += r.nesting; r.exits > maxExits {
			r.err = errExits
		}
		r.visitFields(reflect.ValueOf(node).Elem(), depth+level)
	case *ast.RegExpLiteral:
		if r.regexpSize += regexpSize(n.Pattern); r.regexpSize > maxRegexpSize {
			r.err = errRegexps
		}
	default:
		r.nesting++
		r.visitFields(reflect.ValueOf(node).Elem(), depth+level)
		r.nesting--
	}
	if leave != nil {
		leave()
	}
}

func (r *rewriter) visitFields(v reflect.Value, depth int) {
	eachChild(v, func(node ast.Node) { r.visit(node, depth) })
}

// eachChild visits the nodes that a value holds. Package ast has no walker of its own.
func eachChild(v reflect.Value, visit func(ast.Node)) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		// A VariableDeclaration only repeats what a statement holds.
		if node, ok := v.Interface().(ast.Node); ok && !v.IsNil() && v.Type() != reflect.TypeFor[*ast.VariableDeclaration]() {
			visit(node)
		}
	case reflect.Slice:
		for i := range v.Len() {
			eachChild(v.Index(i), visit)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			eachChild(v.Field(i), visit)
		}
	}
}

// isolate turns an operand that has operators itself into (null, operand), which compiles
// to the same code. At each link of a chain, the compiler would otherwise walk down
// all the earlier ones, to find where they start and to work out and keep their value.
func isolate(operand ast.Expression) ast.Expression {
	switch operand.(type) {
	case *ast.BinaryExpression, *ast.UnaryExpression:
		return &ast.SequenceExpression{Sequence: []ast.Expression{&ast.NullLiteral{Idx: operand.Idx0()}, operand}}
	}
	return operand
}

// joinStrings turns x + "a" + "b" into x + "ab", so that a long list is not copied
// once for each item whenever the script runs.
func joinStrings(n *ast.BinaryExpression) {
	var (
		pieces []string
		first  *ast.BinaryExpression
	)
	for link := n; link != nil && link.Operator == token.PLUS; link, _ = link.Left.(*ast.BinaryExpression) {
		literal, ok := link.Right.(*ast.StringLiteral)
		if !ok || slices.ContainsFunc(literal.Value.AsUtf16(), isSurrogate) {
			break
		}
		pieces, first = append(pieces, literal.Value.String()), link
	}
	if len(pieces) > 1 {
		slices.Reverse(pieces)
		n.Left, n.Right = first.Left, &ast.StringLiteral{Idx: first.Right.Idx0(), Value: unistring.NewFromString(strings.Join(pieces, ""))}
	}
}

// isSurrogate reports whether a unit of UTF-16 is half of a character, which a Go string cannot hold.
func isSurrogate(unit uint16) bool { return utf16.IsSurrogate(rune(unit)) }

// regexpSize estimates the memory of a compiled regular expression, in steps. Package
// regexp spells out each count, so a{1000} has a thousand.
func regexpSize(source string) int {
	size := 20 + len(source) + 40*strings.Count(source, "(")
	var steps func(*syntax.Regexp) int
	steps = func(re *syntax.Regexp) int {
		n := 1 + len(re.Rune)
		for _, sub := range re.Sub {
			n += steps(sub)
		}
		return n * max(1, re.Min, re.Max)
	}
	if size <= maxRegexpSize && strings.Contains(source, "{") {
		if re := parseLinear(source, false); re != nil {
			size += steps(re)
		}
	}
	return size
}
