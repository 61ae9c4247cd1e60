package inject_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/wayout/wayout/internal/test/race"
	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/wayouttest"
)

// largeBundle has the size of OpenShift's, and no public root that could be left out.
var largeBundle = sync.OnceValue(func() (bundle []byte) {
	for i := 0; len(bundle) < 220<<10; i++ {
		bundle = append(bundle, wayouttest.NewCA(fmt.Sprint(i, strings.Repeat("x", 200))).PEM...)
	}
	return bundle
})

var costOptions = map[string]operand.InjectOptions{
	"variables": {CA: operand.CAEverywhere},
	"relay":     {CA: operand.CAEverywhere, Relay: relayOptions()},
	"replace":   {CA: operand.CAReplace},
	"merge":     {Merge: fullInjectCall().options.Merge},
}

func rulesWith(tb testing.TB, bundle []byte) *proxy.Rules {
	tb.Helper()
	config := fullInjectCall().config
	config.TrustedCA = bundle
	rules, err := config.Compile()
	if err != nil {
		tb.Fatal(err)
	}
	return rules
}

// injectFresh injects a new template of one container. A nil companion stands for a cache's miss.
func injectFresh(tb testing.TB, rules *proxy.Rules, options operand.InjectOptions, companion *corev1.Secret) *injectCall {
	c := plainInjectCall()
	c.template.Spec = corev1.PodSpec{Containers: c.template.Spec.Containers[:1]}
	if companion != nil {
		c.companion = companion
	}
	injection, err := operand.Inject(c.template, c.companion, rules, options)
	if err != nil {
		tb.Error(err)
	}
	c.companion = injection.Secret
	return c
}

func BenchmarkInject(b *testing.B) {
	for _, form := range []string{"variables", "relay"} {
		for i, bundle := range [][]byte{injectCA, largeBundle()} {
			b.Run(form+"/"+[]string{"small", "large"}[i], func(b *testing.B) {
				rules := rulesWith(b, bundle)
				stored := injectFresh(b, rules, costOptions[form], nil).companion.DeepCopy()
				for b.Loop() {
					injectFresh(b, rules, costOptions[form], stored)
				}
			})
		}
	}
}

// BenchmarkInjectSizes injects a template in both of its forms. Its ratios are to a JSON round trip of the injected template.
func BenchmarkInjectSizes(b *testing.B) {
	rules, companion := rulesWith(b, injectCA), plainInjectCall().companion
	for _, size := range []struct{ containers, variables, services int }{
		{1, 5, 0}, {20, 5, 0}, {200, 5, 0}, {1, 500, 0}, {1, 5000, 0}, {1, 5, 500}, {1, 5, 5000},
	} {
		var fresh corev1.PodTemplateSpec
		for i := range size.containers {
			c := corev1.Container{Name: fmt.Sprint("app-", i), Image: "shop:1"}
			for j := range size.variables {
				c.Env = append(c.Env, corev1.EnvVar{Name: fmt.Sprint("SETTING_", j), Value: "some-value"})
			}
			fresh.Spec.Containers = append(fresh.Spec.Containers, c)
		}
		options := costOptions["relay"]
		options.Services = make([]corev1.Service, size.services)
		for i := range options.Services {
			options.Services[i].Name = fmt.Sprint("api-", i)
		}
		b.Run(fmt.Sprintf("containers=%d,variables=%d,services=%d", size.containers, size.variables, size.services), func(b *testing.B) {
			var typed, configured, roundTrip time.Duration
			timed := func(total *time.Duration, f func() error) {
				began := time.Now()
				if err := f(); err != nil {
					b.Fatal(err)
				}
				*total += time.Since(began)
			}
			for b.Loop() {
				template, configuration := fresh.DeepCopy(), corev1ac.PodTemplateSpec()
				timed(new(time.Duration), func() error { return byJSON(template, configuration) })
				timed(&typed, func() error { _, err := operand.Inject(template, companion, rules, options); return err })
				timed(&configured, func() error {
					_, err := operand.InjectConfiguration(configuration, companion, rules, options)
					return err
				})
				timed(&roundTrip, func() error { return byJSON(template, new(corev1.PodTemplateSpec)) })
			}
			b.ReportMetric(float64(typed.Nanoseconds())/float64(b.N), "ns/op")
			b.ReportMetric(float64(typed)/float64(roundTrip), "ratio")
			b.ReportMetric(float64(configured)/float64(roundTrip), "ratio-configuration")
		})
	}
}

func byJSON(from, to any) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, to)
}

// allocatedBy returns the least bytes that f allocates, in some calls.
func allocatedBy(f func()) uint64 {
	var sizes []uint64
	for range 5 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		f()
		runtime.ReadMemStats(&after)
		sizes = append(sizes, after.TotalAlloc-before.TotalAlloc)
	}
	return slices.Min(sizes)
}

