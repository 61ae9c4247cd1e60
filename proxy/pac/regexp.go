package pac

import (
	"errors"
	"fmt"
	"regexp/syntax"
	"slices"
	"strconv"
	"unicode/utf16"

	"github.com/dlclark/regexp2/v2"
	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"

	"github.com/wayout/wayout/internal/lazyregexp"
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
	linear  map[string]bool   // by source
	trials  map[pattern]*regexp2.Regexp
	zero    goja.Value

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
	m := &matcher{engine: e, getters: map[string]native{}, linear: map[string]bool{}, trials: map[pattern]*regexp2.Regexp{}}
	m.exec, m.zero = prototype.Get("exec").Export().(native), e.vm.ToValue(0)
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
		c.Arguments = []goja.Value{text}
	}
	this, source := c.This.ToObject(m.vm), m.getters["source"](c).String()
	isMidway := func() bool { return !m.zero.SameAs(this.Get("lastIndex")) }
	wasMidway := isMidway()
	defer func() {
		switch is := isMidway(); {
		case is && !wasMidway:
			m.midway++
		case wasMidway && !is:
			m.midway--
		}
	}()
	if (!m.isLinear(source) || wasMidway) && !m.vet(this, source, text) {
		return goja.Null()
	}
	result := m.exec(c)
	if groups, ok := result.(*goja.Object); ok {
		m.last = lastMatch{text.String(), int(amount(groups.Get("index"))), m.last.groups[:0]}
		for i := range amount(groups.Get("length")) {
			m.last.groups = append(m.last.groups, "")
			if group, ok := groups.Get(strconv.FormatInt(i, 10)).(goja.String); ok {
				m.last.groups[i] = group.String()
			}
		}
	}
	return result
}

// isLinear reports whether the engine gives a pattern to package regexp, whatever its flags.
func (m *matcher) isLinear(source string) bool {
	linear, known := m.linear[source]
	if !known {
		linear = parseLinear(source, false) != nil && parseLinear(source, true) != nil
		m.linear[source] = linear
	}
	return linear
}

// parseLinear returns a pattern as package regexp reads it, or nil if that lacks its features.
func parseLinear(source string, unicode bool) *syntax.Regexp {
	source, err := parser.TransformRegExp(source, false, unicode)
	if err != nil {
		return nil
	}
	re, _ := syntax.Parse(source, syntax.Perl)
	return re
}

// vet tries a match that may backtrack, and reports whether the engine still has to make it.
func (m *matcher) vet(this *goja.Object, source string, text goja.String) bool {
	has := func(flag string) bool { return m.getters[flag](goja.FunctionCall{This: this}).ToBoolean() }
	p, start := pattern{source, regexp2.ECMAScript, has("sticky")}, 0
	for flag, option := range flagOptions {
		if has(flag) {
			p.options |= option
		}
	}
	if p.sticky || has("global") {
		start = int(amount(this.Get("lastIndex")))
		throw(this.Set("lastIndex", start))
	}
	// After a sticky pattern has failed, the engine would search the rest of the text.
	if start <= text.Length() && (start > 0 || !m.isLinear(source)) && !m.try(p, text, start) && p.sticky {
		throw(this.Set("lastIndex", 0))
		return false
	}
	return true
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
var astral = lazyregexp.New(`[^\x00-\x{ffff}]`)
