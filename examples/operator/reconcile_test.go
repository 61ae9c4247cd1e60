package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	clienttesting "k8s.io/client-go/testing"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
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

const (
	sharesName = "shares"
	driverName = sharesName + "-driver"
)

// A site is the real reconciler on fakes. Its cloud is behind a proxy that demands
// a password and intercepts TLS.
type site struct {
	*reconciler
	t     *testing.T
	proxy *wayouttest.Proxy

	logins atomic.Int32
	outage atomic.Bool
	absent atomic.Bool
}

// ServeHTTP is a Keystone that accepts each password that starts with "good", and lists file shares.
func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.logins.Add(1)
	body, _ := io.ReadAll(r.Body)
	w.Header().Set("Content-Type", "application/json")
	switch {
	case s.outage.Load():
		w.WriteHeader(http.StatusServiceUnavailable)
	case !bytes.Contains(body, []byte(`"good`)):
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprint(w, `{"error": {"code": 401, "title": "Unauthorized", "message": "The request requires authentication."}}`)
	default:
		service := "sharev2"
		if s.absent.Load() {
			service = "compute"
		}
		w.Header().Set("X-Subject-Token", "token")
		w.WriteHeader(http.StatusCreated)
		fmt.Fprintf(w, `{"token": {"project": {"id": "1"}, `+
			`"catalog": [{"type": %q, "endpoints": [{"interface": "public", "url": "https://%s/v2"}]}]}}`, service, r.Host)
	}
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: program, Name: name} }

func newSite(t *testing.T) *site {
	p := wayouttest.NewProxy(wayouttest.Options{RequirePassword: true, Intercept: true})
	t.Cleanup(p.Close)
	s := &site{t: t, proxy: p}
	keystone := p.Serve("keystone.test", s)

	settings := proxy.FromEnviron(p.Environ())
	settings.TrustedCA = p.CA.PEM
	rules, err := settings.Compile()
	must(t, err)
	cluster := p.ServeAPI(http.NotFoundHandler()) // has no proxy settings of its own
	config := &rest.Config{Host: cluster.URL, Dial: p.Dial, TLSClientConfig: rest.TLSClientConfig{CAData: cluster.CA.PEM}}
	egress, err := kube.NewEgress(t.Context(), config, kube.EgressOptions{Rules: rules})
	must(t, err)

	shares := &ShareDriver{ObjectMeta: named(sharesName)}
	shares.UID = "1"
	shares.Spec.ConfigMap, shares.Spec.CredentialsSecret = "cloud", "cloud"

	// One tracker holds the objects of both clients.
	tracker := clienttesting.NewFieldManagedObjectTracker(
		scheme.Scheme, scheme.Codecs.UniversalDecoder(), managedfields.NewDeducedTypeConverter())
	api := fake.NewClientBuilder().WithObjectTracker(tracker).WithStatusSubresource(shares).WithObjects(
		shares,
		&corev1.ConfigMap{ObjectMeta: named("cloud"), Data: map[string]string{
			configKey: "[Global]\nauth-url = " + keystone.URL + "/v3\ntenant-id = 1\n",
		}},
	).Build()
	o := options{namespace: program, driverImage: "driver", provisionerImage: "provisioner", wayoutImage: "wayout"}
	owned, err := operandtest.NewClient(tracker, o.owner(), operand.ClientOptions{})
	must(t, err)
	s.reconciler = &reconciler{
		options: o, client: api, live: api, egress: egress, owned: owned, relay: &operand.RelayOptions{Image: o.wayoutImage},
	}
	s.setPassword("good-1")
	return s
}

func (s *site) get(name string, object client.Object) {
	s.t.Helper()
	must(s.t, s.client.Get(s.t.Context(), client.ObjectKey{Namespace: program, Name: name}, object))
}

func (s *site) delete(object client.Object) { must(s.t, s.client.Delete(s.t.Context(), object)) }

func (s *site) setSecret(name string, data map[string][]byte) {
	secret := &corev1.Secret{ObjectMeta: named(name)}
	_, err := ctrl.CreateOrUpdate(s.t.Context(), s.client, secret, func() error { secret.Data = data; return nil })
	must(s.t, err)
}

