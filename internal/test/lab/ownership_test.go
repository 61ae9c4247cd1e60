package lab

import (
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

var ingressKind = []schema.GroupKind{{Group: "networking.k8s.io", Kind: "Ingress"}}

func labOwner(component string) operand.Owner {
	return operand.Owner{Program: "op", Instance: "shop/" + strings.Repeat("é", 80), Component: component}
}

func (l Lab) ownerClient(config *rest.Config, component string) *operand.Client {
	client, err := operand.NewClient(config, labOwner(component), operand.ClientOptions{})
	l.Check(err)
	return client
}

func (l Lab) ownNamespace() string {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "ownership-"}}
	made, err := l.Admin().CoreV1().Namespaces().Create(l.Context(), namespace, metav1.CreateOptions{})
	l.Check(err)
	return made.Name
}

func (l Lab) byHand(namespace string, args ...string) string {
	l.Helper()
	flags := []string{"--kubeconfig", l.Path("kubeconfig-direct"), "-n", namespace}
	out, err := exec.Command(l.Get("KUBECTL"), append(flags, args...)...).CombinedOutput()
	if err != nil {
		l.Fatalf("kubectl %v: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (l Lab) shows(namespace, object, path, want string) {
	l.Helper()
	if got := l.byHand(namespace, "get", object, "-o", "jsonpath="+path); got != want {
		l.Errorf("%s has %s = %q, want %q", object, path, got, want)
	}
}

func (l Lab) applies(client *operand.Client, object runtime.Object, want operand.Outcome) {
	l.Helper()
	before := object.DeepCopyObject()
	if got, err := client.Apply(l.Context(), object); got != want {
		l.Fatalf("%T: got %q, %v; want %s", object, got, err, want)
	}
	if !reflect.DeepEqual(before, object) {
		l.Errorf("the caller's %T was modified", object)
	}
}

func webIngress(namespace, host string) *networkingv1.Ingress {
	return &networkingv1.Ingress{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "web"},
		Spec:       networkingv1.IngressSpec{Rules: []networkingv1.IngressRule{{Host: host}}},
	}
}

func TestApplyRestoresAndRepairsAnIngress(t *testing.T) {
	l := Join(t)
	ns, client := l.ownNamespace(), l.ownerClient(l.Kubeconfig("direct"), "a")
	ingress := webIngress(ns, "a.test")
	ingress.Labels, ingress.Spec.TLS = map[string]string{"tier": "web"}, []networkingv1.IngressTLS{{SecretName: "old"}}
	l.applies(client, ingress, operand.Created)
	ingress.Labels, ingress.Spec.TLS = nil, nil
	l.applies(client, ingress, operand.Updated)
	const spec = `{"rules":[{"host":"a.test"}]}`
	l.shows(ns, "ingress/web", "{.spec}{.metadata.labels.tier}", spec)

	l.byHand(ns, "delete", "ingress/web")
	l.applies(client, ingress, operand.Restored)
	for _, edit := range []string{
		`{"op":"replace","path":"/spec/rules/0/host","value":"edited.test"}`,
		`{"op":"add","path":"/spec/rules/-","value":{"host":"extra.test"}}`,
		`{"op":"add","path":"/spec/tls","value":[{"secretName":"extra"}]}`,
		`{"op":"replace","path":"/spec","value":{"defaultBackend":{"service":{"name":"x","port":{"number":1}}}}}`,
		`{"op":"remove","path":"/metadata/annotations"}`,
	} {
		l.byHand(ns, "patch", "ingress/web", "--type=json", "-p", "["+edit+"]")
		// A new client, since telling drift from an update must survive a restart.
		l.applies(l.ownerClient(l.Kubeconfig("direct"), "a"), ingress, operand.Repaired)
		l.shows(ns, "ingress/web", "{.spec}", spec)
		l.applies(client, ingress, operand.Unchanged)
	}

	l.byHand(ns, "annotate", "ingress/web", "note=mine")
	l.byHand(ns, "patch", "ingress/web", "--field-manager=a-controller", "-p", `{"spec":{"ingressClassName":"theirs"}}`)
	l.applies(client, ingress, operand.Unchanged)
	l.shows(ns, "ingress/web", "{.metadata.annotations.note} {.spec.ingressClassName}", "mine theirs")

	_, err := client.Delete(t.Context(), ingress)
	l.Check(err)
	l.applies(client, ingress, operand.Created)
}

func TestApplyRepairsAnEditedListKey(t *testing.T) {
	l := Join(t)
	ns, client := l.ownNamespace(), l.ownerClient(l.Kubeconfig("direct"), "a")
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "web"},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Name: "http", Port: 80}}},
	}
	l.applies(client, service, operand.Created)
	address := l.byHand(ns, "get", "service/web", "-o", "jsonpath={.spec.clusterIP}")
	l.byHand(ns, "patch", "service/web", "--type=json", "-p", `[{"op":"replace","path":"/spec/ports/0/port","value":81}]`)
	l.applies(client, service, operand.Repaired)
	l.shows(ns, "service/web", "{.spec.ports[*].port} {.spec.clusterIP}", "80 "+address)
}

