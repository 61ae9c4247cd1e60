//go:build lab

package ownclient

import (
	"bytes"
	"context"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
)

const (
	openProxy  = "http://proxy.test:8888"
	loginProxy = "http://me:secret@proxy.test:3128"
)

var labels = map[string]string{"app": "driver"}

// A cluster is a namespace on the lab's API server, and a count of the writes to it.
type cluster struct {
	testing.TB
	config    *rest.Config
	api       client.WithWatch
	namespace string
	ca        []byte
	writes    int
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func joinLab(t testing.TB) *cluster {
	dir := os.Getenv("LAB_DIR")
	if hosts, _ := os.ReadFile("/etc/hosts"); dir == "" || !bytes.Contains(hosts, []byte("api.cluster.test")) {
		t.Fatal("not inside the lab; run: make lab")
	}
	ctrl.SetLogger(logr.Discard())
	c := &cluster{TB: t}
	config, err := clientcmd.BuildConfigFromFlags("", filepath.Join(dir, "kubeconfig-direct"))
	c.check(err)
	config.QPS = -1
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripFunc(func(r *http.Request) (*http.Response, error) {
			if r.Method != http.MethodGet {
				c.writes++
			}
			return next.RoundTrip(r)
		})
	})
	c.config = config
	c.api, err = client.NewWithWatch(config, client.Options{})
	c.check(err)
	c.ca, err = os.ReadFile(filepath.Join(dir, "bump-ca.crt"))
	c.check(err)

	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "ownclient-"}}
	c.check(c.api.Create(t.Context(), namespace))
	c.namespace = namespace.Name
	// A node that starts later must not find Deployments to run.
	t.Cleanup(func() {
		c.check(c.api.DeleteAllOf(context.Background(), new(appsv1.Deployment), client.InNamespace(c.namespace)))
	})
	return c
}

func (c *cluster) check(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *cluster) compile(config proxy.Config) *proxy.Rules {
	rules, err := config.Compile()
	c.check(err)
	return rules
}

func (c *cluster) named() *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: "driver"}}
}

// stored returns the Deployment and its companion.
func (c *cluster) stored() (*appsv1.Deployment, *corev1.Secret) {
	deployment, companion := c.named(), new(corev1.Secret)
	c.check(c.api.Get(c.Context(), client.ObjectKeyFromObject(deployment), deployment))
	c.check(client.IgnoreNotFound(c.api.Get(c.Context(), client.ObjectKey{Namespace: c.namespace, Name: "driver-proxy"}, companion)))
	return deployment, companion
}

// expect checks how often the spec has changed, and the proxy in every variable that names one.
func (c *cluster) expect(generation int64, https string) {
	c.Helper()
	deployment, companion := c.stored()
	var got, want []string
	for _, v := range deployment.Spec.Template.Spec.Containers[0].Env {
		if v.ValueFrom != nil && v.ValueFrom.SecretKeyRef != nil {
			v.Value = string(companion.Data[v.ValueFrom.SecretKeyRef.Key])
		}
		if name := strings.ToLower(v.Name); name == "http_proxy" || name == "https_proxy" {
			got = append(got, v.Name+"="+v.Value)
		}
	}
	if https != "" {
		want = []string{"HTTPS_PROXY=" + https, "https_proxy=" + https}
	}
	slices.Sort(got)
	if deployment.Generation != generation || !slices.Equal(got, want) {
		c.Fatalf("generation %d has %q; want %d and %q", deployment.Generation, got, generation, want)
	}
}

// changes returns a cluster's settings as they change. Each needs one roll.
func (c *cluster) changes() []proxy.Config {
	return []proxy.Config{
		{HTTPSProxy: openProxy}, {HTTPSProxy: loginProxy, TrustedCA: c.ca}, {HTTPSProxy: loginProxy}, {HTTPSProxy: openProxy}, {},
	}
}

// handSet is what the operator's former release set, as operator-lib does.
func handSet() (env []corev1.EnvVar) {
	for _, name := range []string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"} {
		env = append(env, corev1.EnvVar{Name: name, Value: openProxy})
	}
	return append(env, corev1.EnvVar{Name: "NO_PROXY", Value: ".svc"}, corev1.EnvVar{Name: "no_proxy", Value: ".svc"})
}

func options() operand.InjectOptions {
	return operand.InjectOptions{TakeOver: true, CA: operand.CAEverywhere, Merge: &operand.MergeOptions{
		Image:       "wayout:1",
		ConfigMap:   &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "config"}, Data: map[string]string{"cloud.conf": "{}"}},
		Credentials: &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "cloud"}, Data: map[string][]byte{"azure_client_id": []byte("id")}},
	}}
}

func rebuild(deployment *appsv1.Deployment) {
	deployment.Spec.Selector = &metav1.LabelSelector{MatchLabels: labels}
	deployment.Spec.Template = corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labels},
		Spec: corev1.PodSpec{Containers: []corev1.Container{
			{Name: "driver", Image: "driver:1", Ports: []corev1.ContainerPort{{ContainerPort: 80}}},
		}},
	}
}