func (s *site) setPassword(password string) {
	s.setSecret("cloud", map[string][]byte{"OS_USER_ID": []byte("2"), "OS_PASSWORD": []byte(password)})
}

func (s *site) setProxySecret(data map[string][]byte) {
	s.setSecret("proxy", data)
	var shares ShareDriver
	s.get(sharesName, &shares)
	shares.Spec.ProxySecret = "proxy"
	must(s.t, s.client.Update(s.t.Context(), &shares))
}

func (s *site) check() *cloudCheck { return s.checkOf(&ShareDriver{ObjectMeta: named(sharesName)}) }

// expect reconciles once, checks a condition's reason, and returns its message.
func (s *site) expect(conditionType, reason string) string {
	s.t.Helper()
	_, err := s.Reconcile(s.t.Context(), ctrl.Request{NamespacedName: client.ObjectKey{Namespace: program, Name: sharesName}})
	must(s.t, err)
	var shares ShareDriver
	s.get(sharesName, &shares)
	condition := meta.FindStatusCondition(shares.Status.Conditions, conditionType)
	if condition == nil || condition.Reason != reason {
		s.t.Fatalf("want %s for the reason %s, got %v", conditionType, reason, shares.Status.Conditions)
	}
	return condition.Message
}

// driver returns the pods' template, any change of which restarts them, and the password that they mount.
func (s *site) driver() (template, password string) {
	s.t.Helper()
	var deployment appsv1.Deployment
	s.get(driverName, &deployment)
	for _, volume := range deployment.Spec.Template.Spec.Volumes {
		if volume.Name == "wayout-credentials" {
			var mounted corev1.Secret
			s.get(volume.Secret.SecretName, &mounted)
			password = string(mounted.Data["OS_PASSWORD"])
		}
	}
	return deployment.Spec.Template.String(), password
}

func (s *site) expectNoDriver() {
	s.t.Helper()
	var deployments appsv1.DeploymentList
	if must(s.t, s.client.List(s.t.Context(), &deployments)); len(deployments.Items) > 0 {
		s.t.Error("there is a driver")
	}
}

func (s *site) relaySettings() string {
	var companion corev1.Secret
	s.get(driverName+"-injected", &companion)
	return string(companion.Data["relay.json"])
}

func TestTheCloudIsReachedThroughTheProxy(t *testing.T) {
	s := newSite(t)
	s.expect("SharesReady", "AsExpected")
	must(t, s.proxy.Check("keystone.test"))
}

// This shows that the test above can fail.
func TestAClientBuiltWithoutWayoutIsCaught(t *testing.T) {
	s := newSite(t)
	var shares ShareDriver
	s.get(sharesName, &shares)
	account, err := s.newestAccount(t.Context(), &shares)
	must(t, err)
	if err := logIn(t.Context(), route{client: &http.Client{Transport: &http.Transport{}}}, account); err == nil {
		t.Error("the cloud was reached")
	}
	if s.proxy.Check("keystone.test") == nil {
		t.Error("the proxy did not miss the client")
	}
}

func TestTheDriverGetsTheRelayAndThenRests(t *testing.T) {
	s := newSite(t)
	s.expect("SharesReady", "AsExpected")
	first, _ := s.driver()
	if !strings.Contains(first, "wayout-relay") || !strings.Contains(s.relaySettings(), s.proxy.URL()) {
		t.Errorf("the driver has no relay to the proxy: %s", first)
	}
	if strings.Contains(first, s.proxy.URL()) {
		t.Error("the proxy's password is in the Deployment")
	}

	logins := s.logins.Load()
	s.expect("SharesReady", "AsExpected")
	if second, _ := s.driver(); second != first {
		t.Error("a second pass restarted the pods")
	}
	if s.logins.Load() != logins {
		t.Error("a second pass logged in")
	}
}

