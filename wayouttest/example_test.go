package wayouttest_test

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
	"github.com/wayout/wayout/wayouttest"
)

// logIn stands for the program under test.
func logIn(settings proxy.Config, url string) error {
	rules, err := settings.Compile()
	if err != nil {
		return err
	}
	routed, err := transport.New(proxy.NewRouter(rules), transport.Options{})
	if err != nil {
		return err
	}
	resp, err := (&http.Client{Transport: routed}).Get(url)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

var fakeKeystone = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") })

func TestLogInUsesTheProxy(t *testing.T) {
	p := wayouttest.NewProxy(wayouttest.Options{RequirePassword: true, Intercept: true})
	defer p.Close()
	keystone := p.Serve("keystone.test", fakeKeystone)

	settings := proxy.Config{HTTPSProxy: p.URL(), TrustedCA: p.CA.PEM}
	if err := logIn(settings, keystone.URL); err != nil {
		t.Error(err)
	}
	if err := p.Check("keystone.test"); err != nil {
		t.Error(err)
	}
}

func TestOperatorTakesTheProxyFromItsEnvironment(t *testing.T) {
	p := wayouttest.NewProxy(wayouttest.Options{RequirePassword: true})
	defer p.Close()
	keystone := p.Serve("keystone.test", fakeKeystone)

	for _, pair := range p.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	api := p.ServeAPI(http.NotFoundHandler()) // a cluster with no proxy settings of its own
	config := &rest.Config{Host: api.URL, Dial: p.Dial}
	config.CAData = api.CA.PEM

	var options kube.EgressOptions
	options.Client.Transport.CA = p.CA.PEM
	egress, err := kube.NewEgress(t.Context(), config, options)
	if err != nil {
		t.Fatal(err)
	}
	wantText(t, get(egress.HTTPClient().Transport, keystone.URL), "200 OK")
	wantText(t, p.Check("keystone.test"), "<nil>")
}

func ExampleNewProxy() {
	p := wayouttest.NewProxy(wayouttest.Options{RequirePassword: true, Intercept: true})
	defer p.Close()
	keystone := p.Serve("keystone.test", fakeKeystone)

	settings := proxy.FromEnviron(p.Environ())
	settings.TrustedCA = p.CA.PEM
	if err := logIn(settings, keystone.URL); err != nil {
		log.Fatal(err)
	}
	fmt.Println(p.Hosts())
	// Output: [keystone.test]
}

// A client that was built without wayout is caught, even beside one that works.
func ExampleProxy_Check() {
	p := wayouttest.NewProxy(wayouttest.Options{})
	defer p.Close()
	keystone := p.Serve("keystone.test", fakeKeystone)
	if err := logIn(proxy.Config{HTTPSProxy: p.URL(), TrustedCA: p.CA.PEM}, keystone.URL); err != nil {
		log.Fatal(err)
	}

	forgotten := &http.Client{Transport: &http.Transport{}}
	if resp, err := forgotten.Get(keystone.URL); err == nil {
		resp.Body.Close()
	}
	fmt.Println(p.Check("keystone.test"))
	// Output: wayouttest: a client went around the proxy, and dialled keystone.test; build it with the proxy's settings
}

// A program that is partly ported passes if its other clients follow the environment's
// variables. Its TestMain starts with NewProxy(Options{SetEnvironment: true}).Close().
func ExampleOptions_setEnvironment() {
	p := wayouttest.NewProxy(wayouttest.Options{RequirePassword: true, SetEnvironment: true})
	defer p.Close()
	keystone := p.Serve("keystone.test", fakeKeystone)
	updates := p.Serve("updates.test", fakeKeystone)

	if err := logIn(proxy.FromEnviron(os.Environ()), keystone.URL); err != nil {
		log.Fatal(err)
	}
	resp, err := http.Get(updates.URL) // not yet ported
	if err != nil {
		log.Fatal(err)
	}
	resp.Body.Close()
	fmt.Println(p.Check("keystone.test", "updates.test"))
	// Output: <nil>
}

// An operator learns the proxy from its cluster, which it reaches directly.
func ExampleProxy_ServeAPI() {
	ctx := context.Background()
	p := wayouttest.NewProxy(wayouttest.Options{RequirePassword: true, Intercept: true})
	defer p.Close()
	keystone := p.Serve("keystone.test", fakeKeystone)

	fakeAPI := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]any{
			"apiVersion": "v1", "kind": "ConfigMap",
			"data": map[string]string{"httpsProxy": p.URL(), "ca-bundle.crt": string(p.CA.PEM)},
		})
	})

	api := p.ServeAPI(fakeAPI)
	config := &rest.Config{Host: api.URL, Dial: p.Dial}
	config.CAData = api.CA.PEM
	rules, err := proxy.Config{}.Compile() // in place of the machine's variables
	if err != nil {
		log.Fatal(err)
	}
	egress, err := kube.NewEgress(ctx, config, kube.EgressOptions{
		Rules: rules,
		Watch: kube.WatcherOptions{ConfigMap: types.NamespacedName{Namespace: "operator", Name: "proxy"}},
	})
	if err != nil {
		log.Fatal(err)
	}

	resp, err := egress.HTTPClient().Get(keystone.URL)
	if err != nil {
		log.Fatal(err)
	}
	resp.Body.Close()
	fmt.Println(resp.Status, p.Check("keystone.test"))
	// Output: 200 OK <nil>
}

func ExampleNewCA() {
	ca := wayouttest.NewCA("Corporate CA")
	certificate := ca.Issue("registry.test")

	_, err := certificate.Leaf.Verify(x509.VerifyOptions{DNSName: "registry.test", Roots: ca.Pool})
	fmt.Println(certificate.Leaf.Issuer, err)
	// Output: CN=Corporate CA <nil>
}
