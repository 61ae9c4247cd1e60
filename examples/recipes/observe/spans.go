package observe

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/wayout/wayout/transport"
)

// RecordSpan is for [transport.Options.ObserveContext]. It adds a child to the
// span in the request's context, and nothing if that has no span that is being
// recorded, so that an informer's watches start no traces.
func RecordSpan(ctx context.Context, e transport.Event) {
	parent := trace.SpanFromContext(ctx)
	if !parent.IsRecording() {
		return
	}
	// The event comes at the end, so the span is dated back.
	l, end := labelsOf(e), time.Now()
	tracer := parent.TracerProvider().Tracer("github.com/wayout/wayout")
	_, span := tracer.Start(ctx, "wayout", trace.WithTimestamp(end.Add(-e.Duration)), trace.WithAttributes(
		attribute.String("wayout.route", l.route),
		attribute.String("wayout.reason", l.reason),
		attribute.String("wayout.stage", l.stage),
		attribute.String("wayout.status", l.status),
	))
	if e.Err != nil {
		span.SetStatus(codes.Error, l.stage)
	}
	span.End(trace.WithTimestamp(end))
}