func TestAResourcesOwnProxyServesOperatorAndDriver(t *testing.T) {
	s := newSite(t)
	own := wayouttest.NewProxy(wayouttest.Options{RequirePassword: true, Intercept: true})
	t.Cleanup(own.Close)
	s.expect("SharesReady", "AsExpected")

	s.setProxySecret(map[string][]byte{"address": []byte(own.URL() + "\n"), "ca.crt": own.CA.PEM})
	s.expect("SharesReady", "Unreachable") // only the cluster's proxy leads to the cloud
	if !strings.Contains(s.relaySettings(), own.URL()) {
		t.Error("the driver does not take the resource's proxy")
	}

	s.setProxySecret(map[string][]byte{"server": []byte(own.URL())})
	if message := s.expect("SharesReady", "Failed"); !strings.Contains(message, "proxySecret proxy") {
		t.Errorf("the message does not name the Secret: %s", message)
	}
	if !strings.Contains(s.relaySettings(), own.URL()) {
		t.Error("a broken Secret moved the driver")
	}
}

func TestTheDriverKeepsTheLastGoodCredentials(t *testing.T) {
	for name, tt := range map[string]struct {
		spoil  func(*site)
		reason string
	}{
		"rejected":   {func(s *site) { s.setPassword("mistyped") }, "Rejected"},
		"not judged": {func(s *site) { s.outage.Store(true); s.setPassword("mistyped") }, "Unreachable"},
		"incomplete": {func(s *site) { s.setSecret("cloud", nil) }, "Failed"},
		"deleted":    {func(s *site) { s.delete(&corev1.Secret{ObjectMeta: named("cloud")}) }, "Failed"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.expect("SharesReady", "AsExpected")
			before, _ := s.driver()

			tt.spoil(s)
			s.expect("SharesReady", tt.reason)
			s.checks.Clear() // as a restart does
			s.delete(&appsv1.Deployment{ObjectMeta: named(driverName)})
			message := s.expect("SharesReady", tt.reason)
			if !strings.Contains(message, "last good") || strings.Contains(message, "mistyped") {
				t.Errorf("the message is %q", message)
			}
			if after, password := s.driver(); after != before || password != "good-1" {
				t.Errorf("the driver has the password %q; its template changed: %t", password, after != before)
			}

			s.outage.Store(false)
			s.setPassword("good-2")
			s.expect("SharesReady", "AsExpected")
			if after, password := s.driver(); after == before || password != "good-2" {
				t.Errorf("once corrected, the driver has the password %q; its template changed: %t", password, after != before)
			}
		})
	}
}

func TestARejectedPasswordIsTriedEverMoreRarely(t *testing.T) {
	s := newSite(t)
	s.setPassword("mistyped")
	for i, minutes := range []time.Duration{1, 4, 16, 30, 30} {
		s.expect("SharesReady", "Rejected")
		s.setProxySecret(map[string][]byte{"noProxy": fmt.Appendf(nil, "other%d.test", i)}) // a new route is no reason to try
		s.expect("SharesReady", "Rejected")
		if logins, wait := int(s.logins.Load()), s.check().backoff; logins != i+1 || wait != minutes*time.Minute {
			t.Fatalf("round %d: %d logins, and a wait of %v", i+1, logins, wait)
		}
		s.check().expires = time.Time{}
	}
}

func TestTheDriverGoesWithTheService(t *testing.T) {
	s := newSite(t)
	s.expect("SharesReady", "AsExpected")
	s.absent.Store(true)
	s.checks.Clear()
	s.expect("SharesDisabled", "Absent")
	s.setPassword("mistyped") // must not bring it back
	s.expect("SharesReady", "Rejected")
	s.expectNoDriver()
	var secrets corev1.SecretList
	if must(t, s.client.List(t.Context(), &secrets)); len(secrets.Items) != 1 {
		t.Errorf("there are %d Secrets, want the user's alone", len(secrets.Items))
	}
}

func TestAnothersSecretIsNotTakenForTheLastGoodAccount(t *testing.T) {
	s := newSite(t)
	s.setSecret(sharesName+"-account", map[string][]byte{configKey: []byte("[Global]\n")})
	s.setPassword("mistyped")
	s.expect("SharesReady", "Rejected")
	s.setPassword("good-2")
	if message := s.expect("SharesReady", "OwnershipConflict"); !strings.Contains(message, sharesName+"-account") {
		t.Errorf("the message does not name the Secret: %s", message)
	}
	s.expectNoDriver()
}
