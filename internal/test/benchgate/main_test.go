package main

import (
	"io"
	"testing"
)

func TestGate(t *testing.T) {
	const peer = "BenchmarkR/peer-2  10  600 ns/op  8 B/op  1 allocs/op\n"
	for output, want := range map[string]bool{
		"BenchmarkR/12-2  10  900 ns/op  0 B/op  0 allocs/op\nBenchmarkR/12-2  10  99.5 ns/op  0 B/op  0 allocs/op\n": true,
		"BenchmarkR/12  10  101 ns/op  0 B/op  0 allocs/op\n":                                                         false,
		"BenchmarkR/12-2  10  10 ns/op  8 B/op  1 allocs/op\n":                                                        false,
		"": false,
	} {
		if got := (gate{"R/12", "R/peer", 6, noAllocs}).check(io.Discard, best([]byte(peer+output))); got != want {
			t.Errorf("%q: passed is %v", output, got)
		}
	}
}

func TestGateAllowsSoManyAllocationsOverThePeer(t *testing.T) {
	for allocs, want := range map[float64]bool{15: true, 16: false} {
		results := map[string]result{"ours": {ns: 1, allocs: allocs}, "peer": {ns: 1, allocs: 10}}
		if got := (gate{"ours", "peer", 1, peerPlus(5)}).check(io.Discard, results); got != want {
			t.Errorf("%v allocations: passed is %v", allocs, got)
		}
	}
}

func TestRatioGate(t *testing.T) {
	for output, want := range map[string]bool{
		"BenchmarkR/a-2  3  900 ns/op  0.5 squid-µs  12.10 x-best  0 B/op  0 allocs/op\n": true,
		"BenchmarkR/a-2  3  900 ns/op  7.5 squid-µs  1.900 x-best  8 B/op  9 allocs/op\n": false,
		"BenchmarkR/a-2  3  900 ns/op  8 B/op  9 allocs/op\n":                             false,
	} {
		if got := (ratioGate{"R/a", 3}).check(io.Discard, best([]byte(output))); got != want {
			t.Errorf("%q: passed is %v", output, got)
		}
	}
}
