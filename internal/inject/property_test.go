package inject_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy/dialect"
)

func pickForInject[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func randomInjectTemplate(r *rand.Rand) *corev1.PodTemplateSpec {
	template := plainInjectCall().template
	template.Annotations = pickForInject(r, nil, map[string]string{"mine": "x"})
	template.Spec.InitContainers = pickForInject(r, nil, template.Spec.InitContainers)
	template.Spec.Volumes = pickForInject(r, nil, []corev1.Volume{{Name: "mine"}})
	for _, list := range [][]corev1.Container{template.Spec.InitContainers, template.Spec.Containers} {
		for i := range list {
			list[i].VolumeMounts = pickForInject(r, nil, []corev1.VolumeMount{{Name: "mine", MountPath: "/etc/wayout/cache"}})
			for range r.IntN(4) {
				list[i].Env = append(list[i].Env, corev1.EnvVar{
					Name: pickForInject(r, "MINE", "HTTP_PROXY", "http_proxy", "https_proxy", "NO_PROXY", "ALL_PROXY", "SSL_CERT_FILE",
						"JAVA_TOOL_OPTIONS"),
					Value: pickForInject(r, "", "mine", injectProxy),
				})
			}
		}
	}
	return template
}

func (c *injectCall) randomSettings(r *rand.Rand) {
	c.config.HTTPProxy = pickForInject(r, "", injectProxy, injectLogin)
	c.config.HTTPSProxy = pickForInject(r, "", injectProxy, injectLogin)
	c.config.NoProxy = pickForInject(r, "", "*", ".svc 10.*")
	c.config.APIServer = pickForInject(r, "", "172.30.0.1:443")
	c.config.TrustedCA = pickForInject(r, nil, injectCA, injectOtherCA)
	c.options = operand.InjectOptions{
		Containers: pickForInject(r, nil, []string{"main"}, []string{"sidecar"}),
		Runtime:    pickForInject(r, "", dialect.Node, dialect.Curl, dialect.Java),
		CA:         pickForInject(r, operand.CAAdd, operand.CAEverywhere, operand.CAReplace, operand.CASkip),
		Merge:      pickForInject(r, nil, fullInjectCall().options.Merge),
	}
}

// isKept reports whether a user's variable is as it was, apart from the options
// that go before Java's.
func isKept(was, is corev1.EnvVar) bool {
	return was == is || is.Name == "JAVA_TOOL_OPTIONS" && strings.HasSuffix(is.Value, "-Dwayout.end "+was.Value)
}

func TestInjectIsRepeatableAndReversible(t *testing.T) {
	inject.SetPublicRoots(t, nil) // they take time, and make no difference here
	for seed := range uint64(200) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			original := randomInjectTemplate(r)
			c := plainInjectCall()
			c.template = original.DeepCopy()
			for range 4 {
				c.randomSettings(r)
				c.run(t)
				once, secret := c.template.DeepCopy(), c.companion.DeepCopy()
				c.run(t)
				if diff := cmp.Diff(once, c.template) + cmp.Diff(secret, c.companion, cmp.Comparer(bytes.Equal)); diff != "" {
					t.Fatalf("injecting twice: %s", diff)
				}
				fresh := *c
				fresh.template = original.DeepCopy()
				fresh.run(t)
				if diff := cmp.Diff(fresh.template, c.template); diff != "" {
					t.Fatalf("earlier settings left a trace: %s", diff)
				}
				for i, container := range original.Spec.Containers {
					env := c.template.Spec.Containers[i].Env
					if !slices.EqualFunc(container.Env, env[len(env)-len(container.Env):], isKept) {
						t.Fatalf("the user's %v became %v", container.Env, env)
					}
				}
			}
			c.turnOff(t)
			if diff := cmp.Diff(original, c.template); diff != "" {
				t.Fatalf("turning off: %s", diff)
			}
		})
	}
}
