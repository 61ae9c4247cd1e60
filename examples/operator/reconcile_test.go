package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	clienttesting "k8s.io/client-go/testing"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/kube/operand/operandtest"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/wayouttest"
)

func init() { addShareDriver(scheme.Scheme) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fakeKeystone accepts every login, and lists file shares.
func fakeKeystone(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Subject-Token", "token")
	w.WriteHeader(http.StatusCreated)
	fmt.Fprintf(w, `{"token": {"project": {"id": "1"}, `+
		`"catalog": [{"type": "sharev2", "endpoints": [{"interface": "public", "url": "https://%s/shares"}]}]}}`, r.Host)
}

// behindAProxy returns the real reconciler on fakes, whose cloud is behind a proxy
// that demands a password and intercepts TLS.
func behindAProxy(t *testing.T) (*reconciler, *wayouttest.Proxy) {
	p := wayouttest.NewProxy(wayouttest.Options{RequirePassword: true, Intercept: true})
	t.Cleanup(p.Close)
	keystone := p.Serve("keystone.test", http.HandlerFunc(fakeKeystone))

	settings := proxy.FromEnviron(p.Environ())
	settings.TrustedCA = p.CA.PEM
	rules, err := settings.Compile()
	must(t, err)
	cluster := p.ServeAPI(http.NotFoundHandler()) // has no proxy settings of its own
	config := &rest.Config{Host: cluster.URL, Dial: p.Dial, TLSClientConfig: rest.TLSClientConfig{CAData: cluster.CA.PEM}}
	egress, err := kube.NewEgress(t.Context(), config, kube.EgressOptions{Rules: rules})
	must(t, err)

	o := options{namespace: "shares", driverImage: "driver", provisionerImage: "provisioner", wayoutImage: "wayout"}
	named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: o.namespace, Name: name} }
	shares := &ShareDriver{ObjectMeta: named(shareDriverName)}
	shares.Spec.ConfigMap, shares.Spec.CredentialsSecret = "cloud", "cloud"

	// One tracker holds the objects of both clients.
	tracker := clienttesting.NewFieldManagedObjectTracker(
		scheme.Scheme, scheme.Codecs.UniversalDecoder(), managedfields.NewDeducedTypeConverter())
	api := fake.NewClientBuilder().WithObjectTracker(tracker).WithStatusSubresource(shares).WithObjects(
		shares,
		&corev1.ConfigMap{ObjectMeta: named("cloud"), Data: map[string]string{
			"cloud.conf": "[Global]\nauth-url = " + keystone.URL + "/v3\ntenant-id = 1\n",
		}},
		&corev1.Secret{ObjectMeta: named("cloud"), Data: map[string][]byte{"OS_USER_ID": []byte("2"), "OS_PASSWORD": []byte("secret")}},
	).Build()
	owned, err := operandtest.NewClient(tracker, o.owner(), operand.ClientOptions{})
	must(t, err)
	return newReconciler(o, egress, api, api.Status(), owned), p
}

// reconcileOnce returns the conditions that one pass leaves.
func reconcileOnce(t *testing.T, r *reconciler) []metav1.Condition {
	t.Helper()
	_, err := r.Reconcile(t.Context(), ctrl.Request{NamespacedName: r.key(shareDriverName)})
	must(t, err)
	var shares ShareDriver
	must(t, r.api.Get(t.Context(), r.key(shareDriverName), &shares))
	return shares.Status.Conditions
}

func TestTheCloudIsReachedThroughTheProxy(t *testing.T) {
	r, p := behindAProxy(t)
	conditions := reconcileOnce(t, r)
	if err := p.Check("keystone.test"); err != nil {
		t.Error(err)
	}
	if !meta.IsStatusConditionTrue(conditions, "SharesReady") {
		t.Errorf("shares are not ready: %v", conditions)
	}
}

// This shows that the test above can fail.
func TestAClientBuiltWithoutWayoutIsCaught(t *testing.T) {
	r, p := behindAProxy(t)
	r.cloud.client = &http.Client{Transport: &http.Transport{}}
	conditions := reconcileOnce(t, r)
	if p.Check("keystone.test") == nil {
		t.Error("the proxy did not miss the client")
	}
	if meta.IsStatusConditionTrue(conditions, "SharesReady") {
		t.Errorf("shares are ready: %v", conditions)
	}
}

func TestTheDriverGetsTheProxyAndThenRests(t *testing.T) {
	r, p := behindAProxy(t)
	reconcileOnce(t, r)
	var first, second appsv1.Deployment
	must(t, r.api.Get(t.Context(), r.key(driverName), &first))
	var companion corev1.Secret
	must(t, r.api.Get(t.Context(), r.key(driverName+"-injected"), &companion))

	env := first.Spec.Template.Spec.Containers[0].Env
	i := slices.IndexFunc(env, func(v corev1.EnvVar) bool { return v.Name == "HTTPS_PROXY" })
	if i < 0 || env[i].ValueFrom == nil || string(companion.Data[env[i].ValueFrom.SecretKeyRef.Key]) != p.URL() {
		t.Errorf("HTTPS_PROXY does not come from the companion Secret: %v", env)
	}
	if strings.Contains(first.String(), p.URL()) {
		t.Error("the proxy's password is in the Deployment")
	}

	reconcileOnce(t, r)
	must(t, r.api.Get(t.Context(), r.key(driverName), &second))
	if first.Spec.String() != second.Spec.String() {
		t.Error("a second pass changed the Deployment, which restarts its pods")
	}
}
