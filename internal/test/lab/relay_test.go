package lab

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/wayout/wayout/internal/simnet"
)

// BenchmarkExecStartUp runs true alone and under exec by turns, so that a busy
// machine slows both. added-ms/op is the difference.
func BenchmarkExecStartUp(b *testing.B) {
	wayout := Join(b).Wayout()
	for name, env := range map[string][]string{
		"no-proxy": {},
		"relay":    {"https_proxy=" + Join(b).Get("SQUID"), "no_proxy=10.0.0.0/8,.svc"},
	} {
		b.Run(name, func(b *testing.B) {
			timed := func(argv ...string) time.Duration {
				cmd, start := exec.Command(argv[0], argv[1:]...), time.Now()
				cmd.Env = env
				if err := cmd.Run(); err != nil {
					b.Fatal(err)
				}
				return time.Since(start)
			}
			var added time.Duration
			for b.Loop() {
				added += timed(wayout, "exec", "/bin/true") - timed("/bin/true")
			}
			b.ReportMetric(added.Seconds()*1000/float64(b.N), "added-ms/op")
		})
	}
}

// BenchmarkTunnelThroughput downloads through one tunnel. The relay and
// tinyproxy are each a process between the same client and server, on loopback.
func BenchmarkTunnelThroughput(b *testing.B) {
	var network simnet.Network
	defer network.Close()
	source := network.Listen("source", func(conn net.Conn) {
		for block := make([]byte, 1<<20); ; {
			if _, err := conn.Write(block); err != nil {
				return
			}
		}
	})
	for _, via := range []struct {
		name  string
		start func(Lab) *url.URL
	}{{"relay", Lab.startRelay}, {"tinyproxy", Lab.startTinyproxy}} {
		b.Run(via.name, func(b *testing.B) {
			l, block := Join(b), make([]byte, 1<<20)
			tunnel := l.openTunnel(via.start(l), source)
			b.SetBytes(int64(len(block)))
			for b.Loop() {
				_, err := io.ReadFull(tunnel, block)
				l.Check(err)
			}
		})
	}
}

func (l Lab) background(cmd *exec.Cmd) {
	l.Check(cmd.Start())
	l.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
}

func (l Lab) startRelay() *url.URL {
	cmd := exec.Command(l.Wayout(), "exec", "/bin/sh", "-c", "echo $https_proxy; exec sleep infinity")
	cmd.Env = []string{"https_proxy=" + l.Get("SQUID"), "PATH=/usr/bin:/bin"}
	out, err := cmd.StdoutPipe()
	l.Check(err)
	l.background(cmd)
	line, err := bufio.NewReader(out).ReadString('\n')
	l.Check(err)
	relay, err := url.Parse(strings.TrimSpace(line))
	l.Check(err)
	return relay
}

// startTinyproxy starts a second one, since the lab's own is a network hop away.
func (l Lab) startTinyproxy() *url.URL {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	l.Check(err)
	free.Close()
	config := filepath.Join(l.TempDir(), "tinyproxy.conf")
	l.Check(os.WriteFile(config, fmt.Appendf(nil, "Listen 127.0.0.1\nPort %d\nTimeout 600\nLogLevel Critical\n",
		free.Addr().(*net.TCPAddr).Port), 0o600))
	l.background(exec.Command("tinyproxy", "-d", "-c", config))
	return &url.URL{Host: free.Addr().String()}
}

func (l Lab) openTunnel(via *url.URL, target string) io.Reader {
	var (
		conn net.Conn
		err  error
	)
	simnet.Eventually(func() bool { conn, err = net.Dial("tcp", via.Host); return err == nil })
	l.Check(err)
	l.Cleanup(func() { conn.Close() })
	credential := base64.StdEncoding.EncodeToString([]byte(via.User.String()))
	fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\nProxy-Authorization: Basic %s\r\n\r\n", target, credential)
	r := bufio.NewReader(conn)
	resp, err := http.ReadResponse(r, nil)
	if l.Check(err); resp.StatusCode != http.StatusOK {
		l.Fatal(resp.Status)
	}
	return r
}
