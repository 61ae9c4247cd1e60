package clients

import (
	"bufio"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/textproto"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/wayout/wayout/internal/hostport"
	"github.com/wayout/wayout/internal/test/lab"
	"github.com/wayout/wayout/internal/test/proxycases"
)

// proxyHosts names the proxies of the cases by their addresses.
var proxyHosts = map[string]string{
	"192.0.2.1": "proxy.test", "192.0.2.2": "other-proxy.test", "192.0.2.3": "socks.test",
	"2001:db8::3": "2001:db8::3", "172.16.0.3": "172.16.0.3",
}

// A trap answers for every name, address and port in a network namespace with
// no way out, and tells where a client went.
type trap chan string

func setTrap(l lab.Lab, cases []proxycases.Case) trap {
	isUp := func(i net.Interface) bool { return i.Flags&net.FlagUp != 0 }
	if links, err := net.Interfaces(); err != nil || slices.ContainsFunc(links, isUp) {
		l.Fatal("not in a new network namespace")
	}
	hosts := "127.0.0.1 localhost localhost.\n"
	ports := map[string]bool{"80": true, "443": true, "1080": true, "3128": true, "3129": true, "8080": true}
	for addr, name := range proxyHosts {
		hosts += addr + " " + name + "\n"
	}
	for _, c := range cases {
		u := parse(l, c.URL)
		name, _ := hostport.ASCIIName(u.Hostname())
		if _, err := netip.ParseAddr(name); err != nil && name != "localhost" {
			hosts += fmt.Sprintln("198.18.0.1", strings.TrimSuffix(name, "."), name, u.Hostname()) // the last for a client without IDN
		}
		if u.Port() != "" {
			ports[u.Port()] = true
		}
	}
	file := filepath.Join(l.TempDir(), "hosts")
	l.Check(os.WriteFile(file, []byte(hosts), 0o644))
	if out, err := exec.Command("sh", "-ec", `PATH=$PATH:/usr/sbin:/sbin
		mount --bind "$0" /etc/hosts
		ip link set lo up
		ip address add 198.18.0.1/32 dev lo
		ip route add local 0.0.0.0/0 dev lo
		ip -6 route add local ::/0 dev lo
		ip link add eth0 type veth peer name eth1
		ip link set eth0 up; ip link set eth1 up
		ip address add fe80::1/64 dev eth0 nodad
		ip address add 2001:db8:ffff::1/128 dev eth0 nodad`, file).CombinedOutput(); err != nil {
		l.Fatalf("%v: %s", err, out)
	}

	t := make(trap, 100)
	for port := range maps.Keys(ports) {
		listener, err := net.Listen("tcp", "[::]:"+port)
		l.Check(err)
		l.Cleanup(func() { listener.Close() })
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				route, status := classify(conn), "403 Forbidden"
				if strings.HasPrefix(route, "http://") && !strings.Contains(route, "@") { // wayout sends a login only when asked
					status = "407 Proxy Authentication Required\r\nProxy-Authenticate: Basic realm=trap"
				}
				t <- route
				fmt.Fprintf(conn, "HTTP/1.1 %s\r\nContent-Length: 0\r\nConnection: close\r\n\r\n", status)
				conn.Close()
			}
		}()
	}
	return t
}

// classify returns "direct", or the URL of the proxy that conn was meant for.
func classify(conn net.Conn) string {
	addr, port, _ := net.SplitHostPort(conn.LocalAddr().String())
	_ = conn.SetReadDeadline(time.Now().Add(5 * time.Second))
	r := bufio.NewReader(conn)
	first, _ := r.Peek(1)
	via := url.URL{Scheme: "http", Host: net.JoinHostPort(proxyHosts[addr], port)}
	switch {
	case proxyHosts[addr] == "":
		return "direct"
	case string(first) == "\x16":
		via.Scheme = "https"
	case string(first) == "\x05":
		via.Scheme = "socks5"
	default:
		head := textproto.NewReader(r)
		_, _ = head.ReadLine() // net/http would refuse wget's, whose IPv6 address has no brackets
		if header, err := head.ReadMIMEHeader(); err == nil {
			req := http.Request{Header: http.Header{"Authorization": header["Proxy-Authorization"]}}
			if user, password, ok := req.BasicAuth(); ok {
				via.User = url.UserPassword(user, password)
			}
		}
	}
	return via.String()
}

// run returns where a command first connected to, with the login that it then
// gave there, or "error".
func (t trap) run(environ, command []string) (route, output string) {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append([]string{"LANG=C.UTF-8", "HOME=/nonexistent"}, environ...)
	out, _ := cmd.CombinedOutput() // every request is refused
	route = "error"
	if len(t) > 0 {
		route = <-t
	}
	for len(t) > 0 {
		next := <-t
		if _, proxy, hasLogin := strings.Cut(next, "@"); hasLogin && route == "http://"+proxy {
			route = next
		}
	}
	return route, string(out)
}
