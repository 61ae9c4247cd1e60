package inject_test

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/proxy/dialect"
)

var (
	podFields = map[string]string{
		"status.podIP": "10.244.0.7", "status.hostIP": "10.0.0.2", "metadata.name": "app-7d9f-x2x", "spec.nodeName": "node-1",
	}
	kubeletReference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)
)

// seenBy returns a container's environment as the kubelet makes it.
func (c *injectCall) seenBy(container *corev1.Container) map[string]string {
	object := func(name string) map[string]string {
		data := maps.Collect(maps.All(c.objects[name]))
		for _, secret := range []*corev1.Secret{c.companion, c.defaults} {
			if secret != nil && secret.Name == name {
				for key, value := range secret.Data {
					data[key] = string(value)
				}
			}
		}
		return data
	}
	env := map[string]string{"KUBERNETES_SERVICE_HOST": "10.96.0.1"}
	for _, from := range container.EnvFrom {
		for key, value := range object(inject.SourceOf(from).Name) {
			env[from.Prefix+key] = value
		}
	}
	for _, v := range container.Env {
		switch from := v.ValueFrom; {
		case from == nil:
			env[v.Name] = kubeletReference.ReplaceAllStringFunc(v.Value, func(reference string) string {
				if reference == "$$" {
					return "$"
				}
				if value, ok := env[reference[2:len(reference)-1]]; ok {
					return value
				}
				return reference
			})
		case from.FieldRef != nil:
			env[v.Name] = podFields[from.FieldRef.FieldPath]
		case from.SecretKeyRef != nil:
			env[v.Name] = object(from.SecretKeyRef.Name)[from.SecretKeyRef.Key]
		default:
			env[v.Name] = object(from.ConfigMapKeyRef.Name)[from.ConfigMapKeyRef.Key]
		}
	}
	return env
}

func (c *injectCall) seen() map[string]string { return c.seenBy(c.main()) }

func (c *injectCall) environ() (environ []string) {
	for name, value := range c.seen() {
		environ = append(environ, name+"="+value)
	}
	return environ
}

// expectRoutes checks that every runtime in the main container reaches just the first hosts directly.
func (c *injectCall) expectRoutes(t *testing.T, direct, proxied []string, except ...dialect.Runtime) {
	t.Helper()
	for _, runtime := range dialect.Runtimes() {
		for _, host := range slices.Concat(direct, proxied) {
			want := dialect.Proxied
			if slices.Contains(direct, host) {
				want = dialect.Direct
			}
			got := dialect.Predict(runtime, c.environ(), &url.URL{Scheme: "https", Host: host})
			if got.Outcome != want && !slices.Contains(except, runtime) {
				t.Errorf("%s reaches %s by %v", runtime, host, got)
			}
		}
	}
}

// applyForeign injects as the webhook does, and returns the omissions' codes and entries.
func (c *injectCall) applyForeign(t *testing.T, read inject.KeyReader) (omitted []string) {
	t.Helper()
	rules, err := c.config.Compile()
	if err != nil {
		t.Fatal(err)
	}
	options := inject.Options{Foreign: true}
	if c.options.Relay != nil {
		options.Relay = &inject.Relay{Image: c.options.Relay.Image}
	}
	plan, err := inject.NewPlan(rules, options)
	if err != nil {
		t.Fatal(err)
	}
	result, err := plan.Apply(c.template, c.companion, inject.Surroundings{Namespace: "ns", Read: read})
	if err != nil {
		t.Fatal(err)
	}
	c.companion, c.defaults = result.Secret, result.Defaults
	for _, o := range result.Omissions {
		omitted = append(omitted, string(o.Code)+" "+o.Entry)
	}
	return omitted
}

func (c *injectCall) readKeys(source inject.Source) (keys []string, known bool) {
	for key, value := range c.objects[source.Name] {
		if value != "" {
			keys = append(keys, key)
		}
	}
	return keys, true
}

func fromConfigMap(name string) []corev1.EnvFromSource {
	return []corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}}}}
}

// addServerDefaults fills in what the API server does.
func addServerDefaults(template *corev1.PodTemplateSpec) {
	for _, list := range [][]corev1.Container{template.Spec.InitContainers, template.Spec.Containers} {
		for i := range list {
			c := &list[i]
			c.ImagePullPolicy, c.TerminationMessagePath = corev1.PullIfNotPresent, corev1.TerminationMessagePathDefault
			if c.TerminationMessagePolicy == "" {
				c.TerminationMessagePolicy = corev1.TerminationMessageReadFile
			}
		}
	}
}

func expect(t *testing.T, what string, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
