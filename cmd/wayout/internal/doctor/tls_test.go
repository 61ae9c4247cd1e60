package doctor

import (
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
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
