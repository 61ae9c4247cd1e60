package lab

import (
	"net"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	grpcpeer "google.golang.org/grpc/peer"

	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

func TestGRPC(t *testing.T) {
	l := Join(t)
	listener, err := net.Listen("tcp", "192.0.2.2:0") // our end of the link to the proxies
	l.Check(err)
	server := grpc.NewServer()
	healthpb.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	for _, name := range []string{"SQUID", "SQUID_TLS", "TINYPROXY", "SOCKS"} {
		options := transport.Options{CAFiles: []string{l.Path("lab-ca.crt")}}
		rt, err := transport.New(l.Router(proxy.Config{HTTPSProxy: l.Get(name)}), options)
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
	options := kube.Options{Transport: transport.Options{Resolver: net.DefaultResolver}}
	_, err := l.Clientset(l.configure(config, router, options)).ServerVersion()
	l.Check(err)
}
