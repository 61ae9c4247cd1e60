package pac

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode/utf16"

	"github.com/dlclark/regexp2/v2"
	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"
)

// The engine matches with package regexp, in linear time, if that has the pattern's
// features and the match starts at 0. Otherwise it backtracks with regexp2, where
// no interrupt reaches it and the only time limit is a global of the whole program.
// So such a match is first tried here, with limits, and left to the engine once it is known to end.

// A matcher guards the regular expressions of one engine.
type matcher struct {
	*engine
	exec    native            // the engine's own
	getters map[string]native // the engine's own too, since a script can redefine a property
	linear  map[pattern]bool
	trials  map[pattern]*regexp2.Regexp

	// The last text, which replace and split pass again at each step.
	text  goja.String
	units []rune
}

// A native is a built-in function of the engine.
type native = func(goja.FunctionCall) goja.Value

// A pattern is a script's regular expression.
type pattern struct {
	source  string
	options regexp2.RegexOptions
	sticky  bool
}

var flagOptions = map[string]regexp2.RegexOptions{
	"ignoreCase": regexp2.IgnoreCase, "multiline": regexp2.Multiline, "dotAll": regexp2.Singleline, "unicode": regexp2.Unicode,
}

// guardRegexps replaces exec and test. Once exec is not its own, the engine calls
// it for match, matchAll, replace, search and split too.
func (e *engine) guardRegexps(prototype *goja.Object) error {
	m := &matcher{engine: e, getters: map[string]native{}, linear: map[pattern]bool{}, trials: map[pattern]*regexp2.Regexp{}}
	m.exec = prototype.Get("exec").Export().(native)
	descriptor := e.vm.Get("Object").ToObject(e.vm).Get("getOwnPropertyDescriptor").Export().(native)
	for _, name := range []string{"source", "global", "sticky", "ignoreCase", "multiline", "dotAll", "unicode"} {
		property := descriptor(goja.FunctionCall{Arguments: []goja.Value{prototype, e.vm.ToValue(name)}})
		m.getters[name] = property.ToObject(e.vm).Get("get").Export().(native)
	}
	return errors.Join(
		prototype.DefineDataProperty("exec", e.vm.ToValue(m.match), goja.FLAG_FALSE, goja.FLAG_FALSE, goja.FLAG_FALSE),
		prototype.Set("test", func(c goja.FunctionCall) goja.Value { return e.vm.ToValue(!goja.IsNull(m.match(c))) }),
	)
}

// match is RegExp.prototype.exec.
func (m *matcher) match(c goja.FunctionCall) goja.Value {
	select {
	case <-m.stopped: // The loops of replace and split notice no interrupt.
		m.require(false, m.overtime())
	default:
	}
	text, ok := c.Argument(0).(goja.String)
	if !ok {
		text = m.vm.ToValue(c.Argument(0).String()).(goja.String)
	}
	this, start := c.This.ToObject(m.vm), 0
	p := pattern{m.getters["source"](c).String(), regexp2.ECMAScript, m.getters["sticky"](c).ToBoolean()}
	for name, option := range flagOptions {
		if m.getters[name](c).ToBoolean() {
			p.options |= option
		}
	}
	if p.sticky || m.getters["global"](c).ToBoolean() {
		start = int(amount(this.Get("lastIndex")))
		throw(this.Set("lastIndex", start))
	}
	// After a sticky pattern has failed, the engine would search the rest of the text.
	if start <= text.Length() && (start > 0 || !m.isLinear(p)) && !m.try(p, text, start) && p.sticky {
		throw(this.Set("lastIndex", 0))
		return goja.Null()
	}
	return m.exec(goja.FunctionCall{This: this, Arguments: []goja.Value{text}})
}

// isLinear makes the engine's own choice between the two packages.
func (m *matcher) isLinear(p pattern) bool {
	if _, known := m.linear[p]; !known {
		source, err := parser.TransformRegExp(p.source, p.options&regexp2.Singleline != 0, p.options&regexp2.Unicode != 0)
		if err == nil {
			_, err = syntax.Parse(source, syntax.Perl)
		}
		m.linear[p] = err == nil
	}
	return m.linear[p]
}

// try backtracks within the limits, and reports whether there is a match from start.
func (m *matcher) try(p pattern, text goja.String, start int) bool {
	if m.text == nil || !m.text.SameAs(text) {
		m.require(textLength(text)*elementSize <= maxGrowth, errTooBig)
		m.text, m.units = text, make([]rune, text.Length())
		for i := range m.units {
			m.units[i] = rune(text.CharAt(i))
		}
	}
	characters := m.units
	if p.options&regexp2.Unicode != 0 && slices.ContainsFunc(characters, utf16.IsSurrogate) {
		characters, start = []rune(text.String()), len([]rune(text.Substring(0, start).String()))
	}
	re := m.trials[p]
	if re == nil {
		re = m.compile(p)
		m.trials[p] = re
	}
	re.MatchTimeout = m.timeLimit
	match, err := re.FindRunesMatchStartingAt(characters, start)
	if err != nil { // The engine would take this for no match, and the script would choose a wrong route.
		m.require(!errors.Is(err, regexp2.ErrBacktrackingStackLimit), errBacktracks)
		m.require(false, m.overtime())
	}
	return match != nil
}

func (m *matcher) compile(p pattern) *regexp2.Regexp {
	if p.options&regexp2.Unicode == 0 {
		p.source = astral.ReplaceAllStringFunc(p.source, func(character string) string {
			first, second := utf16.EncodeRune([]rune(character)[0])
			return fmt.Sprintf(`\u%x\u%x`, first, second)
		})
	}
	if p.sticky {
		p.source = `\G(?:` + p.source + `)`
	}
	re, err := regexp2.Compile(p.source, p.options, regexp2.OptionMaxBacktrackingStackSize(maxElements))
	m.require(err == nil, errors.New("it has a regular expression that the JavaScript engine cannot run"))
	return re
}

// astral matches a character that takes two units of UTF-16, such as an emoji.
var astral = regexp.MustCompile(`[^\x00-\x{ffff}]`)