func TestInjectAllocatesNoMoreForALargeBundle(t *testing.T) {
	if race.Enabled() {
		t.Skip("allocations vary under the race detector")
	}
	small, large := rulesWith(t, injectCA), rulesWith(t, largeBundle())
	for name, options := range costOptions {
		for _, situation := range []string{"a miss", "a hit", "new options each time"} {
			cost := func(rules *proxy.Rules) uint64 {
				options, stored := options, injectFresh(t, rules, options, nil).companion.DeepCopy()
				if situation == "a miss" {
					stored = nil
				}
				return allocatedBy(func() {
					if situation == "new options each time" {
						options.Dialect.Budget++
					}
					injectFresh(t, rules, options, stored)
				})
			}
			if few, many := cost(small), cost(large); many > few+few/4 {
				t.Errorf("%s, %s: %d bytes with one CA, and %d with many", name, situation, few, many)
			}
		}
	}
}

// Rules that have served other options, even at once, give what new rules would.
func TestInjectKeepsCallsApart(t *testing.T) {
	variants := append(slices.Collect(maps.Values(costOptions)),
		operand.InjectOptions{},
		operand.InjectOptions{Runtime: "curl"},
		operand.InjectOptions{Containers: []string{"main"}},
		operand.InjectOptions{Relay: &operand.RelayOptions{Image: "other", Direct: []string{"a.test"}}},
		operand.InjectOptions{Relay: relayOptions(), Merge: fullInjectCall().options.Merge},
	)
	shared := rulesWith(t, injectCA)
	var group sync.WaitGroup
	for _, options := range variants {
		want := injectFresh(t, rulesWith(t, injectCA), options, nil)
		for range 3 {
			group.Go(func() {
				got := injectFresh(t, shared, options, nil)
				expect(t, "the template", want.template, got.template)
				expect(t, "the same data", true, maps.EqualFunc(want.companion.Data, got.companion.Data, bytes.Equal))
			})
		}
	}
	group.Wait()
}

func TestWipingASecretSpoilsNoLaterOne(t *testing.T) {
	for _, bundle := range [][]byte{injectCA, largeBundle()} {
		rules := rulesWith(t, bundle)
		for name, options := range costOptions {
			first := injectFresh(t, rules, options, nil)
			want := first.companion.DeepCopy()
			for _, value := range first.companion.Data {
				clear(value)
			}
			clear(first.companion.Data)
			second := injectFresh(t, rules, options, nil)
			expect(t, name+": the template", first.template, second.template)
			expect(t, name+": the same data", true, maps.EqualFunc(want.Data, second.companion.Data, bytes.Equal))
		}
	}
}

func TestACachedCompanionRestartsNoPod(t *testing.T) {
	for name, options := range costOptions {
		stale := injectFresh(t, rulesWith(t, injectOtherCA), options, nil).companion
		rules := rulesWith(t, injectCA)
		want := injectFresh(t, rules, options, stale)
		expect(t, name+": a hit", want.template, injectFresh(t, rules, options, want.companion).template)
		expect(t, name+": a miss", want.template, injectFresh(t, rulesWith(t, injectCA), options, nil).template)

		stale.Data["hmac-key"] = bytes.Repeat([]byte("k"), 32) // as an earlier process left it
		want = injectFresh(t, rules, options, stale)
		missed := injectFresh(t, rules, options, nil)
		expect(t, name+": a miss after a hit", want.template, missed.template)
		expect(t, name+": its key", stale.Data["hmac-key"], missed.companion.Data["hmac-key"])
	}
}

// The key may be one that an earlier process made.
func TestTheRevisionTakesTheKeyOnlyToHideASecret(t *testing.T) {
	for _, tt := range []struct {
		form, proxy string
		keyed       bool
	}{
		{"relay", injectLogin, false},
		{"variables", injectProxy, false},
		{"variables", injectLogin, true},
		{"variables", "token@proxy.test:1", true},
		{"merge", injectProxy, true},
	} {
		revision := func(key string) string {
			c := plainInjectCall()
			c.config, c.options = proxy.Config{HTTPSProxy: tt.proxy, TrustedCA: injectCA}, costOptions[tt.form]
			c.companion.Data = map[string][]byte{"hmac-key": bytes.Repeat([]byte(key), 32)}
			c.run(t)
			return c.template.Annotations["wayout.dev/revision"]
		}
		expect(t, tt.form+" with "+tt.proxy, tt.keyed, revision("a") != revision(""))
	}
}

func TestOneMoreCAInALargeBundleRestartsPods(t *testing.T) {
	before, after := rulesWith(t, largeBundle()), rulesWith(t, slices.Concat(largeBundle(), injectCA))
	for name, options := range costOptions {
		revision := func(rules *proxy.Rules) string {
			return injectFresh(t, rules, options, nil).template.Annotations["wayout.dev/revision"]
		}
		expect(t, name, true, revision(before) != revision(after))
	}
}

func TestEachCompanionGetsItsOwnKey(t *testing.T) {
	keys := map[string]bool{}
	for _, names := range [][2]string{{"a", "b"}, {"a", "c"}, {"c", "b"}} {
		c := plainInjectCall()
		c.companion.Namespace, c.companion.Name = names[0], names[1]
		keys[string(c.run(t).Secret.Data["hmac-key"])] = true
	}
	expect(t, "different keys", 3, len(keys))
}
