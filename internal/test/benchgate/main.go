// Command benchgate runs the benchmarks beside their peers, prints the
// ratios, and fails when one is out of bounds.
//
// It takes many short turns and keeps the best time of each benchmark, so that
// a busy machine slows both sides of a ratio or neither.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
)

// A gate bounds the time of the peer divided by ours, from below.
type gate struct {
	ours, peer string
	floor      float64
	maxAllocs  func(peer float64) float64 // our most allocations, given the peer's
}

func anyAllocs(float64) float64 { return math.Inf(1) }

func noAllocs(float64) float64 { return 0 }

func peerPlus(extra float64) func(float64) float64 {
	return func(peer float64) float64 { return peer + extra }
}

// A ratioGate bounds, from below, the ratio that a benchmark reports when it takes
// turns with its peer itself. That is its metric whose unit starts with "x-".
type ratioGate struct {
	bench string
	floor float64
}

// A check prints its figures, and reports whether they are in bounds.
type check interface {
	check(w io.Writer, results map[string]result) bool
}

// A suite is the benchmarks of one package, and their gates.
type suite struct {
	pkg, bench string
	gates      []check
	rounds     int // if set, it runs once with so many rounds, since each start is slow
}

// The floors leave a margin of a quarter or more under the figures in docs/performance.md.
var suites = []suite{
	{pkg: "./proxy", bench: "Route|Compile", gates: []check{
		gate{"Route/12/wayout", "Route/12/httpproxy", 6, noAllocs},
		gate{"Route/200/wayout", "Route/200/httpproxy", 14, noAllocs},
		gate{"Route/10000/wayout", "Route/10000/httpproxy", 450, noAllocs},
		gate{"Route/10000/wayout", "Route/12/wayout", 0.55, noAllocs},
		gate{"Compile/10000/wayout", "Compile/10000/httpproxy", 0.4, anyAllocs},
	}},
	// A round trip is mostly system calls, so equal speed shows as 1 with noise.
	// The extra allocations are those of transport's requestState, with no margin.
	{pkg: "./transport", bench: "Request/./(wayout|bare)", gates: []check{
		gate{"Request/h1-12/wayout", "Request/h1-12/bare", 0.7, peerPlus(2)},
		gate{"Request/h2-12/wayout", "Request/h2-12/bare", 0.7, peerPlus(5)},
		gate{"Request/h1-10000/wayout", "Request/h1-10000/bare", 1.05, peerPlus(2)},
	}},
}

// labSuites need the lab's API server. Their floors are the bounds in docs/performance.md.
var labSuites = []suite{
	{pkg: "./examples/operator/ownclient", bench: "Idle//^(apply|cached|read)$", gates: []check{
		gate{"Idle/one-ca/cached", "Idle/one-ca/apply", 0.5, anyAllocs},
		gate{"Idle/openshift/cached", "Idle/openshift/apply", 0.5, anyAllocs},
		gate{"Idle/one-ca/read", "Idle/one-ca/apply", 0.1, anyAllocs},
		gate{"Idle/openshift/read", "Idle/openshift/apply", 0.1, anyAllocs},
	}},
	// These are ratios of CPU time and of memory, which a busy machine changes little.
	{pkg: "./internal/test/lab", bench: "RelayCost|RelayScript/^(tunnel|request)$", rounds: 2, gates: []check{
		ratioGate{"RelayCost/tunnel", 0.4},
		ratioGate{"RelayCost/request", 0.5},
		ratioGate{"RelayCost/gigabyte", 0.8},
		ratioGate{"RelayCost/gigabyte-beside-idle", 0.8},
		ratioGate{"RelayCost/idle-memory", 1},
		ratioGate{"RelayScript/tunnel", 0.55},
		ratioGate{"RelayScript/request", 0.5},
	}},
}

// A result is the time and the allocations of one operation, and any ratio that it reports.
type result struct{ ns, allocs, ratio float64 }

