package domain_test

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/remotecommand"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/internal/test/lab"
	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

// listWatchAndExec has client-go list, watch and exec through one of the domain's
// proxies, at an address that has no direct route. Squid must log a user whose
// name ends in user. It starts the node.
func listWatchAndExec(l lab.Lab, proxyURL string, options transport.Options, user string) {
	l.Helper()
	pod := l.Namespace().Start(lab.Template(lab.Busybox))
	log := l.Tail("domain-access.log")
	ctx, cancel := context.WithTimeout(l.Context(), time.Minute)
	defer cancel()
	config, err := kube.Configure(l.Kubeconfig("remote"), l.Router(proxy.Config{HTTPSProxy: proxyURL}), kube.Options{Transport: options})
	l.Check(err)
	core := l.Clientset(config).CoreV1()

	pods, err := core.Pods(pod.Namespace).List(ctx, metav1.ListOptions{})
	l.Check(err)
	if len(pods.Items) != 1 || pods.Items[0].Name != pod.Name {
		l.Errorf("the list has %d pods, want %s alone", len(pods.Items), pod.Name)
	}

	watch, err := core.ConfigMaps(pod.Namespace).Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=seen", ResourceVersion: "0"})
	l.Check(err)
	defer watch.Stop()
	_, err = l.Admin().CoreV1().ConfigMaps(pod.Namespace).Create(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "seen"},
	}, metav1.CreateOptions{})
	l.Check(err)
	event := <-watch.ResultChan()
	if got, ok := event.Object.(*corev1.ConfigMap); !ok || got.Name != "seen" {
		l.Errorf("the watch gave %v", event)
	}

	podURL := config.Host + "/api/v1/namespaces/" + pod.Namespace + "/pods/" + pod.Name
	cat, err := url.Parse(podURL + "/exec?command=cat&stdin=true&stdout=true")
	l.Check(err)
	overSPDY, err := remotecommand.NewSPDYExecutor(config, http.MethodPost, cat)
	l.Check(err)
	overWebSocket, err := remotecommand.NewWebSocketExecutor(config, http.MethodGet, cat.String())
	l.Check(err)
	for protocol, executor := range map[string]remotecommand.Executor{"SPDY": overSPDY, "WebSocket": overWebSocket} {
		var out strings.Builder
		err := executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: strings.NewReader("hello"), Stdout: &out})
		if err != nil {
			l.Errorf("exec over %s: %v", protocol, err)
		} else if out.String() != "hello" {
			l.Errorf("exec over %s gave %q", protocol, out.String())
		}
	}

	// Squid logs a tunnel as it closes, and those of exec have.
	expectLogged(l, log, "/200 CONNECT api.remote.test:6443", user)
}

// expectLogged waits for a line of Squid's log that has the text and ends in user.
func expectLogged(l lab.Lab, log func() string, text, user string) {
	l.Helper()
	matches := func(line string) bool { return strings.Contains(line, text) && strings.HasSuffix(line, user) }
	if !simnet.Eventually(func() bool { return slices.ContainsFunc(strings.Split(log(), "\n"), matches) }) {
		l.Errorf("Squid did not log %q for %s:\n%s", text, user, log())
	}
}
