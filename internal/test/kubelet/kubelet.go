// Package kubelet is a stand-in for a kubelet's streams, built from
// apimachinery's own parts. Every command is cat, and every port echoes.
package kubelet

import (
	"io"
	"net/http"
	"sync"

	"k8s.io/apimachinery/pkg/util/httpstream"
	"k8s.io/apimachinery/pkg/util/httpstream/spdy"
	"k8s.io/apimachinery/pkg/util/httpstream/wsstream"
)

const success = `{"status":"Success"}`

// Serve answers exec, attach and port-forward over SPDY, and the first two
// over WebSocket.
func Serve(w http.ResponseWriter, r *http.Request) {
	if wsstream.IsWebSocketRequest(r) {
		serveWebSocket(w, r)
		return
	}
	if _, err := httpstream.Handshake(r, w, []string{"v4.channel.k8s.io", "portforward.k8s.io"}); err != nil {
		return
	}
	var (
		mu      sync.Mutex
		streams = map[string]httpstream.Stream{}
	)
	conn := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(s httpstream.Stream, replied <-chan struct{}) error {
		go func() {
			<-replied
			kind, forwarded := s.Headers().Get("streamType"), s.Headers().Get("port") != ""
			if forwarded {
				if kind == "data" {
					_, _ = io.Copy(s, s)
				}
				s.Close()
				return
			}
			mu.Lock()
			streams[kind] = s
			stdin, stdout, status := streams["stdin"], streams["stdout"], streams["error"]
			mu.Unlock()
			if stdin != nil && stdout != nil && status != nil {
				cat(stdin, stdout, status)
				stdout.Close()
				status.Close()
			}
		}()
		return nil
	})
	if conn != nil {
		<-conn.CloseChan()
		conn.Close()
	}
}

func serveWebSocket(w http.ResponseWriter, r *http.Request) {
	conn := wsstream.NewConn(map[string]wsstream.ChannelProtocolConfig{"v5.channel.k8s.io": {
		Binary:   true,
		Channels: []wsstream.ChannelType{wsstream.ReadChannel, wsstream.WriteChannel, wsstream.IgnoreChannel, wsstream.WriteChannel},
	}})
	if _, channels, err := conn.Open(w, r); err == nil {
		defer conn.Close()
		cat(channels[0], channels[1], channels[3])
	}
}

func cat(stdin io.Reader, stdout, status io.Writer) {
	if _, err := io.Copy(stdout, stdin); err == nil {
		_, _ = io.WriteString(status, success)
	}
}
