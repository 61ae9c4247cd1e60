//go:build lab

package ownclient

import (
	"context"
	"os"
	"slices"
	"syscall"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
)

var everywhere = operand.InjectOptions{CA: operand.CAEverywhere}

func (c *cluster) wanted() *appsv1.Deployment {
	deployment := c.named()
	rebuild(deployment)
	return deployment
}

func (c *cluster) uncached() *operand.Client {
	owned, err := operand.NewClient(c.config, operand.Owner{Program: "my-operator"}, operand.ClientOptions{})
	c.check(err)
	return owned
}

// startCache returns a cache such as a manager has.
func (c *cluster) startCache() cache.Cache {
	informers, err := cache.New(c.config, cache.Options{DefaultNamespaces: map[string]cache.Config{c.namespace: {}}})
	c.check(err)
	go func() { _ = informers.Start(c.Context()) }() // if it fails, so does the wait
	for _, kind := range []client.Object{new(corev1.Secret), new(appsv1.Deployment)} {
		_, err := informers.GetInformer(c.Context(), kind)
		c.check(err)
	}
	if !informers.WaitForCacheSync(c.Context()) {
		c.Fatal("the cache did not start")
	}
	return informers
}

// readAndApply is the reconcile of an operator that reads the companion itself, with no cache.
func (c *cluster) readAndApply(api kubernetes.Interface, owned *operand.Client, rules *proxy.Rules) {
	deployment := c.wanted()
	name := deployment.Name + "-proxy"
	companion, err := api.CoreV1().Secrets(c.namespace).Get(c.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		companion, err = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: name}}, nil
	}
	c.check(err)
	injection, err := operand.Inject(&deployment.Spec.Template, companion, rules, everywhere)
	c.check(err)
	_, err = owned.Apply(c.Context(), injection.Secret)
	c.check(err)
	_, err = owned.Apply(c.Context(), deployment)
	c.check(err)
}

// BenchmarkIdle measures reconciles that have nothing to do, beside an apply of the injected Deployment alone.
// Its ns/op is this process's CPU time, which leaves out the API server and the wait for it.
func BenchmarkIdle(b *testing.B) {
	public, err := os.ReadFile("/etc/ssl/certs/ca-certificates.crt")
	if err != nil {
		b.Fatal(err)
	}
	for name, roots := range map[string][]byte{"one-ca": nil, "openshift": public} {
		b.Run(name, func(b *testing.B) {
			c := joinLab(b)
			var err error
			c.config, err = kube.Configure(c.config, proxy.NewRouter(c.compile(proxy.Config{})), kube.Options{})
			c.check(err)
			rules := c.compile(proxy.Config{HTTPSProxy: loginProxy, TrustedCA: slices.Concat(c.ca, roots)})
			api, err := kubernetes.NewForConfig(c.config)
			c.check(err)
			plain, injected := c.uncached(), c.wanted()
			c.check(Deploy(b.Context(), plain, injected, rules, everywhere))
			cached, err := NewOwned(c.config, c.startCache())
			c.check(err)

			c.measure(b, "apply", func() {
				_, err := plain.Apply(b.Context(), injected)
				c.check(err)
			})
			c.measure(b, "cached", func() { c.check(Deploy(b.Context(), cached, c.wanted(), rules, everywhere)) })
			c.measure(b, "uncached", func() { c.check(Deploy(b.Context(), plain, c.wanted(), rules, everywhere)) })
			c.measure(b, "read", func() { c.readAndApply(api, plain, rules) })
		})
	}
}

func (c *cluster) measure(b *testing.B, name string, reconcile func()) {
	cpu := func() int64 {
		var usage syscall.Rusage
		c.check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	b.Run(name, func(b *testing.B) {
		reconcile()
		c.writes = 0
		start := cpu()
		for b.Loop() {
			reconcile()
		}
		b.ReportMetric(float64(cpu()-start)/float64(b.N), "ns/op")
		if c.writes > 0 {
			b.Errorf("made %d writes", c.writes)
		}
	})
}

// A snapshot is a cache that shows the cluster as it was at the last call of catchUp.
type snapshot struct {
	client.Reader
	deployment *appsv1.Deployment
	companion  *corev1.Secret
}

func (s *snapshot) catchUp(c *cluster) { s.deployment, s.companion = c.stored() }

func (s *snapshot) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	if s.deployment == nil {
		return apierrors.NewNotFound(corev1.Resource("objects"), key.Name)
	}
	switch into := into.(type) {
	case *appsv1.Deployment:
		s.deployment.DeepCopyInto(into)
	case *corev1.Secret:
		s.companion.DeepCopyInto(into)
	}
	return nil
}

func TestLabDeployRepairsAndIsSafeWithAStaleCache(t *testing.T) {
	c := joinLab(t)
	view := new(snapshot)
	owned, err := NewOwned(c.config, view)
	c.check(err)
	deploy := func(step, https string, writes int, generation int64) {
		t.Helper()
		t.Log(step)
		c.writes = 0
		c.check(Deploy(t.Context(), owned, c.wanted(), c.compile(proxy.Config{HTTPSProxy: https, TrustedCA: c.ca}), everywhere))
		if c.writes != writes {
			t.Fatalf("made %d writes, want %d", c.writes, writes)
		}
		c.expect(generation, https)
	}
	deploy("the first reconcile", loginProxy, 2, 1)
	deploy("the cache lacks both objects", loginProxy, 0, 1)
	view.catchUp(c)
	deploy("the cache has both", loginProxy, 0, 1)
	deploy("a new proxy", openProxy, 2, 2)
	deploy("the old proxy, which the cache still shows", loginProxy, 2, 3)
	deploy("the cache is two versions behind", loginProxy, 0, 3)

	deployment, companion := c.stored()
	companion.Data["https_proxy"] = []byte(openProxy)
	c.check(c.api.Update(t.Context(), companion))
	view.catchUp(c)
	deploy("someone edits the companion", loginProxy, 1, 3)
	c.check(c.api.Delete(t.Context(), companion))
	view.catchUp(c)
	deploy("someone deletes it", loginProxy, 1, 3)
	deployment.Spec.Template.Spec.Containers[0].Image = "other:1"
	c.check(c.api.Update(t.Context(), deployment))
	view.catchUp(c)
	deploy("someone edits the Deployment", loginProxy, 1, 5)
	c.check(c.api.Delete(t.Context(), deployment))
	view.deployment = nil
	deploy("someone deletes it", loginProxy, 1, 1)

	owned, err = NewOwned(c.config, view)
	c.check(err)
	deploy("the operator restarts, with an empty cache", loginProxy, 2, 1)
}
