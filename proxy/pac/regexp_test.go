package pac

import (
	"math"
	"testing"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/dop251/goja"
	"github.com/google/go-cmp/cmp"
)

func TestImportersKeepTheirOwnMatchTimeout(t *testing.T) {
	expectAnswer(t, open(t, script(`return /^(?=c)/.test(host) ? "DIRECT" : ""`), Options{}), target, "DIRECT")
	if got := regexp2.MustCompile("a").MatchTimeout; got != math.MaxInt64 {
		t.Errorf("another package's expression has the limit %v", got)
	}
}

// runUnwatched runs a function's body with nothing to interrupt or abandon it.
func runUnwatched(t *testing.T, e *engine, body string) outcome {
	t.Helper()
	p, err := compile(script(body))
	if err != nil {
		t.Fatal(err)
	}
	return e.run(p, func(e *engine) (string, error) { return e.find("", "") })
}

// A match that went on after its request had failed would keep a processor for good.
func TestRunawayMatchEndsByItself(t *testing.T) {
	for _, body := range []string{
		`/^(?=a)(a+)+$/.test(text)`,
		`new RegExp("^(?=a)(a+)+$").exec(text)`,
		`/^(a{1,1001})+$/.test(text)`,
		`var re = /(a+)+$/g; re.lastIndex = 1; re.test(text)`,
		`text.match("(?=a)(a+)+$")`,
		`Array.from(text.matchAll(/(?=a)(a+)+$/g))`,
		`text.search(/(?=a)(a+)+$/)`,
		`text.split(/(?=a)(a+)+$/)`,
		`text.replace(/(?=a)(a+)+$/g, "")`,
		`delete RegExp.prototype.exec; text.replace(/(?=a)(a+)+$/g, "")`,
		`Object.defineProperty(/^(?=a)(a+)+$/, "source", {value: "a"}).test(text)`,
		`Object.defineProperty(RegExp.prototype, "ignoreCase", {value: false}); /^(?=A)(A+)+$/i.test(text)`,
		`/^(?=.)..(a+)+$/.test("😀" + text)`,
		`try { /^(?=a)(a+)+$/.test(text) } catch (e) {}`,
	} {
		t.Run(body, func(t *testing.T) {
			e := newEngine(time.Now)
			e.timeLimit = time.Millisecond
			expectError(t, runUnwatched(t, e, `var text = "a".repeat(60) + "b"; `+body+`; return "DIRECT"`).err, "slow regular expression")
		})
	}
}

func TestAbandonedEngineStartsNoMatch(t *testing.T) {
	e := newEngine(time.Now)
	close(e.stopped)
	expectError(t, runUnwatched(t, e, `return "aaa".replace(/a/g, "b")`).err, "ran for more than")
}

func TestMatchThatOutgrowsItsStackIsAnError(t *testing.T) {
	e := newEngine(time.Now)
	e.timeLimit = time.Hour
	expectError(t, runUnwatched(t, e, `return String(/^(?=a)(a|bc)*$/.test("a".repeat(1 << 19)))`).err, "too much to backtrack")
}

func TestExpressionsMatchAsInThePlainEngine(t *testing.T) {
	for _, code := range []string{
		`/^([a-z]+\.?)+\.corp$/.test("a".repeat(60) + ".test")`,
		`/(?=a)(a)(x)?(?<last>b)/.exec("cab")`,
		`(m => [m.index, m.input, m.groups.last, m[2] === undefined])(/(?=a)(?<last>a)(x)?/.exec("é😀ab"))`,
		`/(?=a)(a)/.exec("a").groups === undefined`,
		`[/(?=A)a/i.test("a"), /(?=b)^b/m.test("a\nb"), /(?=a)a.b/s.test("a\nb"), /(?=a)a.b/.test("a\nb"), /(?=a)a$/.test("a\n")]`,
		`[/(?=.)^.$/u.test("😀"), /(?=1)1/.test(1), /(?=n)null/.test(null), /(?=\/)\//.test("/")]`,
		`(re => [re.test("aa"), re.lastIndex, re.test("aa"), re.lastIndex, re.test("aa"), re.lastIndex])(/a/g)`,
		`(re => [re.test("aba"), re.test("aba"), re.lastIndex, (re.lastIndex = 9, re.test("a"))])(/a/y)`,
		`["10.1.22.3".match(/\d+/g), "a.b".search(/(?<=a)\./), "abc".match(/x/g)]`,
		`["a.b..c".split(/\./), "a1b2".split(/(\d)/), "abc".split(/(?:)/), "a, b,c".split(/,\s*/, 2)]`,
		`["a.b.c".replace(/(\w)\./g, "$1-"), "é😀é".replace(/é/g, (s, i) => i), "ab".replace(/x*/g, "-")]`,
		`Array.from("a1b2".matchAll(/[a-z](\d)/g), m => m[1] + m.index)`,
		`[/(?=.)^.$/.test("😀"), /(?=.)^..$/.test("😀"), "a😀b".split(/😀/), "a😀b😀".split(/(?:)/u), "😀".split(/(?:)/).length]`,
		`("a".repeat(8000) + "/b").split(/\//).length`,
	} {
		t.Run(code, func(t *testing.T) {
			code = "[].concat(" + code + ").join('|')"
			want, err := goja.New().RunString(code)
			if err != nil {
				t.Fatal(err)
			}
			e := newEngine(time.Now)
			e.timeLimit = maxCallTime
			got := runUnwatched(t, e, "return "+code)
			if diff := cmp.Diff(want.String(), got.text); diff != "" {
				t.Errorf("got the error %v, and (-want +got):\n%s", got.err, diff)
			}
		})
	}
}