func TestLabCreateOrUpdateRollsOncePerChange(t *testing.T) {
	const inPlace = "a field set in place"
	for name, mutate := range map[string]func(*appsv1.Deployment){
		"a template built afresh": rebuild,
		inPlace:                   func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Image = "driver:1" },
		"containers replaced": func(d *appsv1.Deployment) {
			d.Spec.Template.Spec.Containers = []corev1.Container{{Name: "driver", Image: "driver:1"}}
		},
		"metadata replaced": func(d *appsv1.Deployment) { d.Spec.Template.ObjectMeta = metav1.ObjectMeta{Labels: labels} },
		"variables still set by hand": func(d *appsv1.Deployment) {
			rebuild(d)
			d.Spec.Template.Spec.Containers[0].Env = handSet()
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := joinLab(t)
			former := c.named()
			rebuild(former)
			former.Spec.Template.Spec.Containers[0].Env = handSet()
			c.check(c.api.Create(t.Context(), former))

			for i, config := range c.changes() {
				for pass := range 2 {
					c.writes = 0
					deployment := c.named()
					_, err := CreateOrUpdate(t.Context(), c.api, deployment, func() { mutate(deployment) }, c.compile(config), options())
					c.check(err)
					// A mutate that drops the server's defaults sends an update each time.
					if name == inPlace && pass > 0 && c.writes > 0 {
						t.Fatalf("change %d: a second pass made %d writes", i, c.writes)
					}
					c.expect(int64(i+2), config.HTTPSProxy)
				}
			}
		})
	}
}

func TestLabCreateOrUpdateSurvivesACacheMiss(t *testing.T) {
	c := joinLab(t)
	reconcile := func(api client.Client) error {
		deployment := c.named()
		rules := c.compile(proxy.Config{HTTPSProxy: loginProxy})
		_, err := CreateOrUpdate(t.Context(), api, deployment, func() { rebuild(deployment) }, rules, options())
		return err
	}
	c.check(reconcile(c.api))
	lagging := interceptor.NewClient(c.api, interceptor.Funcs{
		Get: func(
			ctx context.Context, api client.WithWatch, key client.ObjectKey, object client.Object, options ...client.GetOption,
		) error {
			if key.Name == "driver-proxy" {
				return apierrors.NewNotFound(corev1.Resource("secrets"), key.Name)
			}
			return api.Get(ctx, key, object, options...)
		},
	})
	if err := reconcile(lagging); !apierrors.IsAlreadyExists(err) {
		t.Errorf("got %v", err)
	}
	c.check(reconcile(c.api))
	c.expect(1, loginProxy)
}

func TestLabCreateOrUpdateNeedsNoCompanion(t *testing.T) {
	c := joinLab(t)
	c.writes = 0
	for range 2 {
		deployment := c.named()
		_, err := controllerutil.CreateOrUpdate(t.Context(), c.api, deployment, func() error {
			if deployment.UID == "" {
				rebuild(deployment)
			}
			rules := c.compile(proxy.Config{HTTPSProxy: openProxy})
			_, err := operand.Inject(&deployment.Spec.Template, nil, rules, operand.InjectOptions{})
			return err
		})
		c.check(err)
	}
	if c.writes != 1 {
		t.Errorf("made %d writes", c.writes)
	}
	c.expect(1, openProxy)
}

func TestLabApplyChangesOncePerChange(t *testing.T) {
	c := joinLab(t)
	configuration := func(env ...corev1.EnvVar) *appsv1ac.DeploymentApplyConfiguration {
		container := corev1ac.Container().WithName("driver").WithImage("driver:1")
		for _, v := range env {
			container.WithEnv(corev1ac.EnvVar().WithName(v.Name).WithValue(v.Value))
		}
		return appsv1ac.Deployment("driver", c.namespace).WithSpec(appsv1ac.DeploymentSpec().
			WithSelector(metav1ac.LabelSelector().WithMatchLabels(labels)).
			WithTemplate(corev1ac.PodTemplateSpec().WithLabels(labels).WithSpec(corev1ac.PodSpec().WithContainers(container))))
	}
	c.check(c.api.Apply(t.Context(), configuration(handSet()...), client.FieldOwner("my-operator")))

	for i, config := range c.changes() {
		var versions []string
		for range 2 {
			c.check(Apply(t.Context(), c.api, configuration(), c.compile(config), options()))
			c.expect(int64(i+2), config.HTTPSProxy)
			deployment, companion := c.stored()
			versions = append(versions, deployment.ResourceVersion+" "+companion.ResourceVersion)
		}
		if versions[0] != versions[1] {
			t.Errorf("change %d: a second apply stored something: %q", i, versions)
		}
	}
}
