package main

import (
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/wayout/wayout/wayouttest"
)

// A relay is one address on loopback for a proxy that a test replaces while the driver runs.
type relay struct {
	url    string
	target atomic.Pointer[wayouttest.Proxy] // takes each new connection
}

func newRelay(t *testing.T, target *wayouttest.Proxy) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	r := &relay{url: "http://" + listener.Addr().String()}
	r.target.Store(target)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.forward(client)
		}
	}()
	return r
}

// forward copies both ways until either side hangs up. The driver reports any failure.
func (r *relay) forward(client net.Conn) {
	defer client.Close()
	upstream, err := net.Dial("tcp", strings.TrimPrefix(r.target.Load().String(), "http://"))
	if err != nil {
		return
	}
	go func() {
		defer upstream.Close()
		_, _ = io.Copy(upstream, client)
	}()
	_, _ = io.Copy(client, upstream)
}
