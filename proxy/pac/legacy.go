package pac

import (
	"errors"
	"strconv"
	"strings"

	"github.com/dop251/goja"
	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/token"
	"github.com/dop251/goja/unistring"
)

// This file adds the old JavaScript that browsers keep and the engine lacks:
// Annex B of the standard. The old comments and numbers are in scan.go.

// defineOldDates adds the methods of Date that have since got other names.
func (e *engine) defineOldDates(prototype *goja.Object) error {
	getFullYear, setFullYear := prototype.Get("getFullYear").Export().(native), prototype.Get("setFullYear").Export().(native)
	getYear := func(c goja.FunctionCall) goja.Value { return e.vm.ToValue(getFullYear(c).ToFloat() - 1900) }
	setYear := func(c goja.FunctionCall) goja.Value {
		year := c.Argument(0).ToFloat()
		if 0 <= year && year < 100 {
			year += 1900
		}
		return setFullYear(goja.FunctionCall{This: c.This, Arguments: []goja.Value{e.vm.ToValue(year)}})
	}
	var errs []error
	for name, method := range map[string]any{"getYear": getYear, "setYear": setYear, "toGMTString": prototype.Get("toUTCString")} {
		errs = append(errs, prototype.DefineDataProperty(name, e.vm.ToValue(method), goja.FLAG_TRUE, goja.FLAG_TRUE, goja.FLAG_FALSE))
	}
	return errors.Join(errs...)
}

// A scope is a function, or the script's top level. In browsers, a function that is
// declared in one of its blocks is a variable of the whole scope too.
type scope struct {
	body   *[]ast.Statement
	strict bool                      // it says "use strict", which turns that off
	taken  map[unistring.String]bool // the names of parameters, let, const and class, which do so too
	blocks []*[]ast.Statement        // those that declare a function
}

// enter notes what a node adds to its scope. If it starts a scope, enter returns the function that ends it.
func (r *rewriter) enter(node ast.Node) (leave func()) {
	switch n := node.(type) {
	case *ast.Program:
		return r.openScope(&n.Body, &n.DeclarationList, nil)
	case *ast.FunctionLiteral:
		return r.openScope(&n.Body.List, &n.DeclarationList, n.ParameterList.List)
	case *ast.ArrowFunctionLiteral:
		if body, ok := n.Body.(*ast.BlockStatement); ok {
			return r.openScope(&body.List, &n.DeclarationList, n.ParameterList.List)
		}
	case *ast.BlockStatement:
		r.scope.addBlock(&n.List)
	case *ast.CaseStatement:
		r.scope.addBlock(&n.Consequent)
	case *ast.LexicalDeclaration:
		r.scope.take(n.List)
	case *ast.ClassDeclaration:
		r.scope.taken[n.Class.Name.Name] = true
	}
	return nil
}

func (r *rewriter) openScope(body *[]ast.Statement, variables *[]*ast.VariableDeclaration, parameters []*ast.Binding) (leave func()) {
	outer := r.scope
	r.scope = &scope{body: body, strict: outer.strict || isStrict(*body), taken: map[unistring.String]bool{}}
	r.scope.take(parameters)
	r.scope.addBlock(body)
	return func() {
		*variables = append(*variables, &ast.VariableDeclaration{List: r.scope.hoist()})
		r.scope = outer
	}
}

func isStrict(body []ast.Statement) bool {
	if len(body) > 0 {
		if statement, ok := body[0].(*ast.ExpressionStatement); ok {
			literal, ok := statement.Expression.(*ast.StringLiteral)
			return ok && literal.Value == "use strict"
		}
	}
	return false
}

func (s *scope) take(bindings []*ast.Binding) {
	for _, binding := range bindings {
		if id, ok := binding.Target.(*ast.Identifier); ok {
			s.taken[id.Name] = true
		}
	}
}

