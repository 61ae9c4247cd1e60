package lab

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/wayout/wayout/internal/simnet"
)

// costTarget is an address, so that no relay waits for DNS. Only the parent ever answers for it.
const costTarget = "203.0.113.10"

// startParent starts a proxy that is also every target, so that it costs little.
// A tunnel leads to a source, and a plain request gets 1 KiB.
func (l Lab) startParent() (addr string) {
	network := new(simnet.Network)
	l.Cleanup(network.Close)
	page := []byte("HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 1024\r\n\r\n" + strings.Repeat("x", 1024))
	return network.Listen("parent", func(conn net.Conn) {
		for in := bufio.NewReader(conn); ; {
			req, err := http.ReadRequest(in)
			if err != nil {
				return
			}
			if req.Method == http.MethodConnect {
				fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
				beSource(conn)
				return
			}
			if _, err := conn.Write(page); err != nil || req.Close {
				return
			}
		}
	})
}

// A contender is a relay on loopback that chains to a parent with no login, and neither caches nor logs requests.
type contender struct {
	name, addr string
	pid        int
}

func (l Lab) wayoutContender(name, parent string, args ...string) contender {
	s := l.serve(proxyVariables("http://"+parent), args...)
	return contender{name, s.addr, s.Process.Pid}
}

// contenders returns wayout, and then its peers.
func (l Lab) contenders(parent string) []contender {
	_, parentPort, _ := net.SplitHostPort(parent)
	return []contender{
		l.wayoutContender("wayout", parent),
		l.startPeer("tinyproxy", "tinyproxy -d -c", `Listen 127.0.0.1
Port %s
MaxClients 4000
Timeout 600
LogLevel Critical
Upstream http `+parent),
		// As root, Squid would switch to an account that cannot read its config.
		l.startPeer("squid", "unshare --map-user=65534 --map-group=65534 /usr/sbin/squid -N -n cost -f", `http_port 127.0.0.1:%s
cache_peer 127.0.0.1 parent `+parentPort+` 0 no-query no-digest no-netdb-exchange default
never_direct allow all
http_access allow all
cache deny all
access_log none
cache_log /dev/null
pid_filename none
netdb_filename none
pinger_enable off
max_filedescriptors 4096
visible_hostname cost.test
dns_nameservers 127.0.0.1`),
	}
}

// startPeer runs a command that ends in the name of its config, whose text has a %s for the port.
func (l Lab) startPeer(name, command, config string) contender {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	l.Check(err)
	free.Close()
	addr := free.Addr().String()
	_, port, _ := net.SplitHostPort(addr)
	cmd := exec.Command("prlimit", strings.Fields("--nofile=4096 "+command)...)
	cmd.Args = append(cmd.Args, l.tempFile(name+".conf", fmt.Sprintf(config+"\n", port)))
	l.background(cmd)
	if !simnet.Eventually(func() bool { return newTunnels(addr, 1) == nil }) {
		l.Fatalf("%s did not start: %v", name, newTunnels(addr, 1))
	}
	return contender{name, addr, cmd.Process.Pid}
}

// cpuTime returns the user and system time of a process's threads, with those that have ended.
func (l Lab) cpuTime(pid int) time.Duration {
	var spent unix.Timespec
	l.Check(unix.ClockGettime(int32(^pid<<3|2), &spent)) // as clock_getcpuclockid does
	return time.Duration(spent.Nano())
}

// newTunnels opens and closes n tunnels.
func newTunnels(via string, n int) error {
	for range n {
		conn, err := tunnelTo(via, costTarget+":443")
		if err != nil {
			return err
		}
		conn.Close()
	}
	return nil
}

// downloads takes 16 MiB n times through one tunnel.
func downloads(via string, n int) error {
	conn, err := tunnelTo(via, costTarget+":443")
	if err != nil {
		return err
	}
	defer conn.Close()
	for ; n > 0 && err == nil; n-- {
		err = draw(conn, 24)
	}
	return err
}

// plainRequests returns a job that keeps its connection for as long as the relay does.
func plainRequests(path func() string) func(via string, n int) error {
	return func(via string, n int) error {
		for n > 0 {
			done, err := requestsOnOneConnection(via, n, path)
			if done == 0 {
				return err
			}
			n -= done // tinyproxy closes after one, without saying so.
		}
		return nil
	}
}

func requestsOnOneConnection(via string, n int, path func() string) (done int, err error) {
	conn, err := net.Dial("tcp", via)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	for in := bufio.NewReader(conn); done < n; done++ {
		fmt.Fprintf(conn, "GET http://%s%s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", costTarget, path())
		resp, err := http.ReadResponse(in, nil)
		if err != nil {
			return done, err
		}
		_, err = io.Copy(io.Discard, resp.Body)
		resp.Body.Close()
		if err != nil || resp.StatusCode != http.StatusOK {
			return 0, errors.Join(err, fmt.Errorf("%s answered %s", via, resp.Status))
		}
	}
	return done, nil
}

// holdTunnels opens 1,000 tunnels that each carry 64 KiB, and then stay idle.
func (l Lab) holdTunnels(via string) {
	var group errgroup.Group
	group.SetLimit(16)
	for range 1000 {
		group.Go(func() error {
			conn, err := tunnelTo(via, costTarget+":443")
			if err != nil {
				return err
			}
			l.Cleanup(func() { conn.Close() })
			return draw(conn, 16) // An unused buffer would not count as resident.
		})
	}
	l.Check(group.Wait())
}