// countingWrites returns admin access that counts its requests other than GET.
func (l Lab) countingWrites(writes *int) *rest.Config {
	config := l.Kubeconfig("direct")
	config.Wrap(func(rt http.RoundTripper) http.RoundTripper { return writeCounter{rt, writes} })
	return config
}

type writeCounter struct {
	next   http.RoundTripper
	writes *int
}

func (c writeCounter) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method != http.MethodGet {
		*c.writes++
	}
	return c.next.RoundTrip(req)
}

func TestApplyWithNothingToDoKeepsTheVersion(t *testing.T) {
	l := Join(t)
	writes := 0
	ns, client := l.ownNamespace(), l.ownerClient(l.countingWrites(&writes), "a")
	named, labels := metav1.ObjectMeta{Namespace: ns, Name: ns}, map[string]string{"app": "web"}
	selector := &metav1.LabelSelector{MatchLabels: labels}
	pod := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{
		Containers: []corev1.Container{{Name: "c", Image: "c", Ports: []corev1.ContainerPort{{ContainerPort: 80}},
			Env: []corev1.EnvVar{
				{Name: "POD", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}}},
			}}},
		Volumes: []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{EmptyDir: new(corev1.EmptyDirVolumeSource)}}},
	}}
	claim := corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{"storage": resource.MustParse("1Gi")}},
	}}
	objects := []runtime.Object{
		webIngress(ns, "a.test"),
		&corev1.Secret{ObjectMeta: named, StringData: map[string]string{"password": "hunter2", "empty": ""}},
		&corev1.Service{ObjectMeta: named, Spec: corev1.ServiceSpec{
			Type: corev1.ServiceTypeNodePort, Ports: []corev1.ServicePort{{Port: 80}},
		}},
		&appsv1.Deployment{ObjectMeta: named, Spec: appsv1.DeploymentSpec{Selector: selector, Template: pod}},
		&appsv1.DaemonSet{ObjectMeta: named, Spec: appsv1.DaemonSetSpec{Selector: selector, Template: pod}},
		&appsv1.StatefulSet{ObjectMeta: named, Spec: appsv1.StatefulSetSpec{
			Selector: selector, Template: pod, VolumeClaimTemplates: []corev1.PersistentVolumeClaim{claim},
		}},
		&rbacv1.ClusterRole{ObjectMeta: named},
	}
	versions := func() string {
		return l.byHand(ns, "get", "ingress/web", "secret/"+ns, "service/"+ns, "deployment/"+ns, "daemonset/"+ns, "statefulset/"+ns,
			"clusterrole/"+ns, "-o", "jsonpath={..resourceVersion}")
	}
	for _, object := range objects {
		l.applies(client, object, operand.Created)
	}
	before := versions()
	time.Sleep(1100 * time.Millisecond) // managedFields has times in seconds, which would hide a write
	for _, object := range objects {
		writes = 0
		for range 20 {
			l.applies(client, object, operand.Unchanged)
		}
		if writes != 0 {
			t.Errorf("20 applies of the %T made %d writes", object, writes)
		}
		restarted := l.ownerClient(l.countingWrites(&writes), "a")
		for range 20 {
			l.applies(restarted, object, operand.Unchanged)
		}
		if writes > 1 {
			t.Errorf("after a restart, 20 applies of the %T made %d writes", object, writes)
		}
	}
	if after := versions(); after != before {
		t.Errorf("the versions went from %s to %s", before, after)
	}
	writes = 0
	l.byHand(ns, "patch", "deployment/"+ns, "--subresource=status", "-p", `{"status":{"replicas":1}}`)
	if l.applies(client, objects[3], operand.Unchanged); writes != 0 {
		t.Errorf("a new status led to %d writes", writes)
	}
	l.byHand(ns, "patch", "deployment/"+ns, "--type=json", "--field-manager=a-controller",
		"-p", `[{"op":"remove","path":"/spec/template/spec/volumes"}]`)
	l.applies(client, objects[3], operand.Repaired)
	for _, object := range objects {
		if deleted, err := client.Delete(t.Context(), object); !deleted {
			t.Errorf("deleting the %T: %v", object, err)
		}
	}
}

