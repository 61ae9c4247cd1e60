package transport_test

import (
	"crypto/tls"
	"net/http"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/transport"
)

func TestOwnRootsAreWidenedOnlyOnRequest(t *testing.T) {
	own, given := simnet.NewCA("Own CA"), simnet.NewCA("Given CA")
	for name, tt := range map[string]struct {
		options transport.Options
		want    []string // cloud.test has the rules' CA
	}{
		"by default":    {transport.Options{}, []string{"own.test"}},
		"with a CA":     {transport.Options{CA: given.PEM}, []string{"own.test", "given.test"}},
		"KeepRoots":     {transport.Options{CA: given.PEM, KeepRoots: true}, []string{"own.test"}},
		"TrustExtraCAs": {transport.Options{CA: given.PEM, TrustExtraCAs: true}, []string{"own.test", "given.test", "cloud.test"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.Serve("own.test:443", own.Server("own.test"), echo)
			f.Serve("given.test:443", given.Server("given.test"), echo)
			base := &http.Transport{DialContext: f.Dial, TLSClientConfig: &tls.Config{RootCAs: own.Pool}}
			wrapped, err := transport.Wrap(base, f.router, tt.options)
			if err != nil {
				t.Fatal(err)
			}
			defer wrapped.CloseIdleConnections()
			var trusted []string
			for _, host := range []string{"own.test", "given.test", "cloud.test"} {
				if _, err := fetch(wrapped, "https://"+host); err == nil {
					trusted = append(trusted, host)
				} else if e := failure(t, err, transport.StageTargetTLS, "TrustExtraCAs"); e.HintCode != transport.HintRootsKept {
					t.Errorf("the hint's code for %s is %q", host, e.HintCode)
				}
			}
			if diff := cmp.Diff(tt.want, trusted); diff != "" {
				t.Errorf("trusted (-want +got):\n%s", diff)
			}
		})
	}
}
