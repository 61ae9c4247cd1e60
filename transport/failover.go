package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/hostport"
	"github.com/wayout/wayout/internal/redact"
)

const (
	// deadLifetime is how long a proxy that could not be reached is tried last.
	deadLifetime = 30 * time.Second

	// A caller that gives up on a dial after this long has shown the proxy to be
	// dead. Otherwise callers with short deadlines would never get past it.
	deadAfter = 2 * time.Second

	maxDead = 256
)

// A scriptRoutes says where one route stands in the list from [Options.PAC]. It
// never changes, since dials that outlive their request still read it.
type scriptRoutes struct {
	rest    []*url.URL // still to try; nil stands for direct
	earlier []*Error   // why the routes before this one failed
}

// routeByScript completes r from Options.PAC, unless the rules exempt its host.
func (g *generation) routeByScript(ctx context.Context, r route) (route, error) {
	if decision, exempt := r.rules.Exempt(r.url); exempt {
		r.decision = decision
		return r, decision.Err()
	}
	r.script = new(scriptRoutes)
	proxies, err := g.options.PAC(untraced(ctx), r.url)
	if err != nil {
		return r, err
	}
	if len(proxies) == 0 {
		return r, errors.New("the PAC script gave no route")
	}
	return r.first(g.dead.last(proxies), nil), nil
}

// first returns r by way of the first of proxies.
func (r route) first(proxies []*url.URL, earlier []*Error) route {
	r.script = &scriptRoutes{rest: proxies[1:], earlier: earlier}
	r.override = r.withLogin(proxies[0])
	return r
}

// withLogin gives a script's proxy the login that the settings have for the same
// host. A script can name any host, so no other gets it, and a login that was
// meant to travel under TLS never goes without.
func (r route) withLogin(via *url.URL) *url.URL {
	if via == nil || via.User != nil {
		return via
	}
	result := *via
	for _, scheme := range []string{r.url.Scheme, "https", "http"} {
		set := r.rules.Route(&url.URL{Scheme: scheme, Host: r.url.Host}).ProxyURL()
		if set == nil || set.User == nil || !strings.EqualFold(set.Hostname(), via.Hostname()) ||
			set.Scheme == "https" && via.Scheme != "https" {
			continue
		}
		samePort := hostport.FromURL(set) == hostport.FromURL(via)
		if samePort || result.User == nil {
			result.User = set.User
		}
		if samePort {
			break
		}
	}
	return &result
}

// describe gives a script's route in words, with each that failed before it.
func (s *scriptRoutes) describe(via *url.URL) string {
	text := "direct (PAC script"
	if via != nil {
		text = "through " + redact.URL(via) + " (PAC script"
	}
	for _, e := range s.earlier {
		how := "direct"
		if e.Proxy != "" {
			how = e.Proxy
		}
		text += fmt.Sprintf("; tried %s before: %s: %v", how, e.Stage, e.Err)
	}
	return text + ")"
}

// failOver calls try with each of a script's routes in turn, for as long as the
// first hop cannot be reached. It returns the last route that it tried.
// canRepeat is asked before each further try.
func (t *Transport) failOver(ctx context.Context, r route, try func(route) error, canRepeat func() bool) (route, error) {
	for {
		start := time.Now()
		err := try(r)
		failure := asError(err)
		unreached := failure != nil && failure.Route == r.public() && neverReached(failure)
		if r.override != nil && (ctx.Err() == nil || time.Since(start) >= deadAfter) {
			t.dead.record(r.override, unreached)
		}
		if !unreached || ctx.Err() != nil || len(r.script.rest) == 0 || !canRepeat() {
			return r, err
		}
		r = r.first(r.script.rest, append(slices.Clip(r.script.earlier), failure))
	}
}

// neverReached reports whether a route failed before its first hop said anything.
// A refusal, even the dialer's own, or a bad certificate is an answer, which must
// not be gone around.
func neverReached(e *Error) bool {
	if errors.As(e.Err, new(fault.DialRefusal)) {
		return false
	}
	if e.Stage == StageProxyTLS {
		broken := e.Timeout() || isEOF(e.Err) || errors.As(e.Err, new(*net.OpError))
		return broken && remoteAlert(e.Err) == nil && !errors.As(e.Err, new(*tls.CertificateVerificationError))
	}
	return e.Stage == StageResolve || e.Stage == StageDial
}

// sendByScript sends a request by the first of a script's routes that can be reached.
func (g *generation) sendByScript(req *http.Request, r route) (_ route, resp *http.Response, err error) {
	var body *heldBody // that of the latest try, if the request has one
	r, err = g.failOver(req.Context(), r, func(r route) (err error) {
		attempt := *req
		if req.Body != nil && req.Body != http.NoBody {
			body = &heldBody{body: req.Body}
			attempt.Body = body
		}
		resp, err = g.sendBy(&attempt, r) //nolint:bodyclose // It is returned.
		return err
	}, func() bool { return body == nil || body.takeBack() })
	if body != nil {
		body.release()
	}
	if resp != nil {
		resp.Request = req
	}
	return r, resp, err
}

// A heldBody lends a request's body to one try. net/http closes a body even when
// the dial fails, so Close is put off while another try could still use it.
type heldBody struct {
	body io.ReadCloser

	mu        sync.Mutex
	committed bool // the body belongs to this try for good
	closed    bool // the try is done with it, or it was taken back
}

func (b *heldBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	closed := b.closed
	b.committed = b.committed || !closed
	b.mu.Unlock()
	if closed {
		return 0, http.ErrBodyReadAfterClose
	}
	return b.body.Read(p)
}

func (b *heldBody) Close() error {
	b.mu.Lock()
	due := b.committed && !b.closed
	b.closed = true
	b.mu.Unlock()
	if due {
		return b.body.Close()
	}
	return nil
}

// takeBack ends the loan, and reports false if it is too late for that.
func (b *heldBody) takeBack() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = b.closed || !b.committed
	return !b.committed
}

// release leaves the body to this try, and does the Close that was put off.
func (b *heldBody) release() {
	b.mu.Lock()
	due := b.closed && !b.committed
	b.committed = true
	b.mu.Unlock()
	if due {
		b.body.Close()
	}
}

// deadProxies remembers which proxies could not be reached a moment ago, so that
// each request does not wait for them again.
type deadProxies struct {
	mu    sync.Mutex
	until map[string]time.Time
}

func deadKey(via *url.URL) string { return via.Scheme + "://" + via.Host }

// record notes whether a proxy is dead.
func (d *deadProxies) record(via *url.URL, dead bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !dead {
		delete(d.until, deadKey(via))
		return
	}
	if d.until == nil || len(d.until) >= maxDead {
		d.until = map[string]time.Time{}
	}
	d.until[deadKey(via)] = time.Now().Add(deadLifetime)
}

// last returns proxies with the dead ones moved to the end. They stay on the
// list, since one may have come back when all else fails.
func (d *deadProxies) last(proxies []*url.URL) []*url.URL {
	d.mu.Lock()
	defer d.mu.Unlock()
	var live, dead []*url.URL
	for _, via := range proxies {
		if via != nil && time.Now().Before(d.until[deadKey(via)]) {
			dead = append(dead, via)
		} else {
			live = append(live, via)
		}
	}
	return append(live, dead...)
}
