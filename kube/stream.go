package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	gorilla "github.com/gorilla/websocket"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/httpstream/spdy"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/transport/websocket"

	"github.com/wayout/wayout/internal/fault"
)

// upgradeTimeout bounds the wait for the API server to accept a stream.
// client-go's port-forward dialers have no context that could.
const upgradeTimeout = time.Minute

// A streamTransport takes the place of client-go's SPDY or WebSocket round tripper.
//
// Those dial for themselves, and would show the cluster's client certificate
// to an https:// proxy. client-go later asks the very same object for the
// upgraded connection, so it cannot be dropped: it is handed an [upgradeConn],
// which sends the request through our transport.
type streamTransport struct {
	*clientTransport
	upgrade upgradeFunc
}

// An upgradeFunc runs a protocol's handshake for a request, over a connection.
type upgradeFunc func(*http.Request, *upgradeConn) (*http.Response, error)

func (f *transportFactory) newStreamTransport(tlsConfig *tls.Config, upgrade upgradeFunc) *streamTransport {
	base := &http.Transport{
		Proxy: f.proxy, DialContext: f.dial, TLSClientConfig: tlsConfig,
		DisableKeepAlives: true, DisableCompression: true, ResponseHeaderTimeout: upgradeTimeout,
	}
	return &streamTransport{f.newClientTransport(base, nil), upgrade}
}

func (s *streamTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	conn := &upgradeConn{Conn: noConn{}, transport: s.clientTransport, original: req}
	resp, err := s.upgrade(req, conn)
	if err != nil {
		conn.Close()
	}
	if conn.err != nil {
		return nil, conn.err // the protocol's library may have lost its type
	}
	return resp, err
}

// wrapSPDY overwrites rt with a round tripper that takes its connection from
// the request's context, since rt's dialer cannot be set from outside.
func (f *transportFactory) wrapSPDY(rt *spdy.SpdyRoundTripper) http.RoundTripper {
	tlsConfig := rt.TLSClientConfig()
	replacement, err := spdy.NewRoundTripperWithConfig(spdy.RoundTripperConfig{
		PingPeriod:       5 * time.Second, // as client-go's own
		UpgradeTransport: &http.Transport{DialContext: dialUpgradeConn},
	})
	if err != nil {
		return errorTransport{err}
	}
	*rt = *replacement
	return f.newStreamTransport(tlsConfig, func(req *http.Request, conn *upgradeConn) (*http.Response, error) {
		req = req.Clone(context.WithValue(req.Context(), upgradeConnKey{}, conn))
		req.URL.Scheme = "http" // our transport adds the TLS
		return rt.RoundTrip(req)
	})
}

// upgradeConnKey is the context key for a request's [upgradeConn].
type upgradeConnKey struct{}

// dialUpgradeConn dials nothing, and returns the connection in ctx.
func dialUpgradeConn(ctx context.Context, _, _ string) (net.Conn, error) {
	if conn, ok := ctx.Value(upgradeConnKey{}).(*upgradeConn); ok {
		return conn, nil
	}
	return nil, fault.Errorf("this SPDY upgrader cannot dial; send the request through the round tripper that came with it")
}

// A webSocketUpgrader is client-go's round tripper, whose dialer cannot be set.
type webSocketUpgrader struct{ *websocket.RoundTripper }

// upgrade does the work of RoundTrip over raw, and leaves the WebSocket in rt
// for client-go to find.
func (rt webSocketUpgrader) upgrade(req *http.Request, raw *upgradeConn) (*http.Response, error) {
	if req.Body != nil {
		defer req.Body.Close()
	}
	dialer := gorilla.Dialer{
		NetDialContext: func(context.Context, string, string) (net.Conn, error) { return raw, nil },
		// One frame holds a full buffer and its channel number.
		ReadBufferSize: rt.DataBufferSize() + 1024, WriteBufferSize: rt.DataBufferSize() + 1024,
	}
	header := req.Header.Clone()
	for name, values := range header {
		if strings.EqualFold(name, "Sec-WebSocket-Protocol") {
			dialer.Subprotocols = append(dialer.Subprotocols, values...)
			delete(header, name)
		}
	}
	target := *req.URL
	target.Scheme = "ws" // our transport adds the TLS
	conn, resp, err := dialer.DialContext(req.Context(), target.String(), header)
	switch {
	case errors.Is(err, gorilla.ErrBadHandshake):
		resp.Body.Close()
		return nil, &upgradeError{refusalError(resp.Status, raw.refusal)}
	case err != nil:
		return nil, err
	case !slices.Contains(dialer.Subprotocols, conn.Subprotocol()):
		err := fmt.Errorf("the server chose the protocol %q, which is not one of %q", conn.Subprotocol(), dialer.Subprotocols)
		return nil, &upgradeError{err}
	}
	rt.Conn = conn
	return resp, nil
}

// refusalError returns the API server's reason for not upgrading.
func refusalError(status string, body []byte) error {
	var reason metav1.Status
	if json.Unmarshal(body, &reason) == nil && reason.Kind == "Status" {
		return &apierrors.StatusError{ErrStatus: reason}
	}
	return fmt.Errorf("%w (%s): %.1000q", gorilla.ErrBadHandshake, status, body)
}

// An upgradeError tells client-go to fall back from WebSocket to SPDY.
type upgradeError struct{ cause error }

func (e *upgradeError) Error() string {
	return "unable to upgrade streaming request: " + e.cause.Error()
}
func (e *upgradeError) Unwrap() error { return e.cause }

// As lets [errors.As] find an httpstream.UpgradeFailureError. From v0.36 there
// are two such types, one in a module that older versions lack, so it goes by
// the name of the target's type.
func (e *upgradeError) As(target any) bool {
	to := reflect.ValueOf(target).Elem()
	if to.Kind() != reflect.Pointer {
		return false
	}
	t := to.Type().Elem()
	if t.Name() != "UpgradeFailureError" || !strings.HasPrefix(t.PkgPath(), "k8s.io/") {
		return false
	}
	to.Set(reflect.New(t))
	to.Elem().FieldByName("Cause").Set(reflect.ValueOf(e.cause))
	return true
}