func TestApplyASecret(t *testing.T) {
	l := Join(t)
	ns, client := l.ownNamespace(), l.ownerClient(l.Kubeconfig("direct"), "a")
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "s"},
		StringData: map[string]string{"password": "hunter2", "old": "x"},
	}
	l.applies(client, secret, operand.Created)
	delete(secret.StringData, "old")
	l.applies(client, secret, operand.Updated)
	secret.StringData["password"] = "hunter3"
	l.applies(client, secret, operand.Updated)
	l.byHand(ns, "patch", "secret/s", "-p", `{"stringData":{"password":"edited","extra":"x"}}`)
	l.applies(client, secret, operand.Repaired)
	l.shows(ns, "secret/s", "{.data}", `{"extra":"eA==","password":"aHVudGVyMw=="}`)

	uid := l.byHand(ns, "get", "secret/s", "-o", "jsonpath={.metadata.uid}")
	secret.Type = corev1.SecretTypeBasicAuth
	_, err := client.Apply(t.Context(), secret)
	if !errors.Is(err, operand.ErrImmutable) || !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), "at type") {
		t.Errorf("changing the type: %v", err)
	}
	l.shows(ns, "secret/s", "{.metadata.uid} {.type}", uid+" Opaque")
}

func TestAdoptionIsExplicit(t *testing.T) {
	l, ctx := Join(t), t.Context()
	ns, a, b := l.ownNamespace(), l.ownerClient(l.Kubeconfig("direct"), "a"), l.ownerClient(l.Kubeconfig("direct"), "b")
	settings := func(key string) *corev1.ConfigMap {
		return &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "c", Labels: map[string]string{key: "x"}},
			Data:       map[string]string{key: "x"},
		}
	}
	refused := func(client *operand.Client, us, other operand.Owner) {
		t.Helper()
		version := l.byHand(ns, "get", "cm/c", "-o", "jsonpath={.metadata.resourceVersion}")
		_, applyErr := client.Apply(ctx, settings("z"))
		_, deleteErr := client.Delete(ctx, settings("z"))
		_, adoptErr := client.Adopt(ctx, settings("z"), labOwner("someone else"))
		want := operand.ConflictError{Object: operand.Ref{Kind: "ConfigMap", Namespace: ns, Name: "c"}, Owner: us, Other: other}
		for _, err := range []error{applyErr, deleteErr, adoptErr} {
			if got := new(operand.ConflictError); !errors.As(err, &got) || *got != want {
				t.Errorf("got %v, want %v", err, &want)
			}
		}
		l.shows(ns, "cm/c", "{.metadata.resourceVersion}", version)
	}
	adopts := func(client *operand.Client, key string, from operand.Owner) {
		t.Helper()
		if got, err := client.Adopt(ctx, settings(key), from); got != operand.Adopted {
			t.Fatalf("got %q, %v", got, err)
		}
		l.shows(ns, "cm/c", "{.data}{.metadata.labels.a}{.metadata.labels.b}", `{"`+key+`":"x","hand":"x"}x`)
		l.applies(client, settings(key), operand.Unchanged)
	}
	l.byHand(ns, "create", "configmap", "c", "--from-literal=hand=x")
	refused(a, labOwner("a"), operand.Owner{})
	adopts(a, "a", operand.Owner{})
	refused(b, labOwner("b"), labOwner("a"))
	if _, err := b.Adopt(ctx, settings("b"), operand.Owner{}); !errors.As(err, new(*operand.ConflictError)) {
		t.Errorf("adopting an owned object from nobody: %v", err)
	}
	adopts(b, "b", labOwner("a"))
	refused(a, labOwner("a"), labOwner("b"))
}

