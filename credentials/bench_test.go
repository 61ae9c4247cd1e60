//go:build unix

package credentials_test

import (
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/wayout/wayout/credentials"
	"github.com/wayout/wayout/internal/edit"
)

// BenchmarkMerge reports the CPU time of a merge, also as a multiple of a round trip of
// as many settings through encoding/json. The configs are all short settings, which cost far
// more per byte than comments or long values, and each merge replaces, adds and clears a field.
func BenchmarkMerge(b *testing.B) {
	openrc := keys("OS_USERNAME=u", "OS_PASSWORD=new")
	const jsonLine = `"key%06d": "value", `
	for _, f := range []struct {
		name             string
		cloud            credentials.Cloud
		source           credentials.Source
		head, line, tail string
	}{
		{"json", azure, keys(id, secret), `{"aadFederatedTokenFile": "old", `, jsonLine, `"aadClientSecret": "old"}`},
		{"azure-yaml", azure, keys(id, secret), "aadFederatedTokenFile: old\n", "key%06d: value\n", "aadClientSecret: old\n"},
		{
			"clouds-yaml",
			openstack,
			openrc,
			"clouds:\n  openstack:\n",
			"    key%06d: value\n",
			"    auth:\n      password: old\n      token: old\n",
		},
		{"gcfg", openstack, openrc, "[Global]\n", "key%06d = value\n", "password = old\nuser-id = old\n"},
		{"aws", aws, keys("aws_access_key_id=i", "aws_secret_access_key=new"), "[default]\n", "key%06d = value\n",
			"aws_secret_access_key = old\naws_session_token = old\n"},
	} {
		for _, size := range []int{1 << 10, 62 << 10, edit.MaxConfigSize} {
			b.Run(fmt.Sprintf("%s/%dKiB", f.name, size>>10), func(b *testing.B) {
				config, object := []byte(f.head), []byte("{")
				for i := 0; len(config) < size-200; i++ {
					config, object = fmt.Appendf(config, f.line, i), fmt.Appendf(object, jsonLine, i)
				}
				config, object = append(config, f.tail...), []byte(strings.TrimSuffix(string(object), ", ")+"}")
				b.ReportAllocs()
				merges := cpuSeconds(b, func() {
					for b.Loop() {
						_, err := credentials.Merge(b.Context(), f.cloud, config, f.source)
						must(b, err)
					}
				})
				roundTrips := cpuSeconds(b, func() {
					for range b.N {
						var settings map[string]any
						must(b, json.Unmarshal(object, &settings))
						_, err := json.Marshal(settings)
						must(b, err)
					}
				})
				b.ReportMetric(merges*1e3/float64(b.N), "CPU-ms/op")
				b.ReportMetric(merges/roundTrips, "x-json")
			})
		}
	}
}

// cpuSeconds returns the CPU time that the process spends during f, the collector's included.
func cpuSeconds(b *testing.B, f func()) float64 {
	var before, after syscall.Rusage
	runtime.GC()
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &before))
	f()
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &after))
	return float64(after.Utime.Nano()+after.Stime.Nano()-before.Utime.Nano()-before.Stime.Nano()) / 1e9
}
