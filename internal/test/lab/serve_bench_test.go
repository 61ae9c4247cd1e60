package lab

import (
	"fmt"
	"net"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wayout/wayout/internal/simnet"
)

// startCntlm starts cntlm in front of the NTLM port, and returns its address.
func (l Lab) startCntlm() string {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	l.Check(err)
	free.Close()
	addr := free.Addr().String()
	domain, user, _ := strings.Cut(l.Get("NTLM_USER"), `\`)
	config := fmt.Sprintf("Username %s\nDomain %s\nPassword %s\nAuth NTLMv2\nProxy %s\nListen %s\n",
		user, domain, l.Get("NTLM_PASSWORD"), strings.TrimPrefix(l.Get("SQUID_NTLM"), "http://"), addr)
	l.background(exec.Command("/usr/sbin/cntlm", "-f", "-c", l.tempFile("cntlm.conf", config)))
	return addr
}

// BenchmarkServe gives serve and cntlm the same work by turns, so that a busy
// machine slows both. x-cntlm is serve's speed, with cntlm's as 1.
func BenchmarkServe(b *testing.B) {
	l := Join(b)
	l.StartDomain()
	source := l.startSource()
	relays := [2]string{l.serve(l.ntlmVariables(l.Get("NTLM_PASSWORD"))).addr, l.startCntlm()}
	open := func(via string) error {
		conn, err := tunnelTo(via, source)
		if err != nil {
			return err
		}
		return conn.Close()
	}
	for _, via := range relays {
		if !simnet.Eventually(func() bool { return open(via) == nil }) {
			b.Fatal(open(via))
		}
	}
	for _, work := range []struct {
		name, unit string
		amount     float64 // of units in one turn
		do         func(via string) error
	}{
		{"open", "tunnels/s", 1, open},
		{"open-8-at-once", "tunnels/s", 32, func(via string) error {
			var group errgroup.Group
			group.SetLimit(8)
			for range 32 {
				group.Go(func() error { return open(via) })
			}
			return group.Wait()
		}},
		{"carry", "MB/s", 1 << 24 / 1e6, func(via string) error {
			conn, err := tunnelTo(via, source)
			if err != nil {
				return err
			}
			defer conn.Close()
			return draw(conn, 24)
		}},
	} {
		b.Run(work.name, func(b *testing.B) {
			var spent [2]time.Duration
			for first := 0; b.Loop(); first = 1 - first {
				for _, i := range []int{first, 1 - first} {
					start := time.Now()
					if err := work.do(relays[i]); err != nil {
						b.Fatal(err)
					}
					spent[i] += time.Since(start)
				}
			}
			b.ReportMetric(work.amount*float64(b.N)/spent[0].Seconds(), "serve-"+work.unit)
			b.ReportMetric(work.amount*float64(b.N)/spent[1].Seconds(), "cntlm-"+work.unit)
			b.ReportMetric(spent[1].Seconds()/spent[0].Seconds(), "x-cntlm")
		})
	}
}