func TestAdoptionSparesAnotherControllersObject(t *testing.T) {
	l, ctx := Join(t), t.Context()
	ns, client := l.ownNamespace(), l.ownerClient(l.Kubeconfig("direct"), "a")
	controls := true
	theirs := []metav1.OwnerReference{{APIVersion: "other.test/v1", Kind: "Site", Name: "shop", UID: "1", Controller: &controls}}
	ingress := webIngress(ns, "theirs.test")
	ingress.OwnerReferences = theirs
	_, err := l.Admin().NetworkingV1().Ingresses(ns).Create(ctx, ingress, metav1.CreateOptions{})
	l.Check(err)

	ours := webIngress(ns, "ours.test")
	want := operand.ConflictError{
		Object: operand.Ref{Group: "networking.k8s.io", Kind: "Ingress", Namespace: ns, Name: "web"}, Owner: labOwner("a"),
		Controller: operand.Ref{Group: "other.test", Kind: "Site", Name: "shop"},
	}
	_, err = client.Adopt(ctx, ours, operand.Owner{})
	got := new(operand.ConflictError)
	if !errors.As(err, &got) || *got != want || !strings.Contains(err.Error(), "controlled by Site.other.test shop") {
		t.Errorf("got %v, want %v", err, &want)
	}
	l.shows(ns, "ingress/web", "{.spec.rules[*].host}", "theirs.test")

	ours.OwnerReferences = theirs // as an operator does for its own older objects
	if got, err := client.Adopt(ctx, ours, operand.Owner{}); got != operand.Adopted {
		t.Errorf("with the same controller: got %q, %v", got, err)
	}
}

func TestApplyWaitsOutATerminatingObject(t *testing.T) {
	l := Join(t)
	ns, client := l.ownNamespace(), l.ownerClient(l.Kubeconfig("direct"), "a")
	ingress := webIngress(ns, "a.test")
	ingress.Finalizers = []string{"example.test/hold"}
	l.applies(client, ingress, operand.Created)
	for _, want := range []bool{true, false} {
		if deleted, err := client.Delete(t.Context(), ingress); deleted != want || err != nil {
			t.Errorf("deleted is %v, %v", deleted, err)
		}
	}
	if _, err := client.Apply(t.Context(), ingress); !errors.Is(err, operand.ErrTerminating) {
		t.Errorf("got %v", err)
	}
	l.byHand(ns, "patch", "ingress/web", "--type=merge", "-p", `{"metadata":{"finalizers":null}}`)
	l.applies(client, ingress, operand.Created)
}

func TestPruneTakesOnlyOurOwn(t *testing.T) {
	l, ctx := Join(t), t.Context()
	ns, elsewhere := l.ownNamespace(), l.ownNamespace()
	a, b := l.ownerClient(l.Kubeconfig("direct"), ns), l.ownerClient(l.Kubeconfig("direct"), "b")
	settings := func(namespace, name string) *corev1.ConfigMap {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	}
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Namespace: "stray", Name: ns}}
	for _, object := range []runtime.Object{settings(ns, "keep"), settings(ns, "stale"), settings(elsewhere, "far"), role} {
		l.applies(a, object, operand.Created)
	}
	l.applies(b, settings(ns, "theirs"), operand.Created)
	copied, err := l.Admin().CoreV1().ConfigMaps(ns).Get(ctx, "stale", metav1.GetOptions{})
	l.Check(err)
	copied.Name, copied.ResourceVersion = "copy", ""
	_, err = l.Admin().CoreV1().ConfigMaps(ns).Create(ctx, copied, metav1.CreateOptions{})
	l.Check(err)

	kinds := []schema.GroupKind{{Group: "missing.test", Kind: "Route"}, {Kind: "ConfigMap"}, {Group: rbacv1.GroupName, Kind: "ClusterRole"}}
	if pruned, err := a.Prune(ctx, ns, kinds[1:], settings("", "keep")); pruned != nil || err == nil {
		t.Errorf("with no namespace in keep: %v, %v", pruned, err)
	}
	pruned, err := a.Prune(ctx, ns, kinds, settings(ns, "keep"), role)
	if fmt.Sprint(pruned) != "[ConfigMap "+ns+"/stale]" || !meta.IsNoMatchError(err) {
		t.Errorf("got %v, %v", pruned, err)
	}
	if pruned, err := a.Prune(ctx, metav1.NamespaceAll, kinds[1:]); len(pruned) != 3 || err != nil {
		t.Errorf("everywhere: %v, %v", pruned, err)
	}
	l.shows(ns, "configmaps", "{.items[*].metadata.name}", "copy theirs")
}

// The schema of conditions is the one that metav1.Condition's markers ask for.
const widgetCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.GROUP}
spec:
  group: GROUP
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, additionalProperties: {type: string}}
          status:
            type: object
            properties:
              conditions:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [type]
                items:
                  type: object
                  required: [type, status, reason, message, lastTransitionTime]
                  properties:
                    type: {type: string, maxLength: 316, pattern: '^([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$'}
                    status: {type: string, enum: ["True", "False", Unknown]}
                    reason: {type: string, minLength: 1, maxLength: 1024, pattern: '^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$'}
                    message: {type: string, maxLength: 32768}
                    lastTransitionTime: {type: string, format: date-time}
                    observedGeneration: {type: integer, minimum: 0}
