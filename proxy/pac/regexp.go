package pac

import (
	"errors"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/dlclark/regexp2/v2"
	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"
)

// The engine matches with package regexp, in linear time, if that has the pattern's
// features and the match starts at 0. Otherwise it backtracks with regexp2, where
// no interrupt reaches it and the only time limit is a global of the whole program.
// So those matches are made here, each with a limit of its own.

// A matcher runs the regular expressions of one engine.
type matcher struct {
	*engine
	native   goja.Callable             // the engine's own exec
	compiled map[[2]string]*expression // by source and flags

	// The last text, which replace and split pass again at each step.
	text    goja.Value
	runes   []rune
	offsets []int // of each rune and of the end, in UTF-16 units as a script counts
}

// An expression is a script's regular expression.
type expression struct {
	linear       bool            // whether package regexp has its features
	backtracking *regexp2.Regexp // nil until it is needed
}

var flagOptions = map[rune]regexp2.RegexOptions{
	'i': regexp2.IgnoreCase, 'm': regexp2.Multiline, 's': regexp2.Singleline, 'u': regexp2.Unicode,
}

// guardRegexps replaces exec and test. Once exec is not its own, the engine calls
// it for match, matchAll, replace, search and split too.
func (e *engine) guardRegexps(prototype *goja.Object) error {
	native, _ := goja.AssertFunction(prototype.Get("exec"))
	m := &matcher{engine: e, native: native, compiled: map[[2]string]*expression{}}
	return errors.Join(
		prototype.DefineDataProperty("exec", e.vm.ToValue(m.exec), goja.FLAG_FALSE, goja.FLAG_FALSE, goja.FLAG_FALSE),
		prototype.Set("test", func(c goja.FunctionCall) goja.Value { return e.vm.ToValue(!goja.IsNull(m.exec(c))) }),
	)
}

// exec is RegExp.prototype.exec.
func (m *matcher) exec(c goja.FunctionCall) goja.Value {
	select {
	case <-m.stopped: // The loops of replace and split notice no interrupt.
		m.require(false, m.overtime())
	default:
	}
	this, text := c.This.ToObject(m.vm), c.Argument(0)
	if _, ok := text.(goja.String); !ok {
		text = m.vm.ToValue(text.String())
	}
	source, flags, start := this.Get("source").String(), this.Get("flags").String(), 0
	resumes := strings.ContainsAny(flags, "gy")
	if resumes {
		start = int(amount(this.Get("lastIndex")))
	}
	x := m.compiled[[2]string{source, flags}]
	if x == nil {
		x = &expression{linear: isLinear(source, flags)}
		m.compiled[[2]string{source, flags}] = x
	}
	if x.linear && start == 0 {
		result, err := m.native(this, text)
		throw(err)
		return result
	}
	if x.backtracking == nil {
		x.backtracking = m.compile(source, flags)
	}
	result, end := m.backtrack(x.backtracking, text, start)
	if resumes {
		throw(this.Set("lastIndex", end))
	}
	return result
}

// isLinear makes the engine's own choice between the two packages.
func isLinear(source, flags string) bool {
	pattern, err := parser.TransformRegExp(source, strings.Contains(flags, "s"), strings.Contains(flags, "u"))
	if err == nil {
		_, err = syntax.Parse(pattern, syntax.Perl)
	}
	return err == nil
}

func (m *matcher) compile(source, flags string) *regexp2.Regexp {
	options := regexp2.ECMAScript
	for _, flag := range flags {
		options |= flagOptions[flag]
	}
	if strings.Contains(flags, "y") {
		source = `\G(?:` + source + `)`
	}
	re, err := regexp2.Compile(source, options, regexp2.OptionMaxBacktrackingStackSize(maxElements))
	m.require(err == nil, errors.New("it has a regular expression that the JavaScript engine cannot run"))
	return re
}

// backtrack returns the result of exec for a match from start, and where the match ends.
func (m *matcher) backtrack(re *regexp2.Regexp, text goja.Value, start int) (result goja.Value, end int) {
	if m.text == nil || !m.text.SameAs(text) {
		m.require(textLength(text)*elementSize <= maxGrowth, errTooBig)
		m.text, m.runes, m.offsets = text, []rune(text.String()), []int{0}
		for i, r := range m.runes {
			m.offsets = append(m.offsets, m.offsets[i]+utf16.RuneLen(r))
		}
	}
	from, _ := slices.BinarySearch(m.offsets, start)
	if from > len(m.runes) {
		return goja.Null(), 0
	}
	re.MatchTimeout = m.timeLimit
	match, err := re.FindRunesMatchStartingAt(m.runes, from)
	if err != nil { // The engine would take this for no match, and the script would choose a wrong route.
		m.require(!errors.Is(err, regexp2.ErrBacktrackingStackLimit), errBacktracks)
		m.require(false, m.overtime())
	}
	if match == nil {
		return goja.Null(), 0
	}
	var captures []any
	named := goja.Undefined()
	for _, group := range match.Groups() {
		capture := goja.Undefined()
		if len(group.Captures) > 0 {
			capture = m.vm.ToValue(group.String())
		}
		captures = append(captures, capture)
		if group.Name != "" {
			if goja.IsUndefined(named) {
				named = m.vm.CreateObject(nil)
			}
			throw(named.ToObject(m.vm).Set(group.Name, capture))
		}
	}
	array := m.vm.NewArray(captures...)
	throw(errors.Join(array.Set("input", text), array.Set("index", m.offsets[match.RuneIndex]), array.Set("groups", named)))
	return array, m.offsets[match.RuneIndex+match.RuneLength]
}
