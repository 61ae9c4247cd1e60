package credentials_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/wayout/wayout/internal/edit"
)

// BenchmarkPeakMemory reports the highest resident memory of the real command.
func BenchmarkPeakMemory(b *testing.B) {
	dir := b.TempDir()
	program, config := filepath.Join(dir, "wayout"), filepath.Join(dir, "config")
	if out, err := exec.Command("go", "build", "-o", program, "../cmd/wayout").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	run := func(size int, c denseConfig) {
		b.Run(fmt.Sprintf("%dKiB/%s", size>>10, c.name), func(b *testing.B) {
			secret := b.TempDir()
			files := map[string][]byte{config: c.text(size)}
			for _, pair := range c.secret {
				key, value, _ := strings.Cut(pair, "=")
				files[filepath.Join(secret, key)] = []byte(value)
			}
			for path, content := range files {
				if err := os.WriteFile(path, content, 0o600); err != nil {
					b.Fatal(err)
				}
			}
			var peakKiB float64
			for b.Loop() {
				cmd := exec.Command(program, "merge", "--cloud", c.denseCloud.name, "--creds-path", secret,
					"--cloud-config-file-path", config, "--output-file-path", filepath.Join(dir, "merged"))
				if err := cmd.Run(); err != nil {
					b.Fatal(err)
				}
				peakKiB = max(peakKiB, float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss))
			}
			b.ReportMetric(peakKiB*1024/1e6, "peak-MB")
		})
	}

	// The parser lets aliases supply 99% of a small document's values, and 10% of a
	// large one's. These two come close to its limit, as yaml-aliases does at 4 MiB.
	anchor := "m: &m " + nestedMaps(90) + "\nx: ["
	run(11<<10, denseConfig{"yaml-most-aliases", azureYAML, anchor, "1,*m,", "1]\n", 0})
	run(1<<20, denseConfig{"yaml-most-aliases", azureYAML, anchor, "?a,", strings.Repeat("*m,", 6400) + "1]\n", 0})
	for _, size := range []int{1 << 20, edit.MaxSize} {
		for _, c := range denseConfigs {
			run(size, c)
		}
	}
}