// addBlock takes the labels off a block's functions, and keeps the block for hoist if it has any.
func (s *scope) addBlock(block *[]ast.Statement) {
	declares := false
	for i, statement := range *block {
		for labelled, ok := statement.(*ast.LabelledStatement); ok; labelled, ok = statement.(*ast.LabelledStatement) {
			statement = labelled.Statement
		}
		if _, ok := statement.(*ast.FunctionDeclaration); ok {
			(*block)[i], declares = statement, true
		}
	}
	if declares && block != s.body && !s.strict {
		s.blocks = append(s.blocks, block)
	}
}

// hoist has each function of a block copied to a variable of the scope, and returns those
// variables. Inside the block the function hides its variable, so a setter does the copying.
func (s *scope) hoist() (variables []*ast.Binding) {
	setters := map[unistring.String]*ast.Identifier{}
	for _, block := range s.blocks {
		var statements []ast.Statement
		for _, statement := range *block {
			statements = append(statements, statement)
			declaration, ok := statement.(*ast.FunctionDeclaration)
			if !ok || s.taken[declaration.Function.Name.Name] {
				continue
			}
			name := declaration.Function.Name
			if setters[name.Name] == nil {
				setter := newSetter(name)
				setters[name.Name] = setter.Name
				*s.body = append(*s.body, &ast.FunctionDeclaration{Function: setter})
				variables = append(variables, &ast.Binding{Target: name})
			}
			call := &ast.CallExpression{Callee: setters[name.Name], ArgumentList: []ast.Expression{name}}
			statements = append(statements, &ast.ExpressionStatement{Expression: call})
		}
		*block = statements
	}
	return variables
}

// newSetter returns a function that assigns to a variable. No script can spell its own names.
func newSetter(variable *ast.Identifier) *ast.FunctionLiteral {
	value := &ast.Identifier{Name: "new value", Idx: variable.Idx}
	assign := &ast.AssignExpression{Operator: token.ASSIGN, Left: variable, Right: value}
	return &ast.FunctionLiteral{
		Function:      variable.Idx,
		Name:          &ast.Identifier{Name: unistring.NewFromString("set " + variable.Name.String()), Idx: variable.Idx},
		ParameterList: &ast.ParameterList{List: []*ast.Binding{{Target: value}}},
		Body:          &ast.BlockStatement{List: []ast.Statement{&ast.ExpressionStatement{Expression: assign}}},
	}
}

// A lastMatch is what RegExp.$1 and its kin show.
type lastMatch struct {
	input  string
	index  int      // in units of UTF-16
	groups []string // the whole match first
}

func (m lastMatch) group(i int) string {
	if i < len(m.groups) {
		return m.groups[i]
	}
	return ""
}

// defineLastMatch adds the properties of RegExp that show the last match.
func (e *engine) defineLastMatch(constructor *goja.Object) error {
	input := func() goja.String { return e.vm.ToValue(e.last.input).(goja.String) }
	properties := map[string]func() any{
		"input $_":       func() any { return e.last.input },
		"lastMatch $&":   func() any { return e.last.group(0) },
		"lastParen $+":   func() any { return e.last.group(max(1, len(e.last.groups)-1)) },
		"leftContext $`": func() any { return input().Substring(0, e.last.index) },
		"rightContext $'": func() any {
			return input().Substring(e.last.index+int(textLength(e.vm.ToValue(e.last.group(0)))), input().Length())
		},
	}
	for i := 1; i <= 9; i++ {
		properties["$"+strconv.Itoa(i)] = func() any { return e.last.group(i) }
	}
	var errs []error
	for names, value := range properties {
		getter := e.vm.ToValue(func(goja.FunctionCall) goja.Value { return e.vm.ToValue(value()) })
		for name := range strings.FieldsSeq(names) {
			errs = append(errs, constructor.DefineAccessorProperty(name, getter, nil, goja.FLAG_TRUE, goja.FLAG_FALSE))
		}
	}
	return errors.Join(errs...)
}
