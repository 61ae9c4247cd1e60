package inject_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
)

// handSetVariables are in the form and order that operator-lib gives.
func handSetVariables() []corev1.EnvVar {
	return []corev1.EnvVar{
		{Name: "HTTPS_PROXY", Value: injectProxy}, {Name: "https_proxy", Value: injectProxy},
		{Name: "HTTP_PROXY", Value: "http://old.test"}, {Name: "http_proxy", Value: "http://old.test"},
		{Name: "NO_PROXY"}, {Name: "no_proxy"},
	}
}

func TestTakeOverGivesWhatAFreshTemplateGets(t *testing.T) {
	for name, config := range map[string]proxy.Config{
		"no proxy":       {},
		"the same proxy": {HTTPSProxy: injectProxy},
		"a login and CA": {HTTPProxy: injectLogin, HTTPSProxy: injectLogin, TrustedCA: injectCA},
	} {
		t.Run(name, func(t *testing.T) {
			own := corev1.EnvVar{Name: "LEVEL", Value: "info"}
			start := func(env ...corev1.EnvVar) *injectCall {
				c := plainInjectCall()
				c.config, c.options = config, operand.InjectOptions{CA: operand.CAEverywhere, Containers: []string{"main"}}
				c.main().Env = append([]corev1.EnvVar{own}, env...)
				c.template.Spec.Containers[1].Env = handSetVariables() // not injected, so they stay
				return c
			}
			fresh := start()
			fresh.run(t)

			c := start(handSetVariables()...)
			c.companion, c.options.TakeOver = fresh.companion, true
			for _, step := range []struct {
				name   string
				before func()
			}{
				{"taking over", func() {}},
				{"again", func() {}},
				{"with the old code still appending", func() { c.main().Env = append(c.main().Env, handSetVariables()...) }},
				{"with the annotations replaced", func() { c.template.Annotations = nil }},
				{"with the option off again", func() { c.options.TakeOver = false }},
			} {
				step.before()
				omissions := c.run(t).Omissions
				if diff := cmp.Diff(fresh.template, c.template); diff != "" ||
					strings.Contains(operand.Injection{Omissions: omissions}.String(), "overridden") {
					t.Fatalf("%s: %v %s", step.name, omissions, diff)
				}
			}
			c.turnOff(t)
			if diff := cmp.Diff(start().template, c.template); diff != "" {
				t.Errorf("turning off: %s", diff)
			}
		})
	}
}

func TestInjectWithoutACompanion(t *testing.T) {
	c := plainInjectCall()
	c.companion, c.config = nil, proxy.Config{HTTPSProxy: injectProxy, NoProxy: "a.test,b.test", TrustedCA: injectCA}
	c.options.CA = operand.CASkip
	if injection := c.run(t); injection.Secret != nil || c.env()["HTTPS_PROXY"] != injectProxy {
		t.Fatalf("got %v and %v", injection, c.env())
	}
	first := c.template.DeepCopy()
	c.config.NoProxy = "b.test,a.test"
	for _, start := range []*corev1.PodTemplateSpec{first.DeepCopy(), plainInjectCall().template} {
		c.template = start
		c.run(t)
		if diff := cmp.Diff(first, c.template); diff != "" {
			t.Errorf("the pods would restart: %s", diff)
		}
	}

	// A login comes and goes, and leaves no reference to the Secret.
	c.companion, c.config.HTTPSProxy = plainInjectCall().companion, injectLogin
	c.run(t)
	c.companion, c.config.HTTPSProxy = nil, injectProxy
	c.run(t)
	if diff := cmp.Diff(first, c.template); diff != "" {
		t.Error(diff)
	}
}

func TestInjectSaysWhatNeedsACompanion(t *testing.T) {
	changes := map[string]func(*injectCall){
		"the proxy's login":    func(c *injectCall) { c.config.HTTPSProxy = injectLogin },
		"the trusted CAs":      func(c *injectCall) { c.config.TrustedCA = injectCA },
		"the relay's settings": func(c *injectCall) { c.config.HTTPSProxy, c.options.Relay = injectProxy, relayOptions() },
		"the merge":            func(c *injectCall) { c.options.Merge = fullInjectCall().options.Merge },
	}
	for want, change := range changes {
		c := plainInjectCall()
		c.companion = nil
		change(c)
		_, err := c.try(t)
		if !errors.Is(err, operand.ErrCompanionNeeded) || !strings.Contains(err.Error(), "for "+want+";") {
			t.Errorf("%s: got %v", want, err)
		}
	}
}

func TestTakeOverRestartsNothingThatIsAlreadyInjected(t *testing.T) {
	c := fullInjectCall()
	c.run(t)
	slices.Reverse(c.main().Env)
	before := c.template.DeepCopy()
	c.options.TakeOver = true
	c.run(t)
	if diff := cmp.Diff(before, c.template); diff != "" {
		t.Error(diff)
	}
}
