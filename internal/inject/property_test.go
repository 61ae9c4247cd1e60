package inject_test

import (
	"bytes"
	"encoding/json"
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

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func randomTemplate(r *rand.Rand) *corev1.PodTemplateSpec {
	template := plainInjectCall().template
	template.Annotations = pick(r, nil, map[string]string{"mine": "x"}, map[string]string{inject.SkipAnnotation: "sidecar"})
	template.Spec.HostNetwork = r.IntN(8) == 0
	template.Spec.InitContainers = pick(r, nil, template.Spec.InitContainers)
	template.Spec.Volumes = pick(r, nil,
		[]corev1.Volume{{Name: "mine", VolumeSource: corev1.VolumeSource{ConfigMap: new(corev1.ConfigMapVolumeSource)}}})
	for _, list := range [][]corev1.Container{template.Spec.InitContainers, template.Spec.Containers} {
		for i := range list {
			c := &list[i]
			c.Image, c.Resources = pick(r, "app", "openjdk:8"), resources(pick(r, "", "1 2 1G 3G"))
			c.EnvFrom, c.Ports = pick(r, nil, fromConfigMap("mine")), pick(r, nil, nil, nil, []corev1.ContainerPort{{ContainerPort: 28128}})
			c.VolumeMounts = pick(r, nil, []corev1.VolumeMount{{Name: "mine", MountPath: pick(r, "/etc/wayout/cache", "/etc/ssl/certs")}})
			for range r.IntN(4) {
				v := corev1.EnvVar{Value: pick(r, "", "mine", "*", injectProxy), Name: pick(r,
					"MINE", "HTTP_PROXY", "http_proxy", "https_proxy", "NO_PROXY", "no_proxy", "ALL_PROXY",
					"SSL_CERT_FILE", "SSL_CERT_DIR", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS")}
				if r.IntN(6) == 0 {
					v.Value, v.ValueFrom = "", &corev1.EnvVarSource{ConfigMapKeyRef: new(corev1.ConfigMapKeySelector)}
				}
				c.Env = append(c.Env, v)
			}
		}
	}
	return template
}

// randomSettings changes the call's settings, and returns a way to inject them.
func (c *injectCall) randomSettings(r *rand.Rand) func(*testing.T, *injectCall) {
	c.config.HTTPProxy = pick(r, "", injectProxy, injectLogin)
	c.config.HTTPSProxy = pick(r, "", injectProxy, injectLogin)
	c.config.NoProxy = pick(r, "", "*", ".svc 10.*", "fd00::/64,100.64.0.0/10")
	c.config.APIServer = pick(r, "", "172.30.0.1:443")
	c.config.TrustedCA = pick(r, nil, injectCA, injectOtherCA)
	c.options = operand.InjectOptions{
		Relay:      pick(r, nil, relayOptions(), &operand.RelayOptions{Image: "wayout:2", LoginSecret: "login"}),
		Containers: pick(r, nil, nil, []string{"main"}, []string{"sidecar"}),
		Services:   pick(r, nil, []corev1.Service{service("", "db", "None")}),
		Runtime:    pick(r, "", "", dialect.Node, dialect.Curl, dialect.Java),
		CA:         pick(r, "", "", operand.CAAdd, operand.CAEverywhere, operand.CAReplace, operand.CASkip),
		Merge:      pick(r, nil, fullInjectCall().options.Merge),
	}
	asOperator := func(t *testing.T, c *injectCall) { c.run(t) }
	return pick(r, asOperator, asOperator,
		func(t *testing.T, c *injectCall) { c.applyForeign(t, nil) },
		func(t *testing.T, c *injectCall) { c.applyForeign(t, c.readKeys) })
}

// expectSame compares JSON, as the API server does, and is quick where nothing differs.
func expectSame(t *testing.T, what string, want, got any) {
	t.Helper()
	a, _ := json.Marshal(want)
	if b, _ := json.Marshal(got); !bytes.Equal(a, b) {
		t.Fatalf("%s (-want +got):\n%s", what, cmp.Diff(want, got))
	}
}

// expectNoPassword checks all that the pod's own containers can read.
func (c *injectCall) expectNoPassword(t *testing.T) {
	t.Helper()
	pod := c.template.Spec
	for _, container := range slices.Concat(pod.InitContainers[1:], pod.Containers) {
		readable := fmt.Sprint(c.seenBy(&container))
		for _, mount := range container.VolumeMounts {
			i := slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
			if i < 0 || pod.Volumes[i].Secret == nil || inject.IsMergeContainer(container) {
				continue
			}
			if secret := pod.Volumes[i].Secret; secret.SecretName != c.companion.Name || len(secret.Items) == 0 {
				t.Fatalf("%s mounts all of %s", container.Name, secret.SecretName)
			}
			for _, item := range pod.Volumes[i].Secret.Items {
				readable += string(c.companion.Data[item.Key])
			}
		}
		if strings.Contains(readable, injectPassword) {
			t.Fatalf("%s can read the password in %s", container.Name, readable)
		}
	}
}

func TestInjectIsRepeatableAndReversible(t *testing.T) {
	inject.SetPublicRoots(t, nil) // they take time, and make no difference here
	seeds := uint64(300)
	if testing.Short() {
		seeds = 30
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			original := randomTemplate(r)
			c := plainInjectCall()
			c.template = original.DeepCopy()
			c.objects = map[string]map[string]string{"mine": {pick(r, "MINE", "NO_PROXY", "HTTP_PROXY", "JAVA_TOOL_OPTIONS"): "mine"}}
			for range 4 {
				apply := c.randomSettings(r)
				apply(t, c)
				if slices.ContainsFunc(c.template.Spec.InitContainers, inject.IsRelay) {
					c.expectNoPassword(t)
				}

				again := *c
				again.template = c.template.DeepCopy()
				addServerDefaults(again.template)
				stored := again.template.DeepCopy()
				apply(t, &again)
				expectSame(t, "injecting the stored template", stored, again.template)
				expectSame(t, "its companion", c.companion, again.companion)

				fresh := *c
				fresh.template = original.DeepCopy()
				apply(t, &fresh)
				expectSame(t, "after other settings", fresh.template, c.template)
			}
			c.turnOff(t)
			expect(t, "turned off", original, c.template)
			expect(t, "the keys left", 1, len(c.companion.Data))
		})
	}
}
