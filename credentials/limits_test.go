package credentials_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/wayout/wayout/credentials"
)

func TestAConfigPastALimitIsRefusedCheaply(t *testing.T) {
	long := strings.Repeat("x", 300_000)
	longSecret := func(c denseCloud) denseCloud {
		c.secret = []string{c.secret[0], c.secret[1] + long}
		return c
	}
	const grows = "with the new values it would be larger than the limit of "
	for name, tc := range map[string]struct {
		denseCloud
		rest, want string
	}{
		"tiny values":            {azureYAML, "x: [" + strings.Repeat("?a,", 340_000) + "]", "limit of 200000 characters"},
		"empty items":            {azureYAML, "x:\n" + strings.Repeat("-\n", 500_000), "limit of 200000 characters"},
		"comments":               {azureYAML, strings.Repeat(" #\n#\n", 200_000), "limit of 200000 characters"},
		"values":                 {azureYAML, "x: [" + strings.Repeat("1,", 150_000) + "]", "limit of 150000 values"},
		"aliases":                {azureYAML, "m: &m " + nestedMaps(29) + "\nx: [" + strings.Repeat("*m,", 2600) + "]", "150000 values"},
		"a long tag":             {azureYAML.after("%TAG ! " + long + "\n---\n"), "x: [" + strings.Repeat("!a 1,", 9000) + "]", "%TAG"},
		"INI lines":              {openStackINI, strings.Repeat("a\n", 500_000), "limit of 150000 lines"},
		"a long section":         {openStackINI, "[" + long + "]\n" + strings.Repeat("a\n", 100_000), "512 bytes for a name"},
		"a long profile":         {awsINI, "[" + long + "]\n" + strings.Repeat("a=1\n", 100_000), "512 bytes for a name"},
		"a long parent":          {awsINI, long + "=\n" + strings.Repeat(" a=1\n", 100_000), "512 bytes for a name"},
		"vCenters":               {vSphereYAML, numbered(" k%: {server: vc}\n", 250), "limit of 250 vCenters"},
		"a repeated YAML field":  {longSecret(azureYAML), strings.Repeat("aadClientSecret: a\n", 5000), grows + "1 MiB"},
		"a repeated YAML parent": {longSecret(vSphereYAML), strings.Repeat(" vc: {server: vc}\n", 5000), grows + "1 MiB"},
		"a repeated INI field":   {longSecret(openStackINI), strings.Repeat("password=\n", 5000), grows + "1 MiB"},
		"a shared password":      {longSecret(vSphereINI), numbered("[VirtualCenter \"%\"]\nserver=vc\n", 240), grows + "1 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			config, source := []byte(tc.head+tc.rest), keys(tc.secret...)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := credentials.Merge(t.Context(), tc.cloud, config, source)
			runtime.ReadMemStats(&after)
			wantRefusal(t, err, tc.want)
			if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 100e6 {
				t.Errorf("it allocated %d MB", allocated/1e6)
			}
		})
	}
}

// after returns the cloud with text before its config's start.
func (c denseCloud) after(text string) denseCloud {
	c.head = text + c.head
	return c
}
