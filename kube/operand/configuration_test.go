package operand_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/wayouttest"
)

const (
	injectProxy = "http://proxy.test:3128"
	injectLogin = "http://me:hunter2@proxy.test:3128"
)

// sparseConfiguration spells out zero values that a typed template would drop.
func sparseConfiguration() *corev1ac.PodTemplateSpecApplyConfiguration {
	return corev1ac.PodTemplateSpec().WithLabels(map[string]string{"app": "main"}).WithSpec(corev1ac.PodSpec().
		WithHostNetwork(false).
		WithVolumes(corev1ac.Volume().WithName("data").
			WithPersistentVolumeClaim(corev1ac.PersistentVolumeClaimVolumeSource().WithClaimName("data").WithReadOnly(false))).
		WithContainers(corev1ac.Container().WithName("main").WithStdin(false).
			WithEnv(corev1ac.EnvVar().WithName("EMPTY").WithValue("")).
			WithVolumeMounts(corev1ac.VolumeMount().WithName("data").WithMountPath("/data").WithReadOnly(false))))
}

func configurationJSON(
	t *testing.T, configuration *corev1ac.PodTemplateSpecApplyConfiguration,
) (text string, typed *corev1.PodTemplateSpec) {
	t.Helper()
	data, err := json.Marshal(configuration)
	if err == nil {
		err = json.Unmarshal(data, &typed)
	}
	if err != nil {
		t.Fatal(err)
	}
	return string(data), typed
}

func TestInjectConfigurationAddsOnlyWhatInjectDoes(t *testing.T) {
	configuration := sparseConfiguration()
	shared := *configuration
	original, typed := configurationJSON(t, configuration)
	want, companion := typed, &corev1.Secret{ObjectMeta: objectNamed("ns", "companion")}
	config := proxy.Config{HTTPProxy: injectProxy, HTTPSProxy: injectLogin, NoProxy: ".svc", TrustedCA: wayouttest.NewCA("one").PEM}
	options := operand.InjectOptions{Merge: &operand.MergeOptions{
		Image:       "wayout:1",
		ConfigMap:   &corev1.ConfigMap{ObjectMeta: objectNamed("ns", "config"), Data: map[string]string{"cloud.conf": "{}"}},
		Credentials: &corev1.Secret{ObjectMeta: objectNamed("ns", "cloud"), StringData: map[string]string{"azure_client_secret": "a"}},
	}}

	for _, step := range []func(){
		func() {},
		func() { options.CA, options.Merge.Image = operand.CAEverywhere, "wayout:2" },
		func() { config.TrustedCA, options.Relay = nil, &operand.RelayOptions{Image: "wayout:2"} },
		func() { options.Relay.Image = "wayout:3" },
		func() { config, options = proxy.Config{}, operand.InjectOptions{} },
	} {
		step()
		rules, err := config.Compile()
		if err != nil {
			t.Fatal(err)
		}
		injection, err := operand.Inject(want, companion, rules, options)
		if err != nil {
			t.Fatal(err)
		}
		companion = injection.Secret
		got, err := operand.InjectConfiguration(configuration, companion, rules, options)
		if err != nil {
			t.Fatal(err)
		}
		text, typed := configurationJSON(t, configuration)
		if diff := cmp.Diff(want, typed) + cmp.Diff(injection, got); diff != "" {
			t.Error(diff)
		}
		for part, count := range map[string]int{
			`"hostNetwork":false`: 1,
			`"stdin":false`:       1,
			`"readOnly":false`:    2,
			`"value":""`:          1,
			`{}`:                  0,
			`null`:                0,
		} {
			if strings.Count(text, part) != count {
				t.Errorf("want %s %d times in %s", part, count, text)
			}
		}
		if text, _ := configurationJSON(t, &shared); text != original {
			t.Errorf("a template that shares the spec became %s", text)
		}
	}
	if text, _ := configurationJSON(t, configuration); text != original {
		t.Errorf("turning off left %s", text)
	}
}

func TestInjectConfigurationRefuses(t *testing.T) {
	rules, err := proxy.Config{HTTPSProxy: injectLogin}.Compile()
	if err != nil {
		t.Fatal(err)
	}
	for want, configuration := range map[string]*corev1ac.PodTemplateSpecApplyConfiguration{
		"it is nil": nil, "it has no spec": corev1ac.PodTemplateSpec(), "a companion Secret is needed": sparseConfiguration(),
	} {
		before, _ := configurationJSON(t, configuration)
		_, err := operand.InjectConfiguration(configuration, nil, rules, operand.InjectOptions{})
		if after, _ := configurationJSON(t, configuration); err == nil || !strings.Contains(err.Error(), want) || after != before {
			t.Errorf("got %v and %s, want %q", err, after, want)
		}
	}
}

func TestALargeTemplateIsInjectedOrToldItsLimit(t *testing.T) {
	rules, err := proxy.Config{HTTPSProxy: injectProxy}.Compile()
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		containers, variables int
		want                  string
	}{
		{1, 20_000, "<nil>"},
		{600, 1, "<nil>"},
		{1000, 1, "injecting the pod template: its annotation wayout.dev/injected would pass the limit of 256 KiB " +
			"for a pod's annotations; " +
			"use fewer containers"},
		{1001, 1, "injecting the pod template: it has 1001 containers, and the limit is 1000"},
	} {
		spec := corev1ac.PodSpec()
		for i := range test.containers {
			c := corev1ac.Container().WithName(fmt.Sprint("c", i))
			for j := range test.variables {
				c.WithEnv(corev1ac.EnvVar().WithName(fmt.Sprint("V", j)).WithValue(""))
			}
			spec.WithContainers(c)
		}
		template := corev1ac.PodTemplateSpec().WithSpec(spec)
		_, err := operand.InjectConfiguration(template, nil, rules, operand.InjectOptions{})
		env := template.Spec.Containers[test.containers-1].Env
		if injected := len(env) > test.variables; fmt.Sprint(err) != test.want || injected != (err == nil) || env[len(env)-1].Value == nil {
			t.Errorf("%+v: got %d variables, and %v", test, len(env), err)
		}
	}
}
