package relay

import (
	"bufio"
	"net"
	"net/http"
	"os"
	"runtime"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/wayout/wayout/proxy"
)

// ownUserFixture asks the kernel whose each client is.
func ownUserFixture(t *testing.T) *fixture {
	f := newFixture(t)
	f.options.fromOwnUser = nil
	f.restart(proxy.Config{HTTPProxy: "me:hunter2@plain.test:3128", HTTPSProxy: "me:hunter2@secure.test:3128"})
	server := f.network.Serve("outside.test:80", nil, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	f.network.Alias("outside.test:6443", server.Listener.Addr().String())
	return f
}

func TestOwnUserNeedsNoPassword(t *testing.T) {
	for _, tt := range []struct{ line, credential, want string }{
		{"GET http://outside.test/", "", "plain.test:3128"},
		{"CONNECT outside.test:6443", "", "secure.test:3128"},
		{"CONNECT outside.test:80", "", "plain.test:3128"},
		{"CONNECT outside.test:6443", basic("me:other"), "secure.test:3128"},
		{"CONNECT outside.test:6443", basic("http:"), "plain.test:3128"},
		{"CONNECT outside.test:80", basic("https:"), "secure.test:3128"},
	} {
		f := ownUserFixture(t)
		f.open(tt.line + " HTTP/1.1\r\nHost: unused\r\n" + tt.credential + "\r\n").fetch(tt.line)
		if diff := cmp.Diff([]string{tt.want}, f.network.Dialled()); diff != "" {
			t.Errorf("%s with %q: %s", tt.line, tt.credential, diff)
		}
	}
}

// openAs is open from a thread that runs as another user, and ends with the dial.
func (f *fixture) openAs(uid int, text string) client {
	var conn net.Conn
	failed := make(chan error)
	go func() {
		runtime.LockOSThread()
		err := unix.Setfsuid(uid)
		if err == nil {
			conn, err = net.Dial("tcp", f.addr)
		}
		failed <- err
	}()
	f.check(<-failed)
	f.Cleanup(func() { conn.Close() })
	c := client{f, conn.(*net.TCPConn), bufio.NewReader(conn)}
	c.send(text)
	return c
}

func TestAnotherUserNeedsThePassword(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("changing users needs root")
	}
	f := ownUserFixture(t)
	for _, line := range []string{"CONNECT outside.test:6443", "GET http://outside.test/"} {
		f.openAs(1234, line+" HTTP/1.1\r\nHost: unused\r\n\r\n").response(407)
		f.openAs(1234, f.head("https", line)).response(200)
	}
}
