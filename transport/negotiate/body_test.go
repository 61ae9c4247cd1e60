package negotiate_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/transport/negotiate"
)

// A stream is a body that can be read only once.
type stream struct {
	io.Reader
	closes atomic.Int32
}

func (s *stream) Close() error { s.closes.Add(1); return nil }

// numbers returns text in which a lost or repeated part shows.
func numbers(size int) string {
	var text strings.Builder
	for i := 0; text.Len() < size; i++ {
		fmt.Fprintf(&text, "%063d,", i)
	}
	return text.String()[:size]
}

// post checks that the origin gets the body, whole and once.
func (o *office) post(content, kind string) {
	o.Helper()
	o.locked(func() { o.delivered = nil })
	body := &stream{Reader: strings.NewReader(content)}
	req, err := http.NewRequestWithContext(o.Context(), http.MethodPost, targets["plain"], body)
	o.check(err)
	if kind != "chunked" {
		req.ContentLength = int64(len(content))
	}
	if kind == "replayable" {
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(content)), nil }
	}
	got, err := o.do(req)
	o.check(err)
	if got != alice+" "+content {
		o.Errorf("the origin's echo has %d bytes, and differs from the %d sent", len(got), len(content))
	}
	o.locked(func() {
		if !slices.Equal(o.delivered, []string{http.MethodPost}) {
			o.Errorf("the origin got %v", o.delivered)
		}
	})
	if !simnet.Eventually(func() bool { return body.closes.Load() == 1 }) {
		o.Errorf("the body was closed %d times", body.closes.Load())
	}
}

func TestBodyReachesTheOriginOnce(t *testing.T) {
	for _, content := range []string{numbers(100), numbers(2 << 20)} {
		for _, kind := range []string{"replayable", "stream", "chunked"} {
			for _, scheme := range []string{"NTLM", "Basic"} {
				t.Run(fmt.Sprint(len(content), "/", kind, "/", scheme), func(t *testing.T) {
					o := newOffice(t, "", offering(scheme))
					o.post(content, kind) // learns the scheme
					o.post(content, kind) // reuses the connection
					o.transport.CloseIdleConnections()
					o.post(content, kind) // logs in again
				})
			}
		}
	}
}

func TestBodySurvivesAProxyThatWantsALoginForEachRequest(t *testing.T) {
	p := offering("NTLM")
	p.intercept = func(step string, _ *http.Request, conn net.Conn) bool {
		if step == "none" {
			refuse(conn, "NTLM")
		}
		return step == "none"
	}
	o := newOffice(t, "", p)
	for _, size := range []int{100, 2 << 20, 100} {
		o.post(numbers(size), "stream")
	}
}

func TestBodySurvivesAProxyThatRefusesExpect(t *testing.T) {
	p := offering("NTLM")
	p.intercept = func(_ string, req *http.Request, conn net.Conn) bool {
		expects := req.Header.Get("Expect") != ""
		if expects {
			fmt.Fprint(conn, "HTTP/1.1 417 No\r\nContent-Length: 0\r\n\r\n")
		}
		return expects
	}
	newOffice(t, negotiate.NTLM, p).post(numbers(2<<20), "stream")
}

func TestSpentBodyIsAnErrorAndIsNotSentInPart(t *testing.T) {
	p := offering("NTLM")
	p.intercept = func(step string, req *http.Request, conn net.Conn) bool {
		if step == "none" { // It takes the whole body before it asks for a login.
			fmt.Fprint(conn, "HTTP/1.1 100 Continue\r\n\r\n")
			_, _ = io.Copy(io.Discard, req.Body)
		}
		return false
	}
	o := newOffice(t, "", p)
	content := numbers(2 << 20)
	_, err := o.send(t.Context(), http.MethodPost, targets["plain"], &stream{Reader: strings.NewReader(content)})
	o.expectFailure(err, "", "send the request again")
	o.expectSteps("none, NTLM 1")
	o.post(content, "stream")
}