// line matches one result in the output of go test -bench -benchmem.
var line = regexp.MustCompile(`(?m)^Benchmark(\S+?)(?:-\d+)?\s+\d+\s+([\d.]+) ns/op(?:.*\s([\d.]+) x-)?.*\s(\d+) allocs/op`)

// best keeps each benchmark's least time, least allocations and highest ratio.
func best(output []byte) map[string]result {
	results := map[string]result{}
	for _, m := range line.FindAllStringSubmatch(string(output), -1) {
		ns, _ := strconv.ParseFloat(m[2], 64)
		ratio, _ := strconv.ParseFloat(m[3], 64)
		allocs, _ := strconv.ParseFloat(m[4], 64)
		if old, ok := results[m[1]]; ok {
			ns, allocs, ratio = min(ns, old.ns), min(allocs, old.allocs), max(ratio, old.ratio)
		}
		results[m[1]] = result{ns, allocs, ratio}
	}
	return results
}

func (g ratioGate) check(w io.Writer, results map[string]result) bool {
	ratio, verdict := results[g.bench].ratio, "ok"
	switch {
	case ratio == 0:
		verdict = "FAIL: did not run"
	case ratio < g.floor:
		verdict = "FAIL: costs too much"
	}
	fmt.Fprintf(w, "%-32s %7.2fx, floor %g: %s\n", g.bench, ratio, g.floor, verdict)
	return verdict == "ok"
}

func (g gate) check(w io.Writer, results map[string]result) bool {
	ours, peer := results[g.ours], results[g.peer]
	verdict := "ok"
	switch {
	case ours.ns == 0 || peer.ns == 0:
		verdict = "FAIL: did not run"
	case ours.allocs > g.maxAllocs(peer.allocs):
		verdict = "FAIL: allocates"
	case peer.ns/ours.ns < g.floor:
		verdict = "FAIL: too slow"
	}
	fmt.Fprintf(w, "%-26s %10.1f ns %3.0f allocs | %-29s %10.1f ns %5.0f allocs | %7.2fx, floor %g: %s\n",
		g.ours, ours.ns, ours.allocs, g.peer, peer.ns, peer.allocs, peer.ns/ours.ns, g.floor, verdict)
	return verdict == "ok"
}

// measure builds a package's tests once, and returns the output of all turns.
func (s suite) measure(tags string, turns int) ([]byte, error) {
	length := "100ms"
	if s.rounds > 0 {
		turns, length = 1, fmt.Sprint(s.rounds, "x")
	}
	dir, err := os.MkdirTemp("", "benchgate")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "bench")
	all, err := exec.Command("go", "test", "-C", s.pkg, "-tags="+tags, "-c", "-o", binary).CombinedOutput()
	for ; err == nil && turns > 0; turns-- {
		run := exec.Command(binary, "-test.run=^$", "-test.bench="+s.bench, "-test.benchmem", "-test.benchtime="+length)
		run.Dir = s.pkg
		var out []byte
		out, err = run.CombinedOutput()
		all = append(all, out...)
	}
	return all, err
}

func main() {
	turns := flag.Int("turns", 12, "how often to run each benchmark")
	only := flag.String("pkg", "", "gate this package alone, such as ./proxy")
	lab := flag.Bool("lab", false, "gate the benchmarks that run inside the lab")
	flag.Parse()
	chosen, tags := suites, ""
	if *lab {
		chosen, tags = labSuites, "lab"
	}
	passed, failed := 0, 0
	for _, suite := range chosen {
		if *only != "" && *only != suite.pkg {
			continue
		}
		output, err := suite.measure(tags, *turns)
		if err != nil {
			log.Fatalf("%s: %v\n%s", suite.pkg, err, output)
		}
		results := best(output)
		for _, g := range suite.gates {
			if g.check(os.Stdout, results) {
				passed++
			} else {
				failed++
			}
		}
	}
	if failed > 0 || passed == 0 {
		log.Fatalf("%d of %d gates failed", failed, passed+failed)
	}
}
