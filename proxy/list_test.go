package proxy_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/proxy"
)

func TestRulesKeepTheParsedList(t *testing.T) {
	compile := func(strict bool) *proxy.Rules {
		rules, err := proxy.Config{NoProxy: "a.test 10.*,b.test", APIServer: "10.96.0.1:443", Strict: strict}.Compile()
		if err != nil {
			t.Fatal(err)
		}
		return rules
	}
	for name, tt := range map[string]struct {
		rules *proxy.Rules
		want  []string // the API server, then the entries
	}{
		"nil":      {nil, []string{""}},
		"zero":     {new(proxy.Rules), []string{""}},
		"ordinary": {compile(false), []string{"10.96.0.1:443", "a.test", "10.*", "b.test"}},
		"strict":   {compile(true), []string{"", "a.test 10.*", "b.test"}},
	} {
		compiled := (*rules.Rules)(tt.rules)
		clear(compiled.Entries()) // a caller's changes must not reach the rules
		got := []string{compiled.APIServer().Text}
		for _, e := range compiled.Entries() {
			got = append(got, e.Text)
		}
		if diff := cmp.Diff(tt.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
