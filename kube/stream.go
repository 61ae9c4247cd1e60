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
)

// upgradeTimeout bounds the wait for the API server to accept a stream.
// client-go's port-forward dialers have no context that could.
const upgradeTimeout = time.Minute

// A stream stands in for client-go's SPDY or WebSocket round tripper.
//
// Those dial for themselves, and would show the cluster's client certificate
// to an https:// proxy. client-go later asks the very same object for the
// upgraded connection, so it cannot be dropped: it is handed a connection
// that a [bridge] has made through our transport.
type stream struct {
	*client
	upgrade func(*http.Request, *bridge) (*http.Response, error)
}

// wrapStream returns nil if rt is not for streams.
func (w *wiring) wrapStream(rt http.RoundTripper) http.RoundTripper {
	s := new(stream)
	var secure *tls.Config
	switch stock := rt.(type) {
	case *websocket.RoundTripper:
		secure = stock.TLSConfig
		s.upgrade = func(req *http.Request, b *bridge) (*http.Response, error) { return upgradeWebSocket(stock, req, b) }
	case *spdy.SpdyRoundTripper:
		secure = stock.TLSClientConfig()
		bridged, err := spdy.NewRoundTripperWithConfig(spdy.RoundTripperConfig{
			PingPeriod:       5 * time.Second, // as client-go's own
			UpgradeTransport: &http.Transport{DialContext: dialBridge},
		})
		if err != nil {
			return failing{err}
		}
		*stock = *bridged
		s.upgrade = func(req *http.Request, b *bridge) (*http.Response, error) {
			req = req.Clone(context.WithValue(req.Context(), bridgeKey{}, b))
			req.URL.Scheme = "http" // TLS lies beyond the bridge
			return stock.RoundTrip(req)
		}
	default:
		return nil
	}
	s.client = w.newClient(&http.Transport{
		Proxy: w.proxy, DialContext: w.dial, TLSClientConfig: secure,
		DisableKeepAlives: true, DisableCompression: true, ResponseHeaderTimeout: upgradeTimeout,
	}, nil)
	return s
}

type bridgeKey struct{}

func dialBridge(ctx context.Context, _, _ string) (net.Conn, error) {
	if b, ok := ctx.Value(bridgeKey{}).(*bridge); ok {
		return b, nil
	}
	return nil, errors.New("wayout: this SPDY upgrader cannot dial; send the request through the round tripper that came with it")
}

func (s *stream) RoundTrip(req *http.Request) (*http.Response, error) {
	b := &bridge{via: s.client, original: req}
	resp, err := s.upgrade(req, b)
	if err != nil {
		b.Close()
	}
	if b.err != nil {
		return nil, b.err // as it was, whatever the protocol's library made of it
	}
	return resp, err
}

func upgradeWebSocket(stock *websocket.RoundTripper, req *http.Request, b *bridge) (*http.Response, error) {
	if req.Body != nil {
		defer req.Body.Close()
	}
	dialer := gorilla.Dialer{
		NetDialContext: func(context.Context, string, string) (net.Conn, error) { return b, nil },
		// One frame holds a full buffer and its channel number.
		ReadBufferSize: stock.DataBufferSize() + 1024, WriteBufferSize: stock.DataBufferSize() + 1024,
	}
	header := req.Header.Clone()
	for name, values := range header {
		if strings.EqualFold(name, "Sec-WebSocket-Protocol") {
			dialer.Subprotocols = append(dialer.Subprotocols, values...)
			delete(header, name)
		}
	}
	target := *req.URL
	target.Scheme = "ws" // TLS lies beyond the bridge
	conn, resp, err := dialer.DialContext(req.Context(), target.String(), header)
	switch {
	case errors.Is(err, gorilla.ErrBadHandshake):
		resp.Body.Close()
		return nil, &upgradeFailure{refusal(resp.Status, b.refusal)}
	case err != nil:
		return nil, err
	case !slices.Contains(dialer.Subprotocols, conn.Subprotocol()):
		return nil, &upgradeFailure{fmt.Errorf("the server chose the protocol %q, which is not one of %q", conn.Subprotocol(), dialer.Subprotocols)}
	}
	stock.Conn = conn
	return resp, nil
}

// refusal returns the API server's reason for not upgrading.
func refusal(status string, body []byte) error {
	var reason metav1.Status
	if json.Unmarshal(body, &reason) == nil && reason.Kind == "Status" {
		return &apierrors.StatusError{ErrStatus: reason}
	}
	return fmt.Errorf("%w (%s): %.1000q", gorilla.ErrBadHandshake, status, body)
}

// An upgradeFailure tells client-go to fall back from WebSocket to SPDY.
type upgradeFailure struct{ cause error }

func (e *upgradeFailure) Error() string {
	return "unable to upgrade streaming request: " + e.cause.Error()
}
func (e *upgradeFailure) Unwrap() error { return e.cause }

// As answers to httpstream.UpgradeFailureError. From v0.36 there are two such
// types, one in a module that older versions lack, so neither can be named.
func (e *upgradeFailure) As(target any) bool {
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
