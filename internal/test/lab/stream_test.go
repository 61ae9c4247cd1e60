package lab

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	grpcpeer "google.golang.org/grpc/peer"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/httpstream"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/transport/spdy"

	"github.com/wayout/wayout/internal/test/kubelet"
	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

// startPod registers a pod on a node whose kubelet is the stand-in.
func (l Lab) startPod() string {
	node := httptest.NewUnstartedServer(http.HandlerFunc(kubelet.Serve))
	node.Listener.Close()
	var err error
	node.Listener, err = net.Listen("tcp", "10.0.0.2:0") // our end of the link to the cluster
	l.Check(err)
	node.StartTLS()
	l.Cleanup(node.Close)

	core, ctx := l.Admin().CoreV1(), l.Context()
	made, err := core.Nodes().Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{GenerateName: "node-"}, Status: corev1.NodeStatus{
		Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "10.0.0.2"}},
		DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(node.Listener.Addr().(*net.TCPAddr).Port)}},
	}}, metav1.CreateOptions{})
	l.Check(err)
	meta := metav1.ObjectMeta{Name: made.Name}
	_, err = core.ServiceAccounts("default").Create(ctx, &corev1.ServiceAccount{ObjectMeta: meta}, metav1.CreateOptions{})
	l.Check(err)
	_, err = core.Pods("default").Create(ctx, &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{
		NodeName: made.Name, ServiceAccountName: made.Name, Containers: []corev1.Container{{Name: "main", Image: "none", Stdin: true}},
	}}, metav1.CreateOptions{})
	l.Check(err)
	return made.Name
}

func TestStreams(t *testing.T) {
	pod := Join(t).startPod()
	eachRoute(t, func(l Lab, name string, _ *proxy.Router, config *rest.Config) {
		at := func(path string) *url.URL {
			u, err := url.Parse(config.Host + "/api/v1/namespaces/default/pods/" + pod + "/" + path)
			l.Check(err)
			return u
		}
		for _, path := range []string{"exec?command=cat&stdin=true&stdout=true", "attach?stdin=true&stdout=true"} {
			overSPDY, err := remotecommand.NewSPDYExecutor(config, http.MethodPost, at(path))
			l.Check(err)
			overWebSocket, err := remotecommand.NewWebSocketExecutor(config, http.MethodGet, at(path).String())
			l.Check(err)
			for protocol, executor := range map[string]remotecommand.Executor{"SPDY": overSPDY, "WebSocket": overWebSocket} {
				var out strings.Builder
				err := executor.StreamWithContext(l.Context(), remotecommand.StreamOptions{Stdin: strings.NewReader("hello"), Stdout: &out})
				if name == "SQUID_BUMP" { // Squid strips Upgrade from what it intercepts, unless told otherwise
					if err == nil || !strings.Contains(err.Error(), "Upgrade request required") {
						l.Errorf("%s %s: got %v", protocol, path, err)
					}
				} else if out.String() != "hello" || err != nil {
					l.Errorf("%s %s: got %q, %v", protocol, path, &out, err)
				}
			}
		}
		if name == "SQUID_BUMP" {
			return
		}
		rt, upgrader, err := spdy.RoundTripperFor(config)
		l.Check(err)
		l.echoThrough(spdy.NewDialer(upgrader, &http.Client{Transport: rt}, http.MethodPost, at("portforward")))
		overWebSocket, err := portforward.NewSPDYOverWebsocketDialer(at("portforward"), config)
		l.Check(err)
		l.echoThrough(overWebSocket)
	})
}

func (l Lab) echoThrough(dialer httpstream.Dialer) {
	l.Helper()
	stop, ready, failed := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	defer close(stop)
	forwarder, err := portforward.NewOnAddresses(dialer, []string{"127.0.0.1"}, []string{":7"}, stop, ready, io.Discard, io.Discard)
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

func TestGRPC(t *testing.T) {
	l := Join(t)
	listener, err := net.Listen("tcp", "192.0.2.2:0") // our end of the link to the proxies
	l.Check(err)
	server := grpc.NewServer()
	healthpb.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	for _, name := range []string{"SQUID", "SQUID_TLS", "TINYPROXY", "SOCKS"} {
		rt, err := transport.New(l.Router(proxy.Config{HTTPSProxy: l.Get(name)}), transport.Options{CAFiles: []string{l.Path("lab-ca.crt")}})
		l.Check(err)
		conn, err := grpc.NewClient("passthrough:///"+listener.Addr().String(),
			grpc.WithContextDialer(rt.DialTCP), grpc.WithTransportCredentials(insecure.NewCredentials()))
		l.Check(err)
		var peer grpcpeer.Peer
		_, err = healthpb.NewHealthClient(conn).Check(t.Context(), new(healthpb.HealthCheckRequest), grpc.Peer(&peer))
		if err != nil || !strings.HasPrefix(peer.Addr.String(), l.Get("PROXY_IP")+":") {
			t.Errorf("%s: by way of %v: %v", name, peer.Addr, err)
		}
		conn.Close()
	}
}

func TestResolverCoversTheClusterByName(t *testing.T) {
	l := Join(t)
	config := l.Kubeconfig("direct")
	config.Host = l.Get("API_NAME")
	router := l.Router(proxy.Config{HTTPSProxy: l.Get("SQUID"), NoProxy: "10.0.0.0/8"})
	if _, err := l.Clientset(l.configure(config, router, kube.Options{})).ServerVersion(); err == nil {
		t.Error("the name was resolved without being asked")
	}
	_, err := l.Clientset(l.configure(config, router, kube.Options{Transport: transport.Options{Resolver: net.DefaultResolver}})).ServerVersion()
	l.Check(err)
}
