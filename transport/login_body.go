package transport

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxReplay = 1 << 20  // how much of a body is kept to send again
	smallBody = 64 << 10 // how much a proxy can be expected to take before it answers
)

var errBodySpent = errors.New("the proxy asked for a login after more than 1 MiB of a body that cannot be read again; " +
	"the target got none of it, so send the request again")

// A replayBody lets a request's body be sent again after a 407. It uses the
// request's GetBody, or else keeps the first maxReplay bytes as they are read.
type replayBody struct {
	req    *http.Request
	opened bool
	users  atomic.Int32 // open readers, and one until finish; the last closes req.Body

	reading sync.Mutex // held for a read, which an earlier try may still be in
	kept    []byte
	err     error // that ended req.Body

	mu     sync.Mutex
	latest *replayReader // the only one that may read on
	spent  bool          // more was handed out than is kept
}

// newReplayBody returns nil for a request that has no body.
func newReplayBody(req *http.Request) *replayBody {
	if req.Body == nil || req.Body == http.NoBody {
		return nil
	}
	b := &replayBody{req: req}
	b.users.Store(1)
	return b
}

// large reports whether the body's length is unknown, or more than smallBody.
func (b *replayBody) large() bool { return b.req.ContentLength <= 0 || b.req.ContentLength > smallBody }

// open returns the body from its start.
func (b *replayBody) open() (io.ReadCloser, error) {
	if b.opened && b.req.GetBody != nil {
		return b.req.GetBody()
	}
	b.opened = true
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.spent {
		return nil, errBodySpent
	}
	b.users.Add(1)
	b.latest = &replayReader{body: b}
	return b.latest, nil
}

// finish says that there will be no more tries. It does nothing for a nil body.
func (b *replayBody) finish() {
	if b != nil {
		b.release()
	}
}

func (b *replayBody) release() {
	if b.users.Add(-1) == 0 {
		b.req.Body.Close()
	}
}

// A replayReader is one try's view of a replayBody.
type replayReader struct {
	body   *replayBody
	offset int // in body.kept
	closed sync.Once
}

func (r *replayReader) Read(p []byte) (int, error) {
	b := r.body
	if b.req.GetBody != nil {
		return b.req.Body.Read(p) // Later tries get bodies of their own.
	}
	b.reading.Lock()
	defer b.reading.Unlock()
	b.mu.Lock()
	replaced := b.latest != r
	b.mu.Unlock()
	switch {
	case replaced:
		return 0, http.ErrBodyReadAfterClose
	case r.offset < len(b.kept):
		n := copy(p, b.kept[r.offset:])
		r.offset += n
		return n, nil
	case b.err != nil:
		return 0, b.err
	}
	n, err := b.req.Body.Read(p)
	b.err = err

	b.mu.Lock()
	defer b.mu.Unlock()
	// If another try began during the read, it needs these bytes, whatever the limit.
	if b.latest == r && (b.spent || len(b.kept)+n > maxReplay) {
		b.spent, b.kept = true, nil
	} else {
		b.kept = append(b.kept, p[:n]...)
	}
	r.offset = len(b.kept)
	return n, err
}

func (r *replayReader) Close() error {
	r.closed.Do(r.body.release)
	return nil
}

// A gatedBody pauses once a response begins, until its status is known.
// Whatever Expect says, net/http sends the body after a 407 that keeps the
// connection open.
type gatedBody struct {
	io.ReadCloser
	answered atomic.Bool
	decided  chan struct{}
	refused  bool // set before decided is closed
}

// gateBody returns req with a gate on its body. The caller must call decide.
func gateBody(req *http.Request) (*http.Request, *gatedBody) {
	g := &gatedBody{ReadCloser: req.Body, decided: make(chan struct{})}
	req = req.WithContext(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
		GotFirstResponseByte: func() { g.answered.Store(true) },
		Got100Continue:       func() { g.answered.Store(false) },
	}))
	req.Body = g
	return req, g
}

func (g *gatedBody) decide(refused bool) {
	g.refused = refused
	close(g.decided)
}

func (g *gatedBody) Read(p []byte) (int, error) {
	if g.answered.Swap(false) {
		select {
		case <-g.decided:
			if g.refused {
				return 0, http.ErrBodyReadAfterClose
			}
		case <-time.After(time.Second): // The response is an interim one, or broke off.
		}
	}
	return g.ReadCloser.Read(p)
}
