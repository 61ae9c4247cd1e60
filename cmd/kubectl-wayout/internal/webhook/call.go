package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"os"
	"strconv"
	"time"
)

const (
	// maxReview has room for two objects of the API server's largest size, 3 MiB,
	// as the review of an update has.
	maxReview = 7 << 20

	// ordinaryLength is how much of a body any connection may hold. Longer ones share maxHeld.
	ordinaryLength = 60 << 10
	maxHeld        = 48 << 20

	// maxFields is for the head, in which a field of 5 bytes takes 100 to hold.
	maxFields = 50
)

// An httpError ends a call without an AdmissionReview.
type httpError struct {
	error
	status int
}

func badRequest(format string, args ...any) error {
	return httpError{fmt.Errorf(format, args...), http.StatusBadRequest}
}

var (
	errBusy     = httpError{errors.New("the webhook has too many reviews at once; try again"), http.StatusTooManyRequests}
	errTooLarge = httpError{fmt.Errorf("the review is too large: the limit is %d MiB", maxReview>>20), http.StatusRequestEntityTooLarge}
)

// A call is one request and its answer, as bytes that the caller may be slow to move.
type call struct {
	rw      http.ResponseWriter
	request *http.Request
	peer    string
	held    *room[*call]
	cancel  func() // ends the call's context
}

// hold counts a buffer until the next call of hold or release. If the call has
// to give way, the deadline ends its wait for the caller.
func (c *call) hold(buffer *bytes.Buffer, setDeadline func(time.Time) error) {
	if buffer.Len() < ordinaryLength {
		return
	}
	c.held.put(holder[*call]{c, c.peer, buffer.Cap(), func() {
		c.cancel()
		_ = setDeadline(time.Now()) // it fails only if the connection is gone
	}})
}

func (c *call) release() { c.held.remove(c) }

// read returns the body. It takes memory as the bytes come, and none for a
// request whose head shows that it is no review.
func (c *call) read(ctx context.Context) ([]byte, error) {
	if mediaType, _, _ := mime.ParseMediaType(c.request.Header.Get("Content-Type")); mediaType != "application/json" {
		err := fmt.Errorf("the Content-Type is %q, and must be application/json", mediaType)
		return nil, httpError{err, http.StatusUnsupportedMediaType}
	}
	if c.request.ContentLength > maxReview {
		return nil, errTooLarge
	}
	if len(c.request.Header) > maxFields {
		return nil, badRequest("the request has more than %d header fields", maxFields)
	}
	var body bytes.Buffer
	for {
		_, err := io.CopyN(&body, c.request.Body, ordinaryLength)
		switch {
		case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, os.ErrDeadlineExceeded):
			return nil, badRequest("reading the review: %w", err)
		case ctx.Err() != nil, errors.Is(err, os.ErrDeadlineExceeded):
			return nil, errBusy
		case body.Len() > maxReview:
			return nil, errTooLarge
		}
		c.hold(&body, http.NewResponseController(c.rw).SetReadDeadline)
		if err != nil {
			return body.Bytes(), nil
		}
	}
}

func (c *call) write(answer *bytes.Buffer) {
	c.hold(answer, http.NewResponseController(c.rw).SetWriteDeadline)
	c.rw.Header().Set("Content-Type", "application/json")
	c.rw.Header().Set("Content-Length", strconv.Itoa(answer.Len())) // chunks would take more writes
	_, _ = answer.WriteTo(c.rw)                                     // the API server reports an answer that it does not get
}

// fail answers with an error, and drops the connection with whatever is unread.
func (c *call) fail(err error) {
	status := http.StatusInternalServerError
	if failure, ok := errors.AsType[httpError](err); ok {
		status = failure.status
	}
	if status == http.StatusTooManyRequests {
		c.rw.Header().Set("Retry-After", "1") // which an API server obeys
	}
	c.rw.Header().Set("Connection", "close")
	http.Error(c.rw, message(err), status)
}
