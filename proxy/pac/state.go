package pac

import (
	"reflect"
	"slices"
	"strings"

	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/token"
	"github.com/dop251/goja/unistring"
)

var (
	// readingMethods change no object, but for a regular expression's lastIndex, which the matcher follows.
	readingMethods = strings.Fields(`charAt charCodeAt concat endsWith includes indexOf lastIndexOf match padStart padEnd replace
		replaceAll search slice split startsWith substr substring toLowerCase toUpperCase toString trim test exec
		every filter find findIndex forEach join map reduce some isArray hasOwnProperty has get abs ceil floor max min pow round random
		now getTime getDay getHours getMinutes getUTCDay getUTCHours getUTCMinutes`)

	// buildingMethods are harmless at the top level, which runs before any call.
	buildingMethods = strings.Fields(`push unshift sort reverse add set`)

	// changingMethods count where they are only named too, as in names.forEach(seen.add, seen).
	changingMethods = append(strings.Fields(`pop shift splice fill copyWithin delete clear call apply bind`), buildingMethods...)

	// statefulNames lead to state by ways that the walk cannot follow, as RegExp does by RegExp.$1.
	statefulNames = []unistring.String{"globalThis", "Object", "Symbol", "RegExp", "constructor", "lastIndex"}
)

type names = map[unistring.String]bool

// A stateFinder looks for any way in which one call of a script could affect a later
// one. What it does not understand counts as such a way.
type stateFinder struct {
	found     bool
	mentioned names // anywhere, other than by a function's declaration or parameters
	written   names // by a function that they are not local to
	inherited names // read by such a function before it has set them

	// These are of the function in hand.
	locals names // nil at the top level
	set    names // sure to have been set by now, as the i of for (i = 0; ...) is
}

// newMemo returns the memo that suits a script.
func newMemo(tree *ast.Program) *memo {
	f := stateFinder{mentioned: names{}, written: names{}, inherited: names{}, set: names{}}
	f.block(tree.Body)
	for name := range f.written {
		f.found = f.found || f.inherited[name]
	}
	if f.found {
		return new(memo)
	}
	return &memo{ignoresURL: f.ignoresURL(tree), results: map[string]remembered{}}
}

// ignoresURL reports whether FindProxyForURL is sure not to read its first argument.
func (f *stateFinder) ignoresURL(tree *ast.Program) (ignores bool) {
	const entry = "FindProxyForURL"
	for _, statement := range tree.Body { // The last declaration counts.
		if d, ok := statement.(*ast.FunctionDeclaration); ok && d.Function.Name.Name == entry {
			parameters := d.Function.ParameterList.List
			ignores = len(parameters) > 0 && !f.mentioned[parameters[0].Target.(*ast.Identifier).Name]
		}
	}
	return ignores && !f.mentioned["arguments"] && !f.mentioned[entry]
}

func (f *stateFinder) visit(node ast.Node) {
	switch n := node.(type) {
	case *ast.Identifier:
		f.mentioned[n.Name] = true
		f.found = f.found || slices.Contains(statefulNames, n.Name)
		if f.locals != nil && !f.locals[n.Name] && !f.set[n.Name] {
			f.inherited[n.Name] = true
		}
	case *ast.DotExpression:
		name := n.Identifier.Name
		f.found = f.found || slices.Contains(statefulNames, name) || slices.Contains(changingMethods, name.String())
		f.visit(n.Left)
	case *ast.AssignExpression:
		f.visit(n.Right)
		f.write(n.Left, n.Operator != token.ASSIGN)
	case *ast.UnaryExpression:
		if n.Operator == token.INCREMENT || n.Operator == token.DECREMENT || n.Operator == token.DELETE {
			f.write(n.Operand, true)
		} else {
			f.visit(n.Operand)
		}
	case *ast.ForIntoExpression:
		f.write(n.Expression, false)
	case *ast.Binding:
		f.visit(n.Initializer)
		f.mention(n.Target)
	case *ast.CallExpression:
		f.call(n.Callee, n.ArgumentList)
	case *ast.NewExpression:
		f.call(n.Callee, n.ArgumentList)
	case *ast.FunctionLiteral:
		f.found = f.found || n.Async || n.Generator
		f.function(n.ParameterList, n.DeclarationList, n.Body)
	case *ast.ArrowFunctionLiteral:
		f.found = f.found || n.Async
		f.function(n.ParameterList, n.DeclarationList, n.Body)
	case *ast.BlockStatement:
		f.block(n.List)
	case *ast.CaseStatement:
		f.visit(n.Test)
		f.block(n.Consequent)
	case *ast.ForStatement:
		f.visit(n.Initializer)
		f.after(n.Initializer, n.Test, n.Update, n.Body)
	case *ast.ForInStatement:
		f.visit(n.Source)
		f.after(n.Into, n.Into, n.Body)
	case *ast.PropertyShort:
		f.visit(&n.Name)
	case *ast.TemplateLiteral:
		f.found = f.found || n.Tag != nil
		eachChild(reflect.ValueOf(n).Elem(), f.visit)
	case *ast.ThisExpression, *ast.WithStatement, *ast.ClassLiteral, *ast.SuperExpression, *ast.ArrayPattern, *ast.ObjectPattern:
		f.found = true
	case nil:
	default:
		eachChild(reflect.ValueOf(n).Elem(), f.visit)
	}
}

