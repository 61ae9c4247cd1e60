package credentials_test

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/wayout/wayout/credentials"
)

// A denseCloud is a cloud with a Secret for it, and the start of a config in which
// that Secret replaces, adds and clears a field, since each of those costs a parse.
type denseCloud struct {
	name   string // as the command spells it
	cloud  credentials.Cloud
	secret []string
	head   string
}

var (
	azureSecret     = []string{"azure_client_id=i", "azure_client_secret=new"}
	openStackSecret = []string{"OS_USERNAME=u", "OS_PASSWORD=new"}
	vSphereSecret   = []string{"vc.username=u", "vc.password=new"}

	azureJSON     = denseCloud{"azure", azure, azureSecret, `{"aadFederatedTokenFile":"old","aadClientSecret":"old",`}
	azureYAML     = denseCloud{"azure", azure, azureSecret, "aadFederatedTokenFile: old\naadClientSecret: old\n"}
	openStackYAML = denseCloud{"openstack", openstack, openStackSecret, "clouds:\n openstack:\n  auth: {password: old, token: old}\n"}
	openStackINI  = denseCloud{"openstack", openstack, openStackSecret, "[Global]\npassword=old\nuser-id=old\n"}
	vSphereYAML   = denseCloud{
		"vsphere",
		vsphere,
		vSphereSecret,
		"global: {user: u, password: p}\nvcenter:\n vc: {server: vc, password: old}\n",
	}
	vSphereINI = denseCloud{"vsphere", vsphere, vSphereSecret, "[Global]\nuser=u\npassword=p\n[VirtualCenter \"vc\"]\npassword=old\n"}
	awsINI     = denseCloud{
		"aws",
		aws,
		[]string{"aws_access_key_id=i", "aws_secret_access_key=new"},
		"[default]\naws_secret_access_key=old\naws_session_token=old\n",
	}
)

// A denseConfig repeats an item, in which % stands for a short name that is new each time.
type denseConfig struct {
	name string
	denseCloud
	open, item, end string
	// maxLive is the most memory that a merge may hold at once, in bytes for each
	// byte of the config. One more syntax tree, or copy of the settings, exceeds it.
	// A config with none is slow to merge, and is only for the benchmark.
	maxLive int
}

var denseConfigs = []denseConfig{
	{"yaml-lines", azureYAML, "", "k%: v\n", "", 100},
	{"yaml-one-letter-keys", azureYAML, "", "a:\n", "", 0},
	{"yaml-bare-keys", azureYAML, "x: {", "a,", "a}\n", 0},
	{"yaml-comments", azureYAML, "x:\n", "- #\n", "", 0},
	{"yaml-small-maps", azureYAML, "x: [", "?a,", "a]\n", 0},
	{"yaml-aliases", azureYAML, "m: &m " + nestedMaps(4) + "\nx: [", strings.Repeat("?a,", 30) + "*m,", "a]\n", 0},
	{"json-numbers", azureJSON, `"x":[`, "1,", "1]}", 150},
	{"json-empty-maps", azureJSON, `"x":[`, "{},", "1]}", 0},
	{"json-nested-lists", azureJSON, `"x":[`, strings.Repeat("[", 90) + strings.Repeat("]", 90) + ",", "1]}", 0},
	{"json-nested-maps", azureJSON, `"x":[`, nestedMaps(90) + ",", "1]}", 245},
	{"yaml-clouds", openStackYAML, "", " k%: {a}\n", "", 0},
	{"yaml-vcenters", vSphereYAML, "", " k%:\n", "", 0},
	{"ini-lines", openStackINI, "", "k%=v\n", "", 140},
	{"ini-bare-names", openStackINI, "", "a\n", "", 0},
	{"ini-sections", vSphereINI, "", "[k%]\na\n", "", 0},
	{"aws-lines", awsINI, "", "k%=v\n", "", 150},
	{"aws-empty-names", awsINI, "", "=\n", "", 0},
}

func nestedMaps(depth int) string {
	return strings.Repeat(`{"":`, depth) + "1" + strings.Repeat("}", depth)
}

// text returns a config that is still within size once it has been merged.
func (c denseConfig) text(size int) []byte {
	text := []byte(c.head + c.open)
	for i := int64(0); len(text)+len(c.item)+len(c.end) < size-100; i++ {
		text = append(text, strings.ReplaceAll(c.item, "%", strconv.FormatInt(i, 36))...)
	}
	return append(text, c.end...)
}

// liveBytes returns what the last collection found in use.
func liveBytes() int {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return int(sample[0].Value.Uint64())
}

// memoryOf returns the most that f holds at once, and what is still held after it.
// The collector runs whenever the heap grows by a tenth, which bounds the error.
func memoryOf(f func()) (peak, kept int) {
	defer debug.SetGCPercent(debug.SetGCPercent(10))
	runtime.GC()
	base := liveBytes()
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	for {
		select {
		case <-time.After(time.Millisecond):
			peak = max(peak, liveBytes()-base)
		case <-done:
			runtime.GC()
			return peak, liveBytes() - base
		}
	}
}

func TestMergeHoldsLittleAtOnceAndKeepsOnlyText(t *testing.T) {
	const size = 32 << 10
	for _, c := range denseConfigs {
		if c.maxLive == 0 {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			var result credentials.Result
			var err error
			merge := func(config []byte) { result, err = credentials.Merge(t.Context(), c.cloud, config, keys(c.secret...)) }
			merge(c.text(0)) // fills the libraries' caches
			config := c.text(size)
			peak, kept := memoryOf(func() { merge(config) })
			// Garbage made during a collection counts as live, and a busy machine has more of it.
			for try := 0; try < 10 && peak > c.maxLive*size; try++ {
				peak, kept = memoryOf(func() { merge(config) })
			}
			if err != nil || len(result.Changes()) < 2 {
				t.Fatalf("got %v, %v", result, err)
			}
			t.Logf("it held %d times the config's size, and kept %d", peak/size, kept/size)
			if peak > c.maxLive*size {
				t.Errorf("it held %d times the config's size at once, want at most %d", peak/size, c.maxLive)
			}
			if kept > 8*size {
				t.Errorf("the result holds %d times the config's size", kept/size)
			}
			runtime.KeepAlive(result)
		})
	}
}
