package lab

import (
	"bufio"
	"encoding/base64"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wayout/wayout/internal/simnet"
)

var earlierWayout = flag.String("earlier", "", "the `path` of an earlier wayout, for BenchmarkExecStartUp to compare with")

// BenchmarkExecStartUp runs true alone and under exec by turns, so that a busy machine
// slows both, and reports the CPU time of each. x-earlier is that of -earlier over ours.
func BenchmarkExecStartUp(b *testing.B) {
	l := Join(b)
	proxied := append(proxyVariables(l.Get("SQUID")), "no_proxy=10.0.0.0/8,.svc")
	for _, row := range []struct {
		name       string
		env, flags []string
	}{
		{"no-proxy", []string{}, nil},
		{"relay", proxied, nil},
		{"trust", proxied, []string{"--trust", l.Path("bump-ca.crt")}},
	} {
		args := slices.Concat([]string{"exec"}, row.flags, []string{"--", "/bin/true"})
		commands := map[string][]string{"true": {"/bin/true"}, "exec": append([]string{l.Wayout()}, args...)}
		if *earlierWayout != "" {
			commands["earlier"] = append([]string{*earlierWayout}, args...)
		}
		b.Run(row.name, func(b *testing.B) {
			spent := map[string]time.Duration{}
			for b.Loop() {
				for name, argv := range commands {
					cmd := exec.Command(argv[0], argv[1:]...)
					cmd.Env = row.env
					Join(b).Check(cmd.Run())
					spent[name] += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
				}
			}
			for name, cpu := range spent {
				b.ReportMetric(cpu.Seconds()*1000/float64(b.N), name+"-ms")
			}
			if *earlierWayout != "" {
				b.ReportMetric(spent["earlier"].Seconds()/spent["exec"].Seconds(), "x-earlier")
			}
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
