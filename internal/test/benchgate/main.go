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

// A suite is the benchmarks of one package, and their gates.
type suite struct {
	pkg, bench string
	gates      []gate
}

// The floors leave a margin of 25 to 50 percent under the figures in docs/performance.md.
var suites = []suite{
	{"./proxy", "Route|Compile", []gate{
		{"Route/12/wayout", "Route/12/httpproxy", 6, noAllocs},
		{"Route/200/wayout", "Route/200/httpproxy", 14, noAllocs},
		{"Route/10000/wayout", "Route/10000/httpproxy", 450, noAllocs},
		{"Route/10000/wayout", "Route/12/wayout", 0.55, noAllocs},
		{"Compile/10000/wayout", "Compile/10000/httpproxy", 0.4, anyAllocs},
	}},
	// A round trip is mostly system calls, so equal speed shows as 1 with noise.
	// The extra allocations are those of transport's requestState, with no margin.
	{"./transport", "Request/./(wayout|bare)", []gate{
		{"Request/h1-12/wayout", "Request/h1-12/bare", 0.7, peerPlus(5)},
		{"Request/h2-12/wayout", "Request/h2-12/bare", 0.7, peerPlus(8)},
		{"Request/h1-10000/wayout", "Request/h1-10000/bare", 1.05, peerPlus(5)},
	}},
}

// labSuites need the lab's API server. Their floors are the bounds in docs/performance.md.
var labSuites = []suite{
	{"./examples/operator/ownclient", "Idle//^(apply|cached|read)$", []gate{
		{"Idle/one-ca/cached", "Idle/one-ca/apply", 0.5, anyAllocs},
		{"Idle/openshift/cached", "Idle/openshift/apply", 0.5, anyAllocs},
		{"Idle/one-ca/read", "Idle/one-ca/apply", 0.1, anyAllocs},
		{"Idle/openshift/read", "Idle/openshift/apply", 0.1, anyAllocs},
	}},
}

// A result is the time and the allocations of one operation.
type result struct{ ns, allocs float64 }

// line matches one result in the output of go test -bench -benchmem.
var line = regexp.MustCompile(`(?m)^Benchmark(\S+?)(?:-\d+)?\s+\d+\s+([\d.]+) ns/op.*\s(\d+) allocs/op`)

// best keeps each benchmark's least time and least allocations.
func best(output []byte) map[string]result {
	results := map[string]result{}
	for _, m := range line.FindAllStringSubmatch(string(output), -1) {
		ns, _ := strconv.ParseFloat(m[2], 64)
		allocs, _ := strconv.ParseFloat(m[3], 64)
		if old, ok := results[m[1]]; ok {
			ns, allocs = min(ns, old.ns), min(allocs, old.allocs)
		}
		results[m[1]] = result{ns, allocs}
	}
	return results
}

// check prints the gate's figures, and reports whether it passed.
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
func measure(pkg, bench, tags string, turns int) ([]byte, error) {
	dir, err := os.MkdirTemp("", "benchgate")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "bench")
	all, err := exec.Command("go", "test", "-C", pkg, "-tags="+tags, "-c", "-o", binary).CombinedOutput()
	for ; err == nil && turns > 0; turns-- {
		var out []byte
		out, err = exec.Command(binary, "-test.run=^$", "-test.bench="+bench, "-test.benchmem", "-test.benchtime=100ms").CombinedOutput()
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
		output, err := measure(suite.pkg, suite.bench, tags, *turns)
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
