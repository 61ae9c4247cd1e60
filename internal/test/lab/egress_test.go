package lab

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	"github.com/wayout/wayout/credentials"
	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/proxy"
)

// startEgress returns a running Egress, once its Kubernetes client has worked.
func (l Lab) startEgress(config *rest.Config, environ ...string) *kube.Egress {
	l.Helper()
	egress, err := kube.NewEgress(l.Context(), config, kube.EgressOptions{Rules: l.Router(proxy.FromEnviron(environ)).Load()})
	l.Check(err)
	done := make(chan error)
	go func() { done <- egress.Start(l.Context()) }()
	l.Cleanup(func() { l.Check(<-done) })
	_, err = l.Clientset(egress.Config()).ServerVersion()
	l.Check(err)
	return egress
}

func TestEgressWorksWithNoSettingsAndNoRoles(t *testing.T) {
	l := Join(t)
	name, config := l.account()
	log := l.Tail("audit.log")
	l.Check(l.startEgress(config).Err())
	l.eventually("a second look for the CRD", func() bool { return strings.Count(log(), "/apis/config.openshift.io/v1") > 3 })
	for line := range strings.Lines(log()) {
		if strings.Contains(line, name) && strings.Contains(line, `"code":403`) {
			t.Errorf("a request was forbidden: %s", line)
		}
	}

	laptop := l.startEgress(l.Kubeconfig("remote"), "HTTPS_PROXY="+l.Get("TINYPROXY"))
	l.Check(laptop.Err())
}

func TestEgressFollowsOpenShiftOnceItMay(t *testing.T) {
	l := Join(t)
	name, config := l.account()
	l.InstallOpenShiftProxy()
	l.SetOpenShiftProxy(l.Get("SQUID"), "")
	l.Kubectl("", "-n", "openshift-config-managed", "create", "configmap", "trusted-ca-bundle",
		"--from-file=ca-bundle.crt="+l.Path("lab-ca.crt"))
	defer l.Kubectl("", "-n", "openshift-config-managed", "delete", "configmap", "trusted-ca-bundle")

	silent := kube.EgressOptions{Rules: l.Router(proxy.FromEnviron(nil)).Load()}
	if _, err := kube.NewEgress(t.Context(), config, silent); !strings.Contains(fmt.Sprint(err), "needs a ClusterRole") {
		t.Errorf("with no role and no variables: %v", err)
	}
	egress := l.startEgress(config, "OPERATOR_CONDITION_NAME=operator.v1")
	if _, err := fetch(egress.HTTPClient().Transport, "https://outside.test/"); !strings.Contains(fmt.Sprint(err), "needs a ClusterRole") {
		t.Errorf("without the role: %v", err)
	}
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]())
	defer queue.ShutDown()
	l.Check(kube.Requeue(egress, func(context.Context) ([]string, error) { return []string{"operand"}, nil }).Start(t.Context(), queue))

	l.ApplyFile("deploy/rbac/openshift.yaml", "my-namespace", name, "my-operator", name)
	l.eventually("the requeue", func() bool { return queue.Len() == 1 && egress.Err() == nil })
	for _, rt := range []http.RoundTripper{egress.HTTPClient().Transport, egress.Transport().HTTPTransport()} {
		l.eventually("traffic through the proxy", func() bool {
			body, _ := fetch(rt, "https://outside.test/")
			return strings.Contains(body, throughProxy)
		})
	}
}

func TestAWatchCarriesARotatedSecretToTheFile(t *testing.T) {
	l := Join(t)
	ns, config := l.account("named.yaml")
	l.Kubectl("", "-n", ns, "create", "secret", "generic", "my-proxy-auth",
		"--from-literal=azure_client_id=id", "--from-literal=azure_client_secret=first")
	source, err := kube.SecretSource(config, types.NamespacedName{Namespace: ns, Name: "my-proxy-auth"})
	l.Check(err)
	path := filepath.Join(t.TempDir(), "azure.json")
	l.Check(os.WriteFile(path, []byte("{}"), 0o600))
	file := credentials.File{
		Cloud:   credentials.Azure(credentials.AzureOptions{}),
		Sources: []credentials.Source{source},
		Config:  path,
		Output:  path,
	}
	done := make(chan error)
	go func() { done <- file.Watch(t.Context(), credentials.WatchOptions{Interval: time.Hour}) }()
	t.Cleanup(func() { l.Check(<-done) })

	for _, secret := range []string{"second", "third"} {
		l.Kubectl("", "-n", ns, "patch", "secret/my-proxy-auth", "-p", `{"stringData": {"azure_client_secret": "`+secret+`"}}`)
		l.eventually("the secret "+secret, func() bool {
			merged, _ := os.ReadFile(path)
			return strings.Contains(string(merged), secret)
		})
	}
}
