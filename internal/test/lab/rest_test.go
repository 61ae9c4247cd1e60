package lab

import (
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

func fetch(rt http.RoundTripper, url string) (string, error) {
	resp, err := (&http.Client{Transport: rt}).Get(url)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

// throughProxy is in the outside host's answer to a request that a proxy made.
const throughProxy = `"peer": "203.0.113.1"`

func TestClusterDirectAndCloudThroughSquid(t *testing.T) {
	l := Join(t)
	squid, audit := l.Tail("access.log"), l.Tail("audit.log")
	router := l.Router(proxy.FromEnviron([]string{"HTTPS_PROXY=" + l.Get("SQUID"), "NO_PROXY=10.0.0.0/8"}))
	options := kube.Options{Program: "op", Version: "v1", Component: "storage"}
	namespaces := l.Clientset(l.configure(l.Kubeconfig("direct"), router, options)).CoreV1().Namespaces()
	cloud, err := transport.New(router, transport.Options{CAFiles: []string{l.Path("lab-ca.crt")}})
	l.Check(err)

	list, err := namespaces.List(t.Context(), metav1.ListOptions{})
	l.Check(err)
	body, err := fetch(cloud, "https://outside.test/")
	if len(list.Items) == 0 || !strings.Contains(body, throughProxy) {
		t.Fatalf("%d namespaces; the outside host gave %q, %v", len(list.Items), body, err)
	}
	cloud.CloseIdleConnections() // Squid logs a tunnel as it closes
	tunnelled := func() bool { return strings.Contains(squid(), "200 CONNECT outside.test:443 lab") }
	if !simnet.Eventually(tunnelled) || strings.Contains(squid(), "10.0.0.1") {
		t.Errorf("Squid's log has:\n%s", squid())
	}
	if !simnet.Eventually(func() bool { return strings.Contains(audit(), "component/storage") }) {
		t.Errorf("the audit log has:\n%s", audit())
	}

	router.Store(l.Router(proxy.FromEnviron([]string{"HTTPS_PROXY=" + l.Get("SQUID")})).Load())
	_, err = namespaces.List(t.Context(), metav1.ListOptions{})
	var e *transport.Error
	if !errors.As(err, &e) || e.Status != 403 || !strings.Contains(err.Error(), `add "10.0.0.1" to NO_PROXY`) ||
		strings.Contains(err.Error(), l.Get("PROXY_PASSWORD")) {
		t.Errorf("with the CIDR taken out: %v", err)
	}

	inPod := []string{"HTTPS_PROXY=" + l.Get("SQUID"), "KUBERNETES_SERVICE_HOST=10.0.0.1", "KUBERNETES_SERVICE_PORT=6443"}
	router.Store(l.Router(proxy.FromEnviron(inPod)).Load())
	_, err = namespaces.List(t.Context(), metav1.ListOptions{})
	l.Check(err)
}

func TestQuickstartOnARealCluster(t *testing.T) {
	l := Join(t)
	cmd := exec.Command("go", "run", "./examples/quickstart", "--kubeconfig", l.Path("kubeconfig-remote"))
	cmd.Dir, cmd.Env = Root(), append(os.Environ(), "https_proxy="+l.Get("SQUID"))
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "\nkube-system\n") {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestListAndWatch(t *testing.T) {
	EachRoute(t, func(l Lab, _ string, _ *proxy.Router, config *rest.Config) {
		client := l.Clientset(config)
		list, err := client.CoreV1().ConfigMaps("default").List(l.Context(), metav1.ListOptions{})
		l.Check(err)
		watch, err := client.CoreV1().ConfigMaps("default").Watch(l.Context(), metav1.ListOptions{ResourceVersion: list.ResourceVersion})
		l.Check(err)
		defer watch.Stop()
		factory := informers.NewSharedInformerFactory(client, 0)
		maps := factory.Core().V1().ConfigMaps()
		synced := maps.Informer().HasSynced
		factory.Start(l.Context().Done())
		cache.WaitForCacheSync(l.Context().Done(), synced)

		configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "seen-"}}
		made, err := l.Admin().CoreV1().ConfigMaps("default").Create(l.Context(), configMap, metav1.CreateOptions{})
		l.Check(err)
		if got, ok := (<-watch.ResultChan()).Object.(*corev1.ConfigMap); !ok || got.Name != made.Name {
			l.Errorf("the watch gave %v", got)
		}
		if !simnet.Eventually(func() bool { _, err := maps.Lister().ConfigMaps("default").Get(made.Name); return err == nil }) {
			l.Error("the informer did not see the new object")
		}
	})
}

func TestOutsideHost(t *testing.T) {
	EachRoute(t, func(l Lab, name string, router *proxy.Router, _ *rest.Config) {
		rt, err := transport.New(router, transport.Options{})
		l.Check(err)
		defer rt.CloseIdleConnections()
		for _, url := range []string{"http://outside.test/", "https://outside.test/"} {
			body, err := fetch(rt, url)
			if name == "direct" {
				if err == nil || !strings.Contains(err.Error(), "no proxy is set") {
					l.Errorf("%s: got %v", url, err)
				}
			} else if !strings.Contains(body, throughProxy) || strings.Contains(body, "Proxy-Authorization") {
				l.Errorf("%s: got %q, %v", url, body, err)
			}
		}
	})
}

func TestRealProxiesFailWithAReason(t *testing.T) {
	l := Join(t)
	wrong := strings.Replace(l.Get("SQUID"), l.Get("PROXY_PASSWORD"), "wrong", 1)
	for _, tt := range []struct{ via, url, want string }{
		{wrong, "https://outside.test", "proxy-auth: the proxy answered 407"},
		{wrong, "http://outside.test", "proxy-auth: the proxy answered 407"},
		{l.Get("SQUID"), "https://outside.test:1", "connect: the proxy answered 503"},
		{l.Get("SQUID_TLS"), "https://outside.test", `proxy-tls: tls: failed to verify certificate`},
		{l.Get("SQUID_BUMP"), "https://outside.test", `"CN=wayout bump-ca", so the proxy may be intercepting`},
		{l.Get("TINYPROXY"), l.Get("API_NAME"), `403 Forbidden; if the target should be reached directly, add "api.cluster.test"`},
		{l.Get("SOCKS"), l.Get("API_IP"), `connect: unknown error network unreachable`},
		{"proxy.test:1", "https://outside.test", "dial: "},
		{"missing.test:1", "https://outside.test", "resolve: "},
	} {
		rt, err := transport.New(l.Router(proxy.Config{HTTPProxy: tt.via, HTTPSProxy: tt.via}), transport.Options{})
		l.Check(err)
		if _, err := fetch(rt, tt.url); err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("got %v, want %q", err, tt.want)
		}
	}
}
