package doctor

import (
	"context"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/wayout/wayout/transport"
)

func TestAThumbprintBesideACAFileGetsANoteIfItAlonePasses(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	write := func(content []byte) string {
		path := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	caFile := "ca-file = " + write(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	thumbprint := strings.ReplaceAll(fmt.Sprintf("% X", sha256.Sum256(server.Certificate().Raw)), " ", ":")
	for name, c := range map[string]struct {
		host, ca string
		noted    bool
	}{
		"the CA passes":       {"127.0.0.1", caFile, false},
		"the name is wrong":   {"localhost", caFile, true},
		"there is no CA file": {"localhost", "", false},
	} {
		t.Run(name, func(t *testing.T) {
			config := fmt.Sprintf("[VirtualCenter %q]\nport = %d\nuser = u@d\npassword = p\nthumbprint = %s\n%s",
				c.host, server.Listener.Addr().(*net.TCPAddr).Port, thumbprint, c.ca)
			first := Run(t.Context(), Options{ConfigPath: write([]byte(config)), Timeout: time.Minute}, func(Result) {}).FirstCause
			if first == nil || first.Code != "404" {
				t.Fatalf("got %+v, want the server's own answer", first)
			}
			if noted := strings.Contains(fmt.Sprint(first.Facts), "CSI driver ignores the thumbprint"); noted != c.noted {
				t.Errorf("got %v, want a note: %t", first.Facts, c.noted)
			}
		})
	}
}

// loopbackResolver finds every name at 127.0.0.1.
type loopbackResolver struct{}

func (loopbackResolver) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
}

func TestAThumbprintCountsWhereALookUpMakesTheRouteDirect(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	sum := sha256.Sum256(server.Certificate().Raw)
	config := fmt.Sprintf("[VirtualCenter \"vcenter.test\"]\nport = %d\nuser = u@d\npassword = p\nthumbprint = %s\n",
		server.Listener.Addr().(*net.TCPAddr).Port, colonHex(sum[:]))
	first := Run(t.Context(), Options{
		Environ:    []string{"https_proxy=127.0.0.1:1", "no_proxy=127.0.0.0/8"},
		Route:      transport.Options{Resolver: loopbackResolver{}},
		ConfigPath: tempFile(t, config), Timeout: time.Minute,
	}, func(Result) {}).FirstCause
	if first == nil || first.Code != "404" {
		t.Errorf("got %+v, want the server's own answer", first)
	}
}
