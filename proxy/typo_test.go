package proxy_test

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/proxy"
)

func TestASeparatorTypedForADotAddsNoAddress(t *testing.T) {
	for entry := range strings.FieldsSeq(`192.168.0.0/16 172.16.5.4 192.168.99/24 172.16/12 10.1.0.0/16:443 10.1.* 192.168.*.* 192.168.1.
		10.1.0.0/255.255.0.0 10.0.0.1-10.0.0.9 10.0.0.1-9 https://10.1.2.3:6443`) {
		meant, _ := rules.Parse(entry)
		for _, typo := range []string{",", " ", ", "} {
			for _, typed := range withTypos(entry, typo) {
				got, problems := rules.Parse("a.test," + typed + ",b.test")
				if len(problems) == 0 || got[0].Name != "a.test" || got[len(got)-1].Name != "b.test" {
					t.Fatalf("%q: got %v, %v", typed, got, problems)
				}
				for _, e := range got[1 : len(got)-1] {
					within := func(m rules.Entry) bool { return m.Prefix.Overlaps(e.Prefix) && m.Prefix.Bits() <= e.Prefix.Bits() }
					if !slices.ContainsFunc(meant, within) {
						t.Errorf("%q sends %s direct", typed, e.String())
					}
				}
			}
		}
	}
}

func TestACommaInsideABlockAddsNoAddress(t *testing.T) {
	for list, want := range map[string]string{
		"172.16.0.0/1,2,a.test": "a.test",
		"10.0.0.0/1, 6":         "",
		"192.,168.0.0/16":       "",
		"172.16.,0.0/12,a.test": "a.test",
		"10.,172.16.":           "10.0.0.0/8,172.16.0.0/16",
		"10.,172.16/12":         "10.0.0.0/8,172.16.0.0/12",
		"10.,172.16.0.0/12":     "10.0.0.0/8,172.16.0.0/12",
		"0.0.0.0/1,1.test":      "0.0.0.0/1,1.test",
	} {
		entries, _ := rules.Parse(list)
		var got []string
		for _, e := range entries {
			got = append(got, e.String())
		}
		if diff := cmp.Diff(want, strings.Join(got, ",")); diff != "" {
			t.Errorf("%s: %s", list, diff)
		}
	}
}

// withTypos returns s with typo in place of each choice of one or more dots.
func withTypos(s, typo string) []string {
	before, after, found := strings.Cut(s, ".")
	if !found {
		return nil
	}
	all := []string{before + typo + after}
	for _, rest := range withTypos(after, typo) {
		all = append(all, before+"."+rest, before+typo+rest)
	}
	return all
}

func TestAProxyURLThatBeginsWithItsNameIsRefusedAsSuch(t *testing.T) {
	for _, value := range []string{
		"HTTPS_PROXY=http://p.test:1", "https_proxy=me:SECRET@p.test:1",
		`export HTTP_PROXY="http://me:SECRET@p.test"`, "httpsProxy: p.test",
	} {
		_, err := proxy.Config{HTTPSProxy: value}.Compile()
		if err == nil || !strings.Contains(err.Error(), "begins with a variable's name") || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s: got %v", value, err)
		}
	}
}

func TestAdviceKeepsAFinalDot(t *testing.T) {
	for list, want := range map[string]string{".a.test.": "keep it, and add .a.test", "*a.test.": "write a.test.,a.test"} {
		if diff := cmp.Diff(want, compile(t, proxy.Config{NoProxy: list}).Findings()[0].Fix); diff != "" {
			t.Errorf("%s (-want +got):\n%s", list, diff)
		}
	}
}

func TestAPIServerNeedsNoFindingIfCoveredOrUnproxied(t *testing.T) {
	for _, config := range []proxy.Config{
		{APIServer: "10.96.0.1:443"},
		{APIServer: "10.96.0.1:443", HTTPSProxy: testProxy, NoProxy: "10.96.0.0/12"},
		{APIServer: "10.96.0.1:443", HTTPSProxy: testProxy, NoProxy: "*"},
		{APIServer: "127.0.0.1:6443", HTTPSProxy: testProxy},
	} {
		if got := findingCodes(t, config); got != nil {
			t.Errorf("%v: got %v", config, got)
		}
	}
}

// At these sizes quadratic work would take minutes.
func TestRouteTakesAHugeHost(t *testing.T) {
	var distinct strings.Builder
	for i := range rune(300_000) {
		distinct.WriteRune(0x20000 + i%40_000)
	}
	for _, strict := range []bool{false, true} {
		list := ".a.test,*.s3.*.a.test," + strings.Repeat("b.", 200_000) + "test"
		rules := compile(t, proxy.Config{HTTPSProxy: testProxy, Strict: strict, NoProxy: list})
		for _, front := range []string{strings.Repeat("x.", 1<<20), strings.Repeat("ü.", 1<<19), distinct.String() + "."} {
			for domain, want := range map[string]bool{"a.test": true, "c.test": false} {
				if got := rules.Route(&url.URL{Scheme: "https", Host: front + domain}).Direct(); got != want {
					t.Errorf("strict %v, %.8s...%s: direct is %v", strict, front, domain, got)
				}
			}
		}
	}
}
