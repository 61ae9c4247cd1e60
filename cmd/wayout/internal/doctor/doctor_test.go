//go:build unix

package doctor

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/wayout/wayout/cmd/internal/diagnosis"
	"github.com/wayout/wayout/internal/simnet"
)

// The causes themselves are tested through the command, in internal/test/lab.

func TestAFileThatNeverOpensCannotHoldUpTheReport(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	report := Run(t.Context(), Options{ConfigPath: pipe, Timeout: 50 * time.Millisecond}, func(Result) {})
	if report.OK || !strings.Contains(report.FirstCause.Summary, "did not finish") {
		t.Errorf("got %+v", report)
	}
	if err := os.WriteFile(pipe, nil, 0o600); err != nil { // lets the reader go
		t.Fatal(err)
	}
}

func TestEachCheckIsReportedAsItEnds(t *testing.T) {
	network, release := new(simnet.Network), make(chan struct{})
	defer network.Close()
	slow := network.Serve("", nil, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-release })).Listener.Addr().String()
	var order []string
	report := Run(t.Context(),
		Options{URLs: []*url.URL{{Scheme: "http", Host: slow}, {Scheme: "ftp", Host: "a.test"}}, Timeout: time.Minute}, func(r Result) {
			if order = append(order, r.Name); len(order) == 2 {
				close(release)
			}
		})
	if order[2] != "http://"+slow || report.Checks[1].Status != diagnosis.OK || report.FirstCause.Name != "ftp://a.test" {
		t.Errorf("finished in the order %v: %+v", order, report)
	}
}
