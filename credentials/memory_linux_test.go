//go:build !race

package credentials_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sort"
	"strings"
	"testing"

	"github.com/wayout/wayout/credentials"
	"github.com/wayout/wayout/internal/edit"
)

const memoryLimit = 256e6

// largest returns the config with as many items as the limits let in, to within 1%.
func (c denseConfig) largest() []byte {
	format := edit.Format(edit.YAML{})
	if strings.HasPrefix(c.head, "[") {
		format = edit.AWS{} // it has the limits of any INI, and reads fastest
	}
	const step = 2 << 10
	steps := sort.Search(edit.MaxConfigSize/step-8, func(i int) bool {
		_, err := format.Parse(c.text((i + 2) * step))
		return err != nil
	})
	return c.text(steps * step)
}

// peakOf merges in a process of its own, with the collector's default settings. It
// returns the outcome, the peak of resident memory, and the seconds of CPU.
func peakOf(t testing.TB, c denseConfig, config []byte) (outcome string, peak, seconds float64) {
	cmd := exec.Command(os.Args[0], "-test.run=^TestDensestConfigsStayUnderTheMemoryLimit$")
	cmd.Env, cmd.Stdin = []string{"MERGE_SHAPE=" + c.name}, bytes.NewReader(config)
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	outcome, status, _ := strings.Cut(string(out), "\n")
	_, line, _ := strings.Cut(status, "VmHWM:")
	if _, err := fmt.Sscan(line, &peak); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return outcome, peak * 1024, (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
}

func denseConfigNamed(name string) denseConfig {
	return denseConfigs[slices.IndexFunc(denseConfigs, func(c denseConfig) bool { return c.name == name })]
}

// mergeStdin is the other side of peakOf. It reports its own peak, since the one in
// its resource usage starts at its parent's.
func mergeStdin(t *testing.T, c denseConfig) {
	config, err := io.ReadAll(os.Stdin)
	must(t, err)
	result, err := credentials.Merge(context.Background(), c.cloud, config, keys(c.secret...))
	if err != nil {
		fmt.Println(err)
	} else if len(result.Redacted()) > 0 {
		fmt.Println("merged")
	}
	status, err := os.ReadFile("/proc/self/status")
	must(t, err)
	fmt.Printf("%s", status)
}

func TestDensestConfigsStayUnderTheMemoryLimit(t *testing.T) {
	if name := os.Getenv("MERGE_SHAPE"); name != "" {
		mergeStdin(t, denseConfigNamed(name))
		return
	}
	for _, name := range []string{"json-nested-maps", "yaml-aliases-and-comments", "ini-long-section"} { // among the benchmark's worst
		c := denseConfigNamed(name)
		if outcome, peak, _ := peakOf(t, c, c.largest()); outcome != "merged" || peak > memoryLimit {
			t.Errorf("%s: %s, in %.0f MB", name, outcome, peak/1e6)
		}
	}
}

// BenchmarkPeakMemory measures Merge and then Redacted, on the largest config of each
// shape that is accepted.
func BenchmarkPeakMemory(b *testing.B) {
	for _, c := range denseConfigs {
		b.Run(c.name, func(b *testing.B) {
			config := c.largest()
			for b.Loop() {
				outcome, peak, seconds := peakOf(b, c, config)
				if outcome != "merged" {
					b.Fatal(outcome)
				}
				b.ReportMetric(float64(len(config)>>10), "KiB")
				b.ReportMetric(peak/1e6, "peak-MB")
				b.ReportMetric(seconds, "CPU-s")
			}
		})
	}
}
