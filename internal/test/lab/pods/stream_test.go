package pods

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/httpstream"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/transport/spdy"

	"github.com/wayout/wayout/internal/test/lab"
	"github.com/wayout/wayout/proxy"
)

// startEchoPod starts a pod that logs "started", and then echoes its standard input and port 7777.
func startEchoPod(l lab.Lab) lab.Pod {
	template := lab.Template(lab.Busybox, "sh", "-c", "echo started; nc -ll -p 7777 -e cat & exec cat")
	container := &template.Spec.Containers[0]
	container.Stdin = true
	container.ReadinessProbe = &corev1.Probe{
		PeriodSeconds: 1,
		ProbeHandler:  corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(7777)}},
	}
	return l.Namespace().Start(template)
}

func TestStreams(t *testing.T) {
	t.Parallel()
	pod := startEchoPod(lab.Join(t))
	lab.EachRoute(t, func(l lab.Lab, name string, _ *proxy.Router, config *rest.Config) {
		at := func(path string) *url.URL {
			u, err := url.Parse(config.Host + "/api/v1/namespaces/" + pod.Namespace + "/pods/" + pod.Name + "/" + path)
			l.Check(err)
			return u
		}
		follow := &corev1.PodLogOptions{Follow: true}
		logs, err := l.Clientset(config).CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, follow).Stream(l.Context())
		l.Check(err)
		defer logs.Close()
		if line, err := bufio.NewReader(logs).ReadString('\n'); line != "started\n" {
			l.Errorf("logs: got %q, %v", line, err)
		}

		// Squid strips Upgrade from what it intercepts, unless told otherwise.
		upgrades := name != "SQUID_BUMP"
		for _, path := range []string{"exec?command=cat&stdin=true&stdout=true", "attach?stdin=true&stdout=true"} {
			overSPDY, err := remotecommand.NewSPDYExecutor(config, http.MethodPost, at(path))
			l.Check(err)
			overWebSocket, err := remotecommand.NewWebSocketExecutor(config, http.MethodGet, at(path).String())
			l.Check(err)
			for protocol, executor := range map[string]remotecommand.Executor{"SPDY": overSPDY, "WebSocket": overWebSocket} {
				err := echoOverStream(l.Context(), executor)
				refused := err != nil && strings.Contains(err.Error(), "Upgrade request required")
				if upgrades && err != nil || !upgrades && !refused {
					l.Errorf("%s %s: got %v", protocol, path, err)
				}
			}
		}
		if !upgrades {
			return
		}
		rt, upgrader, err := spdy.RoundTripperFor(config)
		l.Check(err)
		echoOverPort(l, spdy.NewDialer(upgrader, &http.Client{Transport: rt}, http.MethodPost, at("portforward")))
		overWebSocket, err := portforward.NewSPDYOverWebsocketDialer(at("portforward"), config)
		l.Check(err)
		echoOverPort(l, overWebSocket)
	})
}

// echoOverStream sends a word until it comes back, and then ends the stream. Sending once would
// not do, as containerd drops what a container prints before an attach is complete.
func echoOverStream(ctx context.Context, executor remotecommand.Executor) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	stdin, send := io.Pipe()
	defer stdin.Close()
	receive, stdout := io.Pipe()
	word, echoed := rand.Text(), make(chan bool, 1)
	go func() {
		for {
			if _, err := fmt.Fprintln(send, word); err != nil {
				return
			}
			time.Sleep(100 * time.Millisecond)
		}
	}()
	go func() {
		found := false
		for lines := bufio.NewScanner(receive); lines.Scan(); {
			if lines.Text() == word {
				found = true
				send.Close()
			}
		}
		echoed <- found
	}()
	err := executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: stdin, Stdout: stdout})
	stdout.Close()
	if !<-echoed && err == nil {
		return fmt.Errorf("the stream ended before %s came back", word)
	}
	return err
}

func echoOverPort(l lab.Lab, dialer httpstream.Dialer) {
	l.Helper()
	stop, ready, failed := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	defer close(stop)
	forwarder, err := portforward.NewOnAddresses(dialer, []string{"127.0.0.1"}, []string{":7777"}, stop, ready, io.Discard, io.Discard)
	l.Check(err)
	go func() { failed <- forwarder.ForwardPorts() }()
	select {
	case err := <-failed:
		l.Fatal(err)
	case <-ready:
	}
	ports, err := forwarder.GetPorts()
	l.Check(err)
	conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", ports[0].Local))
	l.Check(err)
	defer conn.Close()
	fmt.Fprint(conn, "hello")
	if got, err := io.ReadAll(io.LimitReader(conn, 5)); string(got) != "hello" {
		l.Errorf("%T: got %q, %v", dialer, got, err)
	}
}
