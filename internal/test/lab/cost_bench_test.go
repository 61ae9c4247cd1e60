package lab

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

// A job is the work of one turn: each of some clients at once calls do.
type job struct {
	do            func(via string, n int) error
	clients, each int
	unit          string  // of CPU time
	perSecond     float64 // turns a second for one of n into that unit
}

var (
	tunnelJob   = job{newTunnels, 16, 25, "µs", 1e6}
	requestJob  = job{plainRequests(func() string { return "/" }), 16, 100, "µs", 1e6}
	newPathJob  = job{plainRequests(func() string { return "/" + rand.Text() }), 16, 100, "µs", 1e6}
	gigabyteJob = job{downloads, 1, 6, "ms/GB", 1e3 * 1e9 / (1 << 24)}
)

// byTurns gives the relays a job by turns, so that a busy machine slows all. It reports
// the CPU time of each, and returns that and the time that each took.
func (j job) byTurns(b *testing.B, relays []contender) (cpu, took []float64) {
	l := Join(b)
	turn := func(relay contender) {
		var group errgroup.Group
		for range j.clients {
			group.Go(func() error { return j.do(relay.addr, j.each) })
		}
		if err := group.Wait(); err != nil {
			b.Fatalf("%s: %v", relay.name, err)
		}
	}
	cpu, took = make([]float64, len(relays)), make([]float64, len(relays))
	for i, relay := range relays {
		turn(relay) // for its pools and its heap
		cpu[i] = -l.cpuTime(relay.pid).Seconds()
	}
	for b.Loop() {
		for i, relay := range relays {
			start := time.Now()
			turn(relay)
			took[i] += time.Since(start).Seconds()
		}
	}
	for i, relay := range relays {
		cpu[i] += l.cpuTime(relay.pid).Seconds()
		b.ReportMetric(cpu[i]*j.perSecond/float64(b.N*j.clients*j.each), relay.name+"-"+j.unit)
	}
	return cpu, took
}

// BenchmarkRelayCost measures serve beside tinyproxy and Squid. x-best is the
// lesser of their costs over serve's.
func BenchmarkRelayCost(b *testing.B) {
	for _, row := range []struct {
		name       string
		job        job
		besideIdle bool
	}{
		{"tunnel", tunnelJob, false},
		{"request", requestJob, false},
		{"gigabyte", gigabyteJob, false},
		{"gigabyte-beside-idle", gigabyteJob, true},
	} {
		b.Run(row.name, func(b *testing.B) {
			l := Join(b)
			relays := l.contenders(l.startParent())
			if row.besideIdle {
				for _, relay := range relays {
					l.holdTunnels(relay.addr)
				}
			}
			cpu, _ := row.job.byTurns(b, relays)
			b.ReportMetric(slices.Min(cpu[1:])/cpu[0], "x-best")
		})
	}
	// x-plain is serve's cost with no login over that with a Basic one.
	b.Run("basic-login", func(b *testing.B) {
		l := Join(b)
		parent := l.startParent()
		home := "HOME=" + l.TempDir() // With none, the lab's build stores no count of failed logins.
		s := l.serve(append(proxyVariables("http://alice:secret@"+parent), home), "--proxy-auth", "basic")
		cpu, _ := requestJob.byTurns(b, []contender{{"basic", s.addr, s.Process.Pid}, l.wayoutContender("plain", parent)})
		b.ReportMetric(cpu[1]/cpu[0], "x-plain")
	})
	// This leaves out what the kernel holds for a relay: sockets, pipes and threads' stacks.
	b.Run("idle-memory", func(b *testing.B) {
		l := Join(b)
		relays := l.contenders(l.startParent())
		atRest, grown := make([]int, len(relays)), make([]float64, len(relays))
		for i, relay := range relays {
			l.Check(newTunnels(relay.addr, 1))
			atRest[i] = l.memoryKiB(relay.pid, "VmRSS")
			l.holdTunnels(relay.addr)
		}
		for b.Loop() {
			for i, relay := range relays {
				grown[i] = float64(max(l.memoryKiB(relay.pid, "VmRSS")-atRest[i], 1))
			}
		}
		for i, relay := range relays {
			b.ReportMetric(float64(atRest[i])/1024, relay.name+"-MiB-at-rest")
			b.ReportMetric(grown[i]/1024, relay.name+"-MiB-more")
		}
		b.ReportMetric(slices.Min(grown[1:])/grown[0], "x-best")
	})
}

// BenchmarkRelayScript measures serve with a PAC script of 500 rules, none of which
// match. x-plain is the CPU time without the script over that with it, and
// rate-ratio is the same for the time taken.
func BenchmarkRelayScript(b *testing.B) {
	const (
		byHost = `dnsDomainIs(host, ".team-%d.corp") || shExpMatch(host, "*.app-%[1]d.*")`
		byURL  = `dnsDomainIs(host, ".team-%d.corp") || shExpMatch(url, "*/app-%[1]d/*")`
	)
	for _, row := range []struct {
		name, rule string
		job        job
	}{
		{"tunnel", byURL, tunnelJob},
		{"request", byURL, requestJob},
		{"new-path", byHost, newPathJob},
		{"new-path-that-it-reads", byURL, newPathJob},
	} {
		b.Run(row.name, func(b *testing.B) {
			l := Join(b)
			parent := l.startParent()
			var rules strings.Builder
			for i := range 500 {
				fmt.Fprintf(&rules, "if ("+row.rule+") return 'DIRECT';\n", i)
			}
			script := l.tempFile("proxy.pac", "function FindProxyForURL(url, host) {\n"+rules.String()+"return 'PROXY "+parent+"';\n}\n")
			relays := []contender{l.wayoutContender("script", parent, "--pac", script), l.wayoutContender("plain", parent)}
			cpu, took := row.job.byTurns(b, relays)
			b.ReportMetric(cpu[1]/cpu[0], "x-plain")
			b.ReportMetric(took[1]/took[0], "rate-ratio")
		})
	}
}
