package relay

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/internal/socket"
	"github.com/wayout/wayout/proxy"
)

func needLinux(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells a client that has left from one that has half-closed")
	}
}

func TestUnadmittedClientCostsKilobytes(t *testing.T) {
	f := newFixture(t)
	head := []byte("GET http://a.test/ HTTP/1.1\r\n")
	for i := range 100_000 {
		head = fmt.Appendf(head, "%x:\r\n", i)
	}
	c := f.open("")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, _ = c.conn.Write(head) // The relay need not take it all.
	c.response(407)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 300<<10 {
		t.Errorf("allocated %d bytes", allocated)
	}
}

func TestAdmittedClientMaySendALongHead(t *testing.T) {
	f := newFixture(t)
	cookie := strings.Repeat("c", 500<<10)
	heads := f.cannedServer("inside.test:80", "HTTP/1.1 204 No Content\r\n\r\n")
	f.open(f.head("http", "GET http://inside.test/", "Cookie: "+cookie)).response(204)
	if got := (<-heads).Get("Cookie"); got != cookie {
		t.Errorf("the server got %d bytes", len(got))
	}
	f.open(f.head("http", "GET http://inside.test/", strings.Repeat("A: b\r\n", maxHeadLines)+"A: b")).response(431)
}

func TestHostHeaderIsKeptAndChoosesNoTarget(t *testing.T) {
	eachRoute(t, func(f *fixture) {
		f.network.Serve("outside.test:80", nil, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			fmt.Fprint(w, req.Host, " ", req.RequestURI)
		}))
		var text string
		for _, host := range []string{"shop.test", "blog.test"} { // They are sent at once.
			text += strings.Replace(f.head("http", "GET http://outside.test/a%2Fb?c"), "unused", host, 1)
		}
		c := f.open(text)
		for _, host := range []string{"shop.test", "blog.test"} {
			if strings.HasPrefix(f.settings.AllProxy, "http") {
				host = "outside.test" // An HTTP proxy has to replace the header.
			}
			if diff := cmp.Diff(host+" /a%2Fb?c", f.rest(c.response(200).Body)); diff != "" {
				f.Error(diff)
			}
		}
	})
}

func TestProxyGetsTheRequestAsTheClientWroteIt(t *testing.T) {
	for _, line := range []string{"GET http://outside.test/a?b", "GET ftp://me:pw@outside.test/a?b"} {
		f := newFixture(t)
		heads := f.cannedServer("via.test:3128", "HTTP/1.1 204 No Content\r\n\r\n")
		f.restart(proxy.Config{HTTPProxy: "via.test:3128"})
		f.open(f.head("http", line)).response(204)
		if diff := cmp.Diff(http.Header{"Line": {line + " HTTP/1.1"}, "Host": {"unused"}}, <-heads); diff != "" {
			t.Error(diff)
		}
	}
}

func TestStatusBelow100IsABadGateway(t *testing.T) {
	f := newFixture(t)
	f.cannedServer("inside.test:80", "HTTP/1.1 099 x\r\nContent-Length: 0\r\n\r\n")
	f.open(f.head("http", "GET http://inside.test/")).response(502)
	if line := <-f.failures; !strings.Contains(line, "the status 099") {
		t.Errorf("logged %q", line)
	}
}

func TestClientThatHalfClosesGetsALateAnswer(t *testing.T) {
	needLinux(t)
	f := limitedFixture(t, time.Hour, 10*time.Millisecond)
	f.network.Listen("inside.test:80", func(conn net.Conn) {
		_, _ = http.ReadRequest(bufio.NewReader(conn))
		time.Sleep(300 * time.Millisecond) // The relay looks for its client meanwhile.
		fmt.Fprint(conn, "HTTP/1.1 204 No Content\r\n\r\n")
	})
	c := f.open(f.head("http", "GET http://inside.test/"))
	f.check(c.conn.CloseWrite())
	c.response(204)

	c = f.open(f.head("http", "CONNECT inside.test:80") + bareHead("GET /"))
	f.check(c.conn.CloseWrite())
	c.response(200)
	c.response(204)
}

