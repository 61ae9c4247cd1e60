package pac

import (
	"errors"
	"strconv"
	"strings"

	"github.com/dop251/goja"
)

// The engine notices an interrupt only between instructions, and a built-in
// function is one instruction however much it allocates. So those that a PAC
// script has no use for are removed, and those that can multiply their input are
// made to state their cost first.

// removedGlobals allocate any size at once, recurse without limit, compile text,
// or do nothing without an event loop.
var removedGlobals = strings.Fields(`eval Function JSON Reflect Proxy Promise BigInt ArrayBuffer DataView
	Int8Array Uint8Array Uint8ClampedArray Int16Array Uint16Array Int32Array Uint32Array
	Float32Array Float64Array BigInt64Array BigUint64Array`)

// elementSize is the bytes that one element of an array takes.
const elementSize = 16

// A cost estimates the bytes that a call of a built-in function will allocate.
type cost func(goja.FunctionCall) int64

// guardBuiltins removes, wraps and adds to the runtime's built-in functions.
func (e *engine) guardBuiltins() error {
	object := func(name string) *goja.Object { return e.vm.Get(name).ToObject(e.vm) }
	prototype := func(name string) *goja.Object { return object(name).Get("prototype").ToObject(e.vm) }
	arrays, texts := prototype("Array"), prototype("String")
	errs := []error{
		e.guard(arrays, "copyWithin every filter find findIndex findLast findLastIndex forEach includes indexOf lastIndexOf map "+
			"reduce reduceRight reverse shift slice some sort splice unshift entries keys values", e.walkCost),
		e.guard(arrays, "concat fill flatMap toReversed toSorted toSpliced with", e.copyCost),
		e.guard(arrays, "join toLocaleString", e.joinCost),
		e.guard(object("Array"), "from", e.copyCost),
		e.guard(prototype("Function"), "apply", e.copyCost),
		e.guard(texts, "repeat", func(c goja.FunctionCall) int64 { return textLength(c.This) * amount(c.Argument(0)) }),
		e.guard(texts, "padStart padEnd", func(c goja.FunctionCall) int64 { return amount(c.Argument(0)) }),
		e.guard(texts, "concat", concatCost),
		e.guard(texts, "split match matchAll", splitCost),
		e.guard(texts, "replace replaceAll", replaceCost),
		e.guardRegexps(prototype("RegExp")),
		e.defineLastMatch(object("RegExp")),
		e.defineOldDates(prototype("Date")),
		prototype("Function").Delete("constructor"),
		arrays.Delete("flat"), // It recurses without limit.
	}
	for _, name := range removedGlobals {
		errs = append(errs, e.vm.GlobalObject().Delete(name))
	}
	return errors.Join(errs...)
}

// guard wraps the named methods of an object, so that each is checked before it runs.
func (e *engine) guard(object *goja.Object, names string, costOf cost) error {
	for name := range strings.FieldsSeq(names) {
		method, ok := goja.AssertFunction(object.Get(name))
		if !ok {
			return errors.New("the JavaScript engine lacks the function " + name)
		}
		guarded := func(c goja.FunctionCall) goja.Value {
			e.depth++
			defer func() { e.depth-- }()
			e.require(e.depth <= maxDepth, errTooDeep)
			e.require(costOf(c) <= maxGrowth, errTooBig)
			value, err := method(c.This, c.Arguments...)
			throw(err)
			return value
		}
		if err := object.Set(name, guarded); err != nil {
			return err
		}
	}
	return nil
}

// throw passes an error of the engine, if there is one, from a native function to the script.
func throw(err error) {
	if err != nil {
		panic(err)
	}
}

// require ends the call with err unless ok. The throw leaves the built-in
// function, and the interrupt keeps the script from catching it.
func (e *engine) require(ok bool, err error) {
	if !ok {
		e.vm.Interrupt(err)
		e.exceeded = err
		panic(e.vm.NewGoError(err))
	}
}

// amount returns a number as a size that is safe to multiply by another.
func amount(v goja.Value) int64 {
	if v == nil {
		return 0
	}
	return min(max(v.ToInteger(), 0), 1<<30)
}

// textLength returns the length of a value as a string.
func textLength(v goja.Value) int64 {
	if text, ok := v.(goja.String); ok {
		return int64(text.Length())
	}
	return int64(len(v.String()))
}

// elements returns the length of an array or the like, which must be within the limit.
func (e *engine) elements(v goja.Value) int64 {
	object, ok := v.(*goja.Object)
	if !ok {
		return 0
	}
	n := amount(object.Get("length"))
	e.require(n <= maxElements, errTooLong)
	return n
}

// walkCost is for a method that visits each element. It allocates little, but
// could take minutes over a sparse array.
func (e *engine) walkCost(c goja.FunctionCall) int64 {
	e.elements(c.This)
	return 0
}

// copyCost is for a method that copies its receiver and its arguments.
func (e *engine) copyCost(c goja.FunctionCall) int64 {
	n := e.elements(c.This)
	for _, argument := range c.Arguments {
		n += e.elements(argument)
	}
	return n * elementSize
}

// joinCost counts separators and strings. A nested array is checked by its own join.
func (e *engine) joinCost(c goja.FunctionCall) int64 {
	n := e.elements(c.This)
	total := n * textLength(c.Argument(0))
	for i := range n {
		if text, ok := c.This.ToObject(e.vm).Get(strconv.FormatInt(i, 10)).(goja.String); ok {
			total += int64(text.Length())
		}
	}
	return total
}

func concatCost(c goja.FunctionCall) int64 {
	total := textLength(c.This)
	for _, argument := range c.Arguments {
		total += textLength(argument)
	}
	return total
}

// splitCost supposes that each character becomes an element, with a header.
func splitCost(c goja.FunctionCall) int64 { return textLength(c.This) * 3 * elementSize }

// replaceCost supposes that each character is replaced.
func replaceCost(c goja.FunctionCall) int64 {
	each := int64(3 * elementSize)
	if text, ok := c.Argument(1).(goja.String); ok {
		each = max(each, int64(text.Length()))
	}
	return textLength(c.This) * each
}
