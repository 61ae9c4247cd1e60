package audit

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/wayout/wayout/internal/test/kubeapi"
)

const (
	password  = "hunter2"
	openProxy = "http://proxy.test:3128"
	authProxy = "http://me:" + password + "@proxy.test:3128"
	goodList  = ".svc,.cluster.local,10.96.0.0/16,10.96.0.1"
)

// everyCluster has the objects that all clusters have, and a Service in the
// namespace of the tests' pods.
const everyCluster = `
apiVersion: v1
kind: Service
metadata: {namespace: default, name: kubernetes}
spec: {clusterIP: 10.96.0.1, clusterIPs: [10.96.0.1], ports: [{name: https, port: 443, protocol: TCP}]}
---
apiVersion: networking.k8s.io/v1
kind: ServiceCIDR
metadata: {name: kubernetes}
spec: {cidrs: [10.96.0.0/16]}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: my-cart}
spec: {clusterIP: 10.96.7.7, ports: [{name: web, port: 8080, protocol: TCP}]}
`

// serve starts a cluster with these objects too. It refuses the paths that hold forbidden.
func serve(t *testing.T, forbidden string, objects ...any) *rest.Config {
	t.Helper()
	manifest := everyCluster
	for _, object := range objects {
		text, err := json.Marshal(object)
		if err != nil {
			t.Fatal(err)
		}
		manifest += fmt.Sprintf("---\n%s\n", text)
	}
	api, err := kubeapi.New(manifest, strings.Fields(forbidden)...)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)
	return &rest.Config{Host: server.URL}
}

// run audits a cluster, and fails the test if a finding is incomplete or has a password.
func run(t *testing.T, config *rest.Config) []Finding {
	t.Helper()
	return runWith(t, config, Options{})
}

func runWith(t *testing.T, config *rest.Config, options Options) []Finding {
	t.Helper()
	result, err := Run(t.Context(), config, options)
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range result.Findings {
		t.Logf("%+v", f)
		if f.Problem == "" || f.Fix == "" || strings.Contains(f.Problem+f.Fix, password) {
			t.Errorf("this finding is incomplete, or has the password: %+v", f)
		}
	}
	return result.Findings
}

// codes returns the severity and code of each finding.
func codes(findings []Finding) string {
	var all []string
	for _, f := range findings {
		all = append(all, fmt.Sprint(f.Severity, " ", f.Code))
	}
	return strings.Join(all, ", ")
}

// pod returns a pod with one container that has a token and these "NAME=value" variables.
func pod(env ...string) *corev1.Pod {
	c := corev1.Container{Name: "main", VolumeMounts: []corev1.VolumeMount{{Name: "token", MountPath: serviceAccountDir}}}
	for _, pair := range env {
		name, text, _ := strings.Cut(pair, "=")
		c.Env = append(c.Env, corev1.EnvVar{Name: name, Value: text})
	}
	return &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{c}},
	}
}

// with sets fields of a pod and of its container from YAML. Entries of env go
// before those that it has.
func with(p *corev1.Pod, podFields, containerFields string) *corev1.Pod {
	c := &p.Spec.Containers[0]
	own := c.Env
	c.Env = nil
	for text, target := range map[string]any{"#pod\n" + podFields: p, "#container\n" + containerFields: c} {
		if err := yaml.UnmarshalStrict([]byte(text), target); err != nil {
			panic(err)
		}
	}
	c.Env = append(c.Env, own...)
	return p
}

// object returns a ConfigMap or a Secret with these "key=value" pairs.
func object(s source, pairs ...string) map[string]any {
	data := map[string]any{}
	for _, pair := range pairs {
		key, text, _ := strings.Cut(pair, "=")
		data[key] = text
		if s == secret(s.name) {
			data[key] = []byte(text)
		}
	}
	return map[string]any{"apiVersion": "v1", "kind": s.kind, "metadata": metav1.ObjectMeta{Namespace: "shop", Name: s.name}, "data": data}
}

func clusterSettings(pairs ...string) map[string]any {
	settings := object(secret("wayout-proxy"), pairs...)
	settings["metadata"] = metav1.ObjectMeta{Namespace: "wayout-system", Name: "wayout-proxy"}
	return settings
}

// shop returns the namespace, with this value of the label that opts in.
func shop(inject string) *corev1.Namespace {
	return &corev1.Namespace{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"},
		ObjectMeta: metav1.ObjectMeta{Name: "shop", Labels: map[string]string{"wayout.dev/inject": inject}},
	}
}