func TestDialEndsWhenItsClientHasLeft(t *testing.T) {
	for name, leave := range map[string]func(net.Conn){"closes": func(c net.Conn) { c.Close() }, "resets": socket.Reset} {
		f, asked, ended := newFixture(t), make(chan bool), make(chan bool)
		f.network.Listen("silent.test:3128", func(conn net.Conn) {
			_, _ = http.ReadRequest(bufio.NewReader(conn))
			close(asked)
			_, _ = io.Copy(io.Discard, conn)
			close(ended)
		})
		f.options.Route.ConnectTimeout = time.Hour
		f.restart(proxy.Config{HTTPSProxy: "silent.test:3128"})
		c := f.open(f.head("https", "CONNECT outside.test:443"))
		<-asked
		leave(c.conn)
		if <-ended; len(f.failures) > 0 {
			t.Errorf("a client that %s: logged %q", name, <-f.failures)
		}
	}
}

func TestPlainRequestsReuseTheirConnections(t *testing.T) {
	const clients = 32
	f := newFixture(t)
	var together atomic.Pointer[sync.WaitGroup]
	f.network.Serve("inside.test:80", nil, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		round := together.Load()
		round.Done()
		round.Wait()
	}))
	all := make([]client, clients)
	for i := range all {
		all[i] = f.open("")
	}
	for range 5 {
		round := new(sync.WaitGroup)
		round.Add(clients)
		together.Store(round)
		for _, c := range all {
			c.send(f.head("http", "GET http://inside.test/"))
		}
		for _, c := range all {
			c.response(200)
		}
	}
	// net/http drops a connection whose writer is 50 ms late. A pool that is too small dials again in each round.
	if dials := len(f.network.Dialled()); dials >= 2*clients {
		t.Errorf("%d dials for %d clients", dials, clients)
	}
}

func TestLackOfDescriptorsIsNamed(t *testing.T) {
	f := newFixture(t)
	r, err := Start(proxy.NewRouter(f.rules), Options{dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, &net.OpError{Op: "dial", Err: os.NewSyscallError("socket", syscall.EMFILE)}
	}})
	f.check(err)
	defer r.Close()
	f.Relay = r
	if body := f.rest(f.open(f.head("https", "CONNECT outside.test:443")).response(503).Body); !strings.Contains(body, "ulimit") {
		t.Errorf("got %q", body)
	}
}

// The server needs several times the limit on silence in all, and takes a step whenever the clock does.
func TestCloseWaitsWhileBytesMove(t *testing.T) {
	needLinux(t)
	const silence = time.Hour
	f := limitedFixture(t, time.Hour, silence)
	c, server := f.bridged(false)
	sent, got, now := c.sendAndLeave(), int64(0), time.Now()
	f.now = func() time.Time {
		n, _ := io.CopyN(io.Discard, server, min(sent/50, sent-got))
		got, now = got+n, now.Add(silence/20)
		return now
	}
	whole := f.Close()
	f.now = time.Now
	if got += int64(len(f.rest(server))); got != sent || !whole {
		t.Errorf("the server got %d of %d bytes, and Close reported %v", got, sent, whole)
	}
}

func TestUploadThatTheServerCutsIsALoss(t *testing.T) {
	needLinux(t)
	f := limitedFixture(t, time.Hour, time.Hour)
	c, server := f.bridged(false)
	c.sendAndLeave()
	socket.Reset(server)
	if f.Close() {
		t.Error("Close reported no loss")
	}
}

func TestPlainUploadOutlivesItsClient(t *testing.T) {
	const size = 256 << 10
	f, proceed, received := newFixture(t), make(chan bool), make(chan int64, 1)
	f.network.Serve("inside.test:80", nil, http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		<-proceed
		n, _ := io.Copy(io.Discard, req.Body)
		received <- n
	}))
	c := f.open(f.head("http", "PUT http://inside.test/", fmt.Sprint("Content-Length: ", size)) + strings.Repeat("x", size))
	c.conn.Close()
	go func() { proceed <- true }()
	if whole, n := f.Close(), <-received; !whole || n != size {
		t.Errorf("the server got %d bytes, and Close reported %v", n, whole)
	}
}
