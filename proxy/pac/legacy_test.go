package pac

import "testing"

// The answers are those of V8.
var oldForms = []struct{ text, want string }{
	{script(`/(\w+)\.(x)?(\w+)/.test(host); return [RegExp.$1, RegExp.$2, RegExp.$3, RegExp.$9].join()`), "cloud,,test,"},
	{script("/ou(d)/.exec('é😀' + host); return [RegExp.$_, RegExp['$&'], RegExp['$+'], RegExp['$`'], RegExp[\"$'\"]].join()"),
		"é😀cloud.test,oud,d,é😀cl,.test"},
	{script(`host.search(/o/); return [RegExp.input, RegExp.lastMatch, RegExp.lastParen, RegExp.leftContext].join()`), "cloud.test,o,,cl"},
	{script(`host.match(/(c)(l)/).shift(); /(x)/.test(host); return RegExp.$1 + RegExp.$2`), "cl"},
	{script(`host.match(/(?=.)([a-z])/g); return RegExp.$1`), "t"},
	{script(`return host.replace(/(\w+)\./, "") + RegExp.$1 + host.split(/(\.)/).length + RegExp.$1`), "testcloud3."},
	{script(`return "[" + RegExp.$1 + RegExp.rightContext + "]"`), "[]"},
	{script(`return shExpMatch(host, "*.(test|corp)") ? RegExp.$1 : "no"`), "test"},

	{script(`if (host) { function f() { return "a" } } else { function f() { return "b" } } return f()`), "a"},
	{script(`var before = typeof f; { var inner = f(); function f() { return "a" } } return before + inner + f()`), "undefinedaa"},
	{script(`switch (1) { case 1: function f() { return "a" } } try { function g() { return "b" } } finally {} return f() + g()`), "ab"},
	{script(`if (!host) { function f() {} } return typeof f`), "undefined"},
	{script(`let f = "a"; { function f() {} function host() {} } return f + host`), "acloud.test"},
	{script(`(() => { { function f() {} } url = typeof f })(); return url + typeof f`), "functionundefined"},
	{script(`"use strict"; { function f() {} } return typeof f`), "undefined"},
	{"if (true) {" + script(`return "a"`) + "}", "a"},
	{"WPAD:\n" + script(`a: b: function f() { return "a" } return f()`), "a"},

	{script(`return [08, 0019, 010, 09.5, 1.08, 1e-08 * 1e8, "08", /08/.source, 0x08].join()`), "8,19,8,9.5,1.08,1,08,08,8"},
	{script(`var d = new Date(2026, 5, 1), y = d.getYear(); d.setYear(99); return y + " " + d.getFullYear()`), "126 1999"},
	{script(`return new Date(0).toGMTString()`), "Thu, 01 Jan 1970 00:00:00 GMT"},
	{"<!-- hide\n" + script(`return "<!--" <!-- it's (`+"\n") + "/* end */ --> it's (", "<!--"},
	{script("var n = 2; while (n\n\n--> 0) url = n\n) break; return 'a'"), "a"},
	{script("var n = 2; while (n-->0) url = n; return `<!--${`08${08}`}}` + url + /<!--[/']/.test('<!--/')"), "<!--088}0true"},
	{script(`var a = 8; if (a) /'08/.test(""); return [a / 08, (a) / 08, [a][0] / 08, a++ / 08, "8" / 08].join()`), "1,1,1,1,1"},
}

func TestOldFormsWorkAsInBrowsers(t *testing.T) {
	for _, tt := range oldForms {
		t.Run(tt.text, func(t *testing.T) { expectAnswer(t, open(t, tt.text, Options{}), target, tt.want) })
	}
}

func TestTheBrowsersEntryPointWins(t *testing.T) {
	const extended = `function FindProxyForURLEx() { return "extended" }`
	expectAnswer(t, open(t, extended, Options{}), target, "extended")
	expectAnswer(t, open(t, script(`return "plain"`)+extended, Options{}), target, "plain")
}