// mention notes a target that is not read, and returns its name.
func (f *stateFinder) mention(target ast.Node) unistring.String {
	id, ok := target.(*ast.Identifier)
	if !ok {
		f.found = true
		return ""
	}
	f.mentioned[id.Name] = true
	return id.Name
}

// write notes an assignment, which may read its target too.
func (f *stateFinder) write(target ast.Expression, reads bool) {
	if reads || f.locals == nil {
		f.visit(target)
	}
	if f.locals != nil {
		if name := f.mention(target); !f.locals[name] {
			f.written[name] = true
		}
	}
}

func (f *stateFinder) call(callee ast.Expression, arguments []ast.Expression) {
	switch c := callee.(type) {
	case *ast.Identifier:
		if c.Name != "RegExp" {
			f.visit(c)
		}
	case *ast.DotExpression:
		method := c.Identifier.Name.String()
		harmless := slices.Contains(readingMethods, method) || f.locals == nil && slices.Contains(buildingMethods, method)
		f.found = f.found || !harmless
		f.visit(c.Left)
	case *ast.FunctionLiteral, *ast.ArrowFunctionLiteral:
		f.visit(c)
	default:
		f.found = true
	}
	for _, argument := range arguments {
		f.visit(argument)
	}
}

func (f *stateFinder) function(parameters *ast.ParameterList, variables []*ast.VariableDeclaration, body ast.Node) {
	locals, set := f.locals, f.set
	f.locals, f.set = names{}, names{}
	for _, parameter := range parameters.List {
		if id, ok := parameter.Target.(*ast.Identifier); ok && parameter.Initializer == nil {
			f.locals[id.Name] = true
		} else {
			f.found = true
		}
	}
	f.found = f.found || parameters.Rest != nil
	for _, declaration := range variables {
		for _, binding := range declaration.List {
			f.locals[f.mention(binding.Target)] = true
		}
	}
	f.visit(body)
	f.locals, f.set = locals, set
}

// block visits statements, each of which can rely on what those before it have set.
func (f *stateFinder) block(statements []ast.Statement) {
	var added []unistring.String
	for _, statement := range statements {
		f.visit(statement)
		added = f.markSet(added, statement)
	}
	f.unmark(added)
}

// after visits the nodes of a loop, which can rely on what its head has set.
func (f *stateFinder) after(head ast.Node, nodes ...ast.Node) {
	added := f.markSet(nil, head)
	for _, node := range nodes {
		f.visit(node)
	}
	f.unmark(added)
}

// markSet notes the variables that a statement or a loop's head is sure to set, and appends the new ones to added.
func (f *stateFinder) markSet(added []unistring.String, node ast.Node) []unistring.String {
	switch n := node.(type) {
	case *ast.Identifier:
		if !f.set[n.Name] {
			f.set[n.Name] = true
			return append(added, n.Name)
		}
	case *ast.ExpressionStatement:
		return f.markAssigned(added, n.Expression)
	case *ast.ForLoopInitializerExpression:
		return f.markAssigned(added, n.Expression)
	case *ast.ForIntoExpression:
		return f.markSet(added, n.Expression)
	case *ast.ForLoopInitializerLexicalDecl:
		return f.markSet(added, &n.LexicalDeclaration)
	case *ast.LexicalDeclaration:
		for _, binding := range n.List {
			added = f.markSet(added, binding.Target)
		}
	}
	return added
}

func (f *stateFinder) markAssigned(added []unistring.String, expression ast.Expression) []unistring.String {
	if assign, ok := expression.(*ast.AssignExpression); ok && assign.Operator == token.ASSIGN {
		return f.markSet(added, assign.Left)
	}
	return added
}

func (f *stateFinder) unmark(added []unistring.String) {
	for _, name := range added {
		delete(f.set, name)
	}
}
