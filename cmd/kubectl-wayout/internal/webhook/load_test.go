package webhook

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admission/v1"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/manifests"
	"github.com/wayout/wayout/internal/test/race"
	"github.com/wayout/wayout/proxy"
)

func reviewOf(t *testing.T, pod string) string {
	body, err := json.Marshal(admissionv1.AdmissionReview{TypeMeta: reviewType, Request: podRequest("shop", pod)})
	check(t, err)
	return string(body)
}

func parsedRequest(t *testing.T, pod string) *request {
	parsed, err := parseReview([]byte(reviewOf(t, pod)))
	check(t, err)
	return parsed
}

// numbered returns n items of a list, each with its number in place of "#".
func numbered(n int, item string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(item, "#", fmt.Sprint(i))
	}
	return strings.Join(items, ",")
}

func podWith(containers string) string { return `{"spec":{"containers":[` + containers + `]}}` }

func TestAPodIsInjectedOrToldItsLimit(t *testing.T) {
	longList := settingsOf(t, proxy.Config{HTTPSProxy: oldProxy, NoProxy: numbered(1000, "host-#.corp.test")})
	containers := func(n int) string { return podWith(numbered(n, `{"name":"c#"}`)) }
	list := func(field string, n int, item string) string {
		return podWith(`{"name":"app","` + field + `":[` + numbered(n, item) + `]}`)
	}
	for name, test := range map[string]struct {
		pod, refusal string
		rules        *cluster.Settings
	}{
		"many containers":     {pod: containers(300)},
		"too many to record":  {pod: containers(1000), refusal: "limit of 256 KiB for a pod's annotations"},
		"too many containers": {pod: containers(1001), refusal: "it has 1001 containers, and the limit is 1000"},
		"empty containers":    {pod: podWith(numbered(200_000, `{}`)), refusal: "it has 200000 containers, and the limit is 1000"},
		"a long list in each": {pod: containers(300), rules: longList, refusal: "limit of 3 MiB"},
		"many variables":      {pod: list("env", 30_000, `{"name":"V#","value":"x"}`)},
		"one variable, often": {pod: list("env", 30_000, `{"name":"JAVA_TOOL_OPTIONS","value":"-Dwayout.begin a -Dwayout.end #"}`)},
		"too many values":     {pod: list("args", 100_000, `""`), refusal: "fields and items of lists, and the limit is 100000"},
		"commas in a string":  {pod: list("args", 1, `"\"`+strings.Repeat(",", 200_000)+`"`)},
		"one source, often":   {pod: list("envFrom", 10_000, `{"configMapRef":{"name":"proxy"}}`)},
		"too many sources":    {pod: list("envFrom", 257, `{"configMapRef":{"name":"m#"}}`), refusal: "257 objects, and the limit is 256"},
		"a long name":         {pod: podWith(`{"name":"` + strings.Repeat("n", 1<<20) + `"}`), refusal: "has 1048576 bytes"},
		"many managed fields": {
			pod: `{"metadata":{"managedFields":[` + numbered(200_000, `{}`) + `]},"spec":{"containers":[{"name":"app"}]}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			if test.rules == nil {
				test.rules = compile(t, oldProxy, testCA)
			}
			r := newReplica(t, newFakeStore(), test.rules)
			parsed := parsedRequest(t, test.pod)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			v := r.admit(t.Context(), parsed)
			runtime.ReadMemStats(&after)
			switch {
			case test.refusal == "" && v.outcome != outcomeInjected:
				t.Errorf("got %s: %v", v.outcome, v.err)
			case test.refusal != "" && (v.outcome != outcomeRefused || !strings.Contains(message(v.err), test.refusal)):
				t.Errorf("got %s: %v", v.outcome, v.err)
			}
			if made := (after.TotalAlloc - before.TotalAlloc) >> 20; made > 200 && !race.Enabled() {
				t.Errorf("it allocated %d MiB in all", made)
			}
		})
	}
}

func TestAPodThatGetsNothingMayHaveAnySize(t *testing.T) {
	huge := `"spec":{"containers":[` + numbered(200_000, `{}`) + `]}}`
	const optedOut = `"metadata":{"labels":{"wayout.dev/inject":"disabled"}},`
	for pod, proxyURL := range map[string]string{`{` + huge: "", `{` + optedOut + huge: oldProxy} {
		response := newReplica(t, newFakeStore(), compile(t, proxyURL, nil)).review(podRequest("shop", pod))
		if !response.Allowed || response.Patch != nil {
			t.Errorf("with the proxy %q, got %v", proxyURL, response)
		}
	}
}

func TestAPodIsNotInjectedBlindlyWhenTimeRunsOut(t *testing.T) {
	r := newReplica(t, newFakeStore(), compile(t, oldProxy, nil))
	parsed := parsedRequest(t, podWith(`{"name":"app","envFrom":[{"configMapRef":{"name":"proxy"}}]}`))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if v := r.admit(ctx, parsed); v.outcome != outcomeFailed {
		t.Errorf("got %s", v.outcome)
	}
}

// postFrom starts a call, whose answer is there once the bubble is idle.
func (r replica) postFrom(peer string, body io.Reader) *httptest.ResponseRecorder {
	request := httptest.NewRequestWithContext(r.t.Context(), http.MethodPost, manifests.MutatePath, body)
	request.Header.Set("Content-Type", "application/json")
	request.RemoteAddr = peer + ":1234"
	recorder := httptest.NewRecorder()
	recorder.Code = 0
	go r.reviewHandler().ServeHTTP(recorder, request)
	synctest.Wait()
	return recorder
}

func TestLargeReviewsWaitAndHoldUpNoOrdinaryOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReplica(t, newFakeStore(), compile(t, oldProxy, nil))
		done := make(chan struct{})
		go r.large.run(t.Context(), "192.0.2.1", func() { <-done }) //nolint:errcheck // It has the first turn.
		synctest.Wait()

		post := func(peer, body string) *httptest.ResponseRecorder { return r.postFrom(peer, strings.NewReader(body)) }
		padded := reviewOf(t, plainPod) + strings.Repeat(" ", 3<<20)
		calls := []*httptest.ResponseRecorder{
			post("192.0.2.2", reviewOf(t, podWith(numbered(500, `{"name":"c#"}`)))),
			post("192.0.2.2", reviewOf(t, podWith(`{"name":"app","args":[`+numbered(ordinaryValues, `""`)+`]}`))),
			post("192.0.2.2", padded),
			post("192.0.2.1", padded),
		}
		for range maxHeld / (3 << 20) {
			post("192.0.2.1", padded)
		}
		calls = append(calls, post("192.0.2.1", reviewOf(t, plainPod)))
		statuses := func() (all []int) {
			for _, call := range calls {
				all = append(all, call.Code)
			}
			return all
		}
		if diff := cmp.Diff([]int{0, 0, 0, 429, 200}, statuses()); diff != "" {
			t.Errorf("while the lane is taken (-want +got):\n%s", diff)
		}
		if got := calls[3].Header().Get("Retry-After"); got != "1" {
			t.Errorf("got Retry-After: %q", got)
		}
		close(done)
		synctest.Wait()
		if diff := cmp.Diff([]int{200, 200, 200, 429, 200}, statuses()); diff != "" {
			t.Errorf("afterwards (-want +got):\n%s", diff)
		}
		if left := len(r.held.holders) + len(r.large.peers) + len(r.ordinary.peers); left > 0 {
			t.Errorf("%d calls are still counted", left)
		}
	})
}

func TestPeersTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, served := newLane(1, 1), make(chan string)
		for _, peer := range strings.Fields("a a a a b b") {
			go l.run(t.Context(), peer, func() { served <- peer }) //nolint:errcheck // Each gets its turn.
			synctest.Wait()
		}
		got := ""
		for range 6 {
			got += <-served
			synctest.Wait()
		}
		if want := "ababaa"; got != want {
			t.Errorf("got the order %s, want %s", got, want)
		}
	})
}

func TestAWrongHeadIsRefusedWithoutItsBody(t *testing.T) {
	r := newReplica(t, newFakeStore(), compile(t, oldProxy, nil))
	for says, spoil := range map[string]func(*http.Request){
		"the limit is 7 MiB":       func(q *http.Request) { q.ContentLength = maxReview + 1 },
		"must be application/json": func(q *http.Request) { q.Header.Del("Content-Type") },
		"more than 50 header fields": func(q *http.Request) {
			for i := range maxFields {
				q.Header.Set(fmt.Sprint("X-", i), "")
			}
		},
	} {
		request := httptest.NewRequest(http.MethodPost, manifests.MutatePath, iotest.ErrReader(io.ErrClosedPipe))
		request.Header.Set("Content-Type", "application/json")
		spoil(request)
		got := httptest.NewRecorder()
		if r.reviewHandler().ServeHTTP(got, request); !strings.Contains(got.Body.String(), says) {
			t.Errorf("got %d %s, want %q", got.Code, got.Body, says)
		}
	}
}

// A namedConn records that it was closed.
type namedConn struct {
	net.Conn
	peer   byte
	name   string
	closed *[]string
}

func (c *namedConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, c.peer)} }
func (c *namedConn) Close() error         { *c.closed = append(*c.closed, c.name); return nil }

func TestThePeerWithMostConnectionsLosesItsStillest(t *testing.T) {
	var closed []string
	hook := limitConns(4)
	open := func(peer byte, name string) net.Conn {
		conn := &namedConn{peer: peer, name: name, closed: &closed}
		hook(conn, http.StateNew)
		return conn
	}
	open(1, "the API server's")
	busy, _, gone := open(2, "busy"), open(2, "still"), open(2, "gone")
	hook(busy, http.StateActive)
	hook(gone, http.StateClosed)
	open(2, "fourth")
	open(1, "the API server's second")
	if diff := cmp.Diff([]string{"still"}, closed); diff != "" {
		t.Errorf("closed (-want +got):\n%s", diff)
	}
}
