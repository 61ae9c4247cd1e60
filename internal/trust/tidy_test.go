package trust

import (
	"crypto/x509"
	"slices"
	"strings"
	"testing"

	"github.com/wayout/wayout/wayouttest"
)

func TestTidyBundlesAreReadAsAnyOther(t *testing.T) {
	a, b := string(wayouttest.NewCA("a").PEM), string(wayouttest.NewCA("b").PEM)
	for name, tt := range map[string]struct {
		text string
		tidy bool
	}{
		"two":                     {a + b, true},
		"comments":                {"# Főtanúsítvány\n" + a + "\n# b\n" + b + "#", true},
		"empty":                   {"", false},
		"cut short":               {a + b[:len(b)/2], false},
		"two in one block":        {a[:len(a)/2] + b, false},
		"commented out":           {a + "#" + b, false},
		"after a comment's CR":    {a + "# b\r" + strings.ReplaceAll(b, "\n", "\r"), false},
		"after a comment in JSON": {a + `# b\n` + strings.ReplaceAll(b, "\n", `\n`), false},
	} {
		got, tidy := Cache{}.decodeTidy([]byte(tt.text))
		want, err := decodeAny([]byte(tt.text))
		if tidy != tt.tidy || tidy && (err != nil || !slices.EqualFunc(got, want.Certs, (*x509.Certificate).Equal)) {
			t.Errorf("%s: tidy is %v, with %d certificates; the other way gives %d and %v", name, tidy, len(got), len(want.Certs), err)
		}
	}
}