`

// newWidget installs a CRD that the client has not discovered, and applies one.
func (l Lab) newWidget(client *operand.Client) (widget *unstructured.Unstructured, name string) {
	ns, crd := l.ownNamespace(), new(unstructured.Unstructured)
	l.Check(yaml.Unmarshal([]byte(strings.ReplaceAll(widgetCRD, "GROUP", ns+".test")), &crd.Object))
	l.applies(client, crd, operand.Created)
	l.Cleanup(func() { l.byHand(ns, "delete", "crd", crd.GetName(), "--wait=false") })
	widget = &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": ns + ".test/v1", "kind": "Widget",
		"metadata": map[string]any{"namespace": ns, "name": "w"}, "spec": map[string]any{"size": "1", "old": "x"},
	}}
	var err error
	if !simnet.Eventually(func() bool { _, err = client.Apply(l.Context(), widget); return err == nil }) {
		l.Fatal(err)
	}
	return widget, crd.GetName() + "/w"
}

func TestApplyACustomResource(t *testing.T) {
	l := Join(t)
	var interrupt func()
	a, b := l.ownerClient(l.interruptible(&interrupt), "a"), l.ownerClient(l.Kubeconfig("direct"), "b")
	widget, name := l.newWidget(a)
	unstructured.RemoveNestedField(widget.Object, "spec", "old")
	l.applies(a, widget, operand.Updated)
	l.byHand(widget.GetNamespace(), "patch", name, "--type=merge", "-p", `{"spec":{"size":"2","extra":"x"}}`)
	l.applies(a, widget, operand.Repaired)
	l.shows(widget.GetNamespace(), name, "{.spec}", `{"size":"1"}`)
	time.Sleep(1100 * time.Millisecond) // managedFields has times in seconds, which would hide a write
	l.applies(a, widget, operand.Unchanged)

	// Both find the name free, so all rests on the 409 for resourceVersion "1".
	_, err := a.Delete(t.Context(), widget)
	l.Check(err)
	interrupt = func() { l.applies(b, widget, operand.Created) }
	if _, err := a.Apply(t.Context(), widget); !errors.As(err, new(*operand.ConflictError)) {
		t.Errorf("got %v", err)
	}
	l.applies(b, widget, operand.Unchanged)
}

func TestConditionsFitAStatusSchema(t *testing.T) {
	l := Join(t)
	widget, name := l.newWidget(l.ownerClient(l.Kubeconfig("direct"), "a"))
	ns, wrong := widget.GetNamespace(), strings.Replace(l.Get("SQUID"), l.Get("PROXY_PASSWORD"), "SECRET", 1)
	for i, step := range []struct{ via, want string }{
		{"", "SharesDisabled Available"},
		{l.Get("SQUID"), "Available SharesReady SharesEstablished"},
		{wrong, "Available Degraded SharesDegraded SharesEstablished"},
		{l.Get("SQUID"), "Available SharesReady SharesEstablished"},
	} {
		rt, err := transport.New(l.Router(proxy.Config{HTTPProxy: step.via}), transport.Options{})
		l.Check(err)
		for _, wantChange := range []bool{true, false} {
			var stored struct {
				Status struct {
					Conditions []metav1.Condition `json:"conditions"`
				} `json:"status"`
			}
			l.Check(json.Unmarshal([]byte(l.byHand(ns, "get", name, "-o", "json")), &stored))
			_, failure := fetch(rt, "http://outside.test/?token=SECRET")
			options := operand.ConditionOptions{Grace: -1, Generation: 1}
			changed, _, err := operand.SetConditions(&stored.Status.Conditions, options, operand.Feature{Name: "Shares", Err: failure})
			l.Check(err)
			patch, err := json.Marshal(stored)
			l.Check(err)
			if changed != wantChange || strings.Contains(string(patch), "SECRET") {
				t.Errorf("step %d: changed is %v, with %s", i, changed, patch)
			}
			l.byHand(ns, "patch", name, "--subresource=status", "--type=merge", "-p", string(patch))
		}
		rt.CloseIdleConnections()
		l.shows(ns, name, `{.status.conditions[?(@.status=="True")].type}`, step.want)
	}
}
