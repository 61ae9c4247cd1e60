package pac

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"regexp"
	"slices"
	"time"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"
)

// maxIdle is the most engines that a program keeps between calls.
const maxIdle = 16

// A program is one version of a script, with the engines that have run it.
type program struct {
	text string
	code *goja.Program
	idle chan *engine
	memo *memo
}

// compile parses a script. Source maps are off, since a comment could otherwise
// make the parser read a file.
func compile(text string) (*program, error) {
	scanned, err := scan(text)
	if err != nil {
		return nil, err
	}
	p := &program{text: text, idle: make(chan *engine, maxIdle)}
	tree, err := parser.ParseFile(nil, "script", scanned, 0, parser.WithDisableSourceMaps)
	if err == nil {
		if err := rewrite(tree); err != nil {
			return nil, err
		}
		p.memo = newMemo(tree)
		p.code, err = goja.CompileAST(tree, false)
	}
	if err != nil {
		return nil, fmt.Errorf("it is not valid JavaScript: %s", printable(err.Error()))
	}
	return p, nil
}

// An engine is a JavaScript runtime with the script loaded. It serves one call at
// a time, so each concurrent call has its own.
type engine struct {
	vm       *goja.Runtime
	entry    goja.Callable // FindProxyForURL; nil until the script has run
	now      func() time.Time
	patterns map[string]*regexp.Regexp // those of shExpMatch that are more than wildcards
	last     lastMatch

	atStart inputs // of the script's top level, which its variables may hold
	inputs  inputs // those, and the ones of the call in progress
	midway  int    // regular expressions whose next match depends on their last

	names *nameCache
	known []*answer // those that earlier runs of the call in progress have waited for

	// The script passes an answer that is not ready through these, and watch waits for it.
	questions chan *answer
	answers   chan []netip.Addr
	stopped   chan struct{} // closed when watch gives the engine up

	timeLimit time.Duration // of the call in progress
	depth     int           // of guarded built-in functions
	exceeded  error         // the limit that one of them has met
	allocated uint64        // by the process during all of this engine's calls
}

func newEngine(now func() time.Time) *engine {
	return &engine{
		vm: goja.New(), now: now, patterns: map[string]*regexp.Regexp{},
		questions: make(chan *answer), answers: make(chan []netip.Addr, 1), stopped: make(chan struct{}),
	}
}

// An outcome is how a call ended.
type outcome struct {
	text string
	err  error
}

// run loads the script if the engine is new, and then does the work.
func (e *engine) run(p *program, work func(*engine) (string, error)) (out outcome) {
	defer func() {
		// A fault of the engine must not end the program, and nothing above this goroutine can catch it.
		if cause := recover(); cause != nil {
			out = outcome{err: fmt.Errorf("the JavaScript engine failed: %s", printable(fmt.Sprint(cause)))}
		}
		if e.exceeded != nil {
			out = outcome{err: e.exceeded}
		}
		if e.midway != 0 {
			p.memo.disable()
		}
	}()
	if e.entry == nil {
		if err := e.start(p); err != nil {
			return outcome{err: err}
		}
		e.atStart = e.inputs
		e.atStart.unrepeatable = e.inputs.unrepeatable || e.inputs.second != 0
	}
	e.inputs = e.atStart
	text, err := work(e)
	return outcome{text, err}
}

// start prepares the runtime, and runs the script's top level.
func (e *engine) start(p *program) error {
	e.vm.SetParserOptions(parser.WithDisableSourceMaps)
	e.vm.SetMaxCallStackSize(maxDepth)
	e.vm.SetTimeSource(func() time.Time {
		e.inputs.unrepeatable = true
		return e.now()
	})
	e.vm.SetRandSource(func() float64 {
		e.inputs.unrepeatable = true
		return rand.Float64() //nolint:gosec // It is Math.random.
	})
	if err := errors.Join(e.guardBuiltins(), e.defineHelpers()); err != nil {
		return err
	}
	if _, err := e.vm.RunProgram(p.code); err != nil {
		return describe(err)
	}
	// Browsers know only the first. Windows itself prefers the second.
	for _, name := range []string{"FindProxyForURL", "FindProxyForURLEx"} {
		if entry, ok := goja.AssertFunction(e.vm.Get(name)); ok {
			e.entry = entry
			return nil
		}
	}
	return errors.New("it defines no function FindProxyForURL")
}

// find calls FindProxyForURL.
func (e *engine) find(url, host string) (string, error) {
	value, err := e.entry(goja.Undefined(), e.vm.ToValue(url), e.vm.ToValue(host))
	if err != nil {
		return "", describe(err)
	}
	text, isString := value.(goja.String)
	switch {
	case goja.IsUndefined(value), goja.IsNull(value):
		return "", fmt.Errorf(`it returned %v; for no proxy, it must return "DIRECT"`, value)
	case !isString:
		return "", errors.New("it returned something other than a string")
	case text.Length() > maxResult:
		return "", fmt.Errorf("it returned more than %d characters", maxResult)
	}
	return text.String(), nil
}

// describe turns an error of the engine into one that holds nothing of the runtime.
func describe(err error) error {
	if errors.As(err, new(*goja.StackOverflowError)) {
		return errTooDeep
	}
	if interrupted, ok := errors.AsType[*goja.InterruptedError](err); ok {
		return interrupted.Unwrap()
	}
	if thrown, ok := errors.AsType[*goja.Exception](err); ok {
		for _, frame := range thrown.Stack() { // The first may be a helper function, which has no line.
			if at := frame.Position(); at.Line > 0 {
				return fmt.Errorf("it threw %s at %s (%s)", printable(thrown.Value().String()), printable(frame.FuncName()), at)
			}
		}
	}
	return fmt.Errorf("it threw %s", printable(err.Error()))
}

// calendarTime returns the time for a helper function, none of which tells parts of a second apart.
func (e *engine) calendarTime() time.Time {
	now := e.now()
	e.inputs.second = cmp.Or(e.inputs.second, now.Unix())
	return now
}

// lookUp returns a host's addresses, or this machine's for ownAddresses.
func (e *engine) lookUp(host string) []netip.Addr {
	var a *answer
	if i := slices.IndexFunc(e.known, func(a *answer) bool { return a.host == host }); i >= 0 {
		a = e.known[i]
	} else {
		a = e.names.lookUp(host)
	}
	e.inputs.addExpiry(a.expires)
	if a.isReady() {
		return a.addrs
	}
	select {
	case e.questions <- a:
	case <-e.stopped:
		return nil
	}
	select {
	case addrs := <-e.answers:
		return addrs
	case <-e.stopped:
		return nil
	}
}
