package recipes

import (
	"crypto/tls"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/wayout/wayout/transport"
)

// GRPC returns a client for host:port. gRPC does its own TLS to the target, so
// its roots come from secure and not from t.
func GRPC(t *transport.Transport, target string, secure *tls.Config) (*grpc.ClientConn, error) {
	// Without passthrough, gRPC resolves the name itself and the rules see only an address.
	return grpc.NewClient("passthrough:///"+target,
		grpc.WithContextDialer(t.DialTCP), grpc.WithTransportCredentials(credentials.NewTLS(secure)))
}
