package pac

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dop251/goja"
)

// numbered repeats a format, with a new number each time.
func numbered(format string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestCostlyShapesAreRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("it compiles long scripts, one at a time")
	}
	repeat := strings.Repeat
	for name, tt := range map[string]struct {
		text string
		want error
	}{
		"brackets behind a comment":      {`/* it's */` + repeat("(", 2000), errBrackets},
		"brackets behind a pattern":      {`/"/;` + repeat("[", 2000), errBrackets},
		"brackets closed in comments":    {repeat("(/*)*/", 2000), errBrackets},
		"templates":                      {repeat("`${", 2000), errBrackets},
		"signs":                          {repeat("!", maxTokens) + "a", errTokens},
		"assignments":                    {repeat("a=", 2000) + "1", errNesting},
		"operators":                      {"a" + repeat("+a", maxChain), errNesting},
		"arrows":                         {repeat("a=>", 10_000) + "1", errTokens},
		"returns":                        {script(repeat("try{", 400) + repeat("return;", 2000) + repeat("}finally{}", 400)), errExits},
		"groups in a regular expression": {"/(?=a)" + repeat("(", 30_000) + repeat(")", 30_000) + "/", errRegexps},
		"members":                        {"a" + repeat(".b", 2000), errNesting},
		"calls":                          {"a" + repeat("()", 2000), errNesting},
		"loops":                          {repeat("for(;;)", 2000) + ";", errNesting},
		"labels":                         {numbered("a%d:if(a);else ", 20_000) + ";", errTokens},
		"arrows in parameters":           {repeat("(a=", 60) + "1" + repeat(")=>1", 60), errArrows},
		"yields":                         {"function*f(){" + repeat("yield(", 60) + repeat(")=1", 60) + "}", errTokens},
		"counts in regular expressions":  {repeat("/a{1000}/;", 1000), errRegexps},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := compile(tt.text)
			expectError(t, err, tt.want.Error())
		})
	}
	_, err := compile("9n ** 9n ** 9n")
	expectError(t, err, "BigInt")
}

// Memory stands for work here, since it does not depend on the machine's load.
func TestLongScriptsCompileInLinearSpace(t *testing.T) {
	if testing.Short() {
		t.Skip("it compiles long scripts, one at a time")
	}
	const n = 10_000
	repeat := strings.Repeat
	for name, tt := range map[string]struct{ body, want string }{
		"strings":             {`return String((""` + repeat(`+"host.corp.test;"`+"\n", n) + `).length)`, "150000"},
		"strings and a name":  {`return String((host` + repeat(`+"bücher.test;"`, n) + `).length)`, "120010"},
		"strings and numbers": {`return String(("` + repeat("a", 5000) + `"` + repeat("+1", 2000) + `).length)`, "7000"},
		"sums":                {`return String(0` + repeat("+1", n) + `)`, "10000"},
		"constants with or":   {`return 0` + repeat("||0", n) + `||"a"`, "a"},
		"constants with and":  {`return 1` + repeat("&&1", n) + `&&"a"`, "a"},
		"conditions":          {`return String(` + numbered(`dnsDomainIs(host, ".h%d.test") ||`+"\n", n) + `host)`, "cloud.test"},
		"else if":             {numbered(`if (host == "h%d") return "DIRECT"; else `, n) + `return "a"`, "a"},
		"choices":             {`return ` + numbered(`host == "h%d" ? "DIRECT" : `, n) + `"a"`, "a"},
		"no semicolons":       {numbered(`if (host == "h%d") return "DIRECT"`+"\n", n) + `return "a"`, "a"},
		"cases":               {`switch (host) {` + numbered(`case "h%d": `, 2*n) + `default: return "a" }`, "a"},
		"an object":           {`return {` + numbered(`h%d: "a", `, 2*n) + `}.h7`, "a"},
		"brackets in comment": {"/*" + repeat(":-(\n", n) + `*/ return "a"`, "a"},
	} {
		t.Run(name, func(t *testing.T) {
			text := script(tt.body)
			tree, err := goja.Parse("script", text)
			if err != nil {
				t.Fatal(err)
			}
			before := readHeap().allocated
			if err = rewrite(tree); err == nil {
				_, err = goja.CompileAST(tree, false)
			}
			if got, limit := readHeap().allocated-before, uint64(2<<20+400*len(text)); err != nil || got > limit {
				t.Errorf("compiling %d bytes allocated %d, want at most %d; the error is %v", len(text), got, limit, err)
			}
			expectAnswer(t, open(t, text, Options{timeLimit: maxCallTime}), target, tt.want)
		})
	}
}

func TestRewrittenOperatorsKeepTheirMeaning(t *testing.T) {
	for _, code := range []string{
		`1 + 2 + "a" + "b" + 3 + 4 + "c" + "é"`,
		`("\ud83d" + "\ude00" + "" + "a" + "b").codePointAt(0)`,
		`({valueOf: () => 1, toString: () => "x"}) + "a" + "b"`,
		`"7" - "1" + "2" + "3" - "4"`,
		`[typeof missing + "", typeof typeof missing, !delete ({a: 1}).a, - -1, 2 ** 3 ** 2, (null ?? 0) || 1 && 2]`,
		`(a => [a++ + ++a, -a--, !!a, a])(1)`,
		`(a => [a?.b.c + "a" + "b", 0 && missing() && 1, 1 || missing() || 0])(null)`,
	} {
		t.Run(code, func(t *testing.T) {
			want, err := goja.New().RunString("String(" + code + ")")
			if err != nil {
				t.Fatal(err)
			}
			expectAnswer(t, open(t, script("return String("+code+")"), Options{}), target, want.String())
		})
	}
}
