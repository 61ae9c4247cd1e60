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
	// A config with none is slow to merge, and is only for measuring the peak.
	maxLive int
}

// mostAliases is short, and stands for almost as many values as a config may have.
var mostAliases = "m: &m " + nestedMaps(29) + "\nx: [" + strings.Repeat("1,*m,", 2400) + "]\n"

var denseConfigs = []denseConfig{
	{"yaml-lines", azureYAML, "", "k%: v\n", "", 100},
	{"yaml-one-letter-keys", azureYAML, "", "a:\n", "", 0},
	{"yaml-bare-keys", azureYAML, "x: {", "a,", "a}\n", 0},
	{"yaml-comments", azureYAML, "x:\n", "- #\n", "", 0},
	{"yaml-small-maps", azureYAML, "x: [", "?a,", "a]\n", 0},
	{"yaml-aliases", azureYAML, "m: &m " + nestedMaps(4) + "\nx: [", strings.Repeat("?a,", 30) + "*m,", "a]\n", 0},
	{"json-numbers", azureJSON, `"x":[`, "1,", "1]}", 150},
	{"json-empty-maps", azureJSON, `"x":[`, "{},", "1]}", 0},
	{"json-nested-lists", azureJSON, `"x":[`, strings.Repeat("[", 30) + strings.Repeat("]", 30) + ",", "1]}", 0},
	{"json-nested-maps", azureJSON, `"x":[`, nestedMaps(29) + ",", "1]}", 245},
	{"yaml-clouds", openStackYAML, "", " k%: {a}\n", "", 0},
	{"ini-lines", openStackINI, "", "k%=v\n", "", 140},
	{"ini-bare-names", openStackINI, "", "a\n", "", 0},
	{"ini-sections", vSphereINI, "", "[k%]\na\n", "", 0},
	{"aws-lines", awsINI, "", "k%=v\n", "", 150},
	{"aws-empty-names", awsINI, "", "=\n", "", 0},
	{"yaml-most-aliases", azureYAML, "m: &m " + nestedMaps(29) + "\nx: [", "1,1,*m,", "1]\n", 0},
	{"yaml-anchors", azureYAML, "x: [", "&a% 1,", "1]\n", 0},
	{"yaml-dates", azureYAML, "x: [", "2001-1,", "1]\n", 0},
	{"yaml-comment-lines", azureYAML, "x:\n", "#\n\n", "", 0},
	{"yaml-aliases-and-comments", azureYAML, mostAliases + "y:\n" + strings.Repeat("- ", 30) + "a\n", " #\n#\n", "z: 1\n", 0},
	{"yaml-repeated-field", azureYAML, "", "aadClientSecret: older\n", "", 0},
	{"yaml-deep-values", azureYAML, "x: " + strings.Repeat("[", 31), "1,", strings.Repeat("]", 31), 0},
	{"yaml-escapes", azureYAML, "x: [", `"\0\0\0",`, "1]\n", 0},
	{"yaml-like-a-manifest", openStackYAML, "kind: [", nestedMaps(29) + ",", "1]\n", 0},
	{"yaml-most-vcenters", vSphereYAML, numbered(" k%: {server: vc}\n", 248), " kz:\n", "", 0},
	{"ini-most-vcenters", vSphereINI, numbered("[VirtualCenter \"k%\"]\nserver=vc\n", 249), "a\n", "", 0},
	{"ini-long-section", openStackINI, "[" + strings.Repeat("s", 512) + "]\n", "k%\n", "", 0},
	{"ini-subsections", openStackINI, "", "[Global\"%\"]\n", "", 0},
	{"aws-long-names", awsINI, "[" + strings.Repeat("s", 512) + "]\n" + strings.Repeat("n", 512) + "=\n", " %=\n", "", 0},
	{"aws-profiles", awsINI, "", "[%]\n", "", 0},
	{"secret-too", withDenseSecret(openStackYAML), "x: [", nestedMaps(29) + ",", "1]\n", 0},
}

// numbered repeats an item, with another name for its % each time.
func numbered(item string, count int) string {
	var text strings.Builder
	for i := range count {
		text.WriteString(strings.ReplaceAll(item, "%", strconv.Itoa(i)))
	}
	return text.String()
}

// withDenseSecret gives a cloud a Secret whose clouds.yaml is close to the limit of values.
func withDenseSecret(c denseCloud) denseCloud {
	filler := "x: [" + strings.Repeat(nestedMaps(29)+",", 2500) + "]"
	c.secret = []string{"clouds.yaml=clouds: {a: {auth: {username: u, password: new}}}\n" + filler}
	return c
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
