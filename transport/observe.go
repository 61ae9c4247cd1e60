package transport

import (
	"context"
	"log/slog"
	"net/http"
	"time"
)

// An Event is the outcome of one request or dial. It holds no password, path,
// query or header.
//
// It ends at the response's headers, so it has neither the time that the body takes
// nor a failure in it. A response with any status is a success, even a refusal that an
// intercepting proxy sends inside the tunnel. A cancelled request is a failure at the
// stage that it had reached. A library that only dials, as gRPC does, gives an event
// for each connection and not for each call.
type Event struct {
	Route
	Stage    Stage         // where it failed; empty on success
	Status   int           // of the response, or of the proxy's refusal
	Duration time.Duration // until the response's headers, the open connection or the failure
	Err      error
}

// observe reports a request or dial to the observers and the logger in Options.
func (t *Transport) observe(ctx context.Context, r route, start time.Time, resp *http.Response, err error) {
	log := t.options.Logger
	logged := log != nil && log.Enabled(ctx, slog.LevelDebug)
	if !logged && t.options.Observe == nil && t.options.ObserveContext == nil {
		return
	}
	e := Event{Route: r.public(), Duration: time.Since(start), Err: err}
	if failure := asError(err); failure != nil {
		e.Stage, e.Status = failure.Stage, failure.Status
	} else if resp != nil {
		e.Status = resp.StatusCode
	}
	if t.options.Observe != nil {
		t.options.Observe(e)
	}
	if t.options.ObserveContext != nil {
		t.options.ObserveContext(ctx, e)
	}
	if logged {
		attrs := []slog.Attr{
			slog.String("target", e.Target), slog.String("proxy", e.Proxy), slog.String("reason", string(e.Reason)),
			slog.String("rule", e.Rule), slog.Int("status", e.Status), slog.Duration("duration", e.Duration),
		}
		if err != nil {
			attrs = append(attrs, slog.String("stage", string(e.Stage)), slog.String("error", err.Error()))
		}
		log.LogAttrs(ctx, slog.LevelDebug, "wayout: routed", attrs...)
	}
}
