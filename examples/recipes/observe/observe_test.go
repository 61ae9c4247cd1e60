package observe

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
	"github.com/wayout/wayout/wayouttest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rounds is how often sendVariedTraffic meets each outcome.
const rounds = 20

// sendVariedTraffic meets each of seven outcomes once a round, every time with
// another host or port, path and error text.
func sendVariedTraffic(ctx context.Context, t *testing.T) {
	echoStatus := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.FormValue("status"))
		w.WriteHeader(status)
	})
	for i := range rounds {
		corporate := wayouttest.NewProxy(wayouttest.Options{RequirePassword: true, Intercept: true})
		cloud := fmt.Sprintf("cloud%d.test", i)
		corporate.Serve(cloud, echoStatus)
		listed := corporate.Serve("listed.test", echoStatus) // it cuts off a direct client
		local := httptest.NewServer(echoStatus)
		rules, err := proxy.Config{
			HTTPSProxy: corporate.URL(), NoProxy: strings.TrimPrefix(listed.URL, "https://"), TrustedCA: corporate.CA.PEM,
		}.Compile()
		must(t, err)

		options := transport.Options{Observe: RecordMetrics, ObserveContext: RecordSpan}
		routed, err := transport.New(proxy.NewRouter(rules), options)
		must(t, err)
		for _, url := range []string{
			fmt.Sprintf("https://%s/%d?status=%d", cloud, i, 200+i),
			fmt.Sprintf("https://%s/%d?status=%d", cloud, i, 600+20*i),
			fmt.Sprintf("%s/%d?status=%d", local.URL, i, 400+i),
			fmt.Sprintf("https://service%d.svc/", i),
			listed.URL,
			fmt.Sprintf("scheme%d://cloud.test/", i),
		} {
			request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
			must(t, err)
			if response, err := routed.RoundTrip(request); err == nil {
				response.Body.Close()
			}
		}
		conn, err := routed.DialContext(ctx, "tcp", cloud+":443")
		must(t, err)
		conn.Close()
		routed.CloseIdleConnections()
		local.Close()
		corporate.Close()
	}
}

func TestMetricsHaveBoundedLabels(t *testing.T) {
	requests.Reset()
	durations.Reset()
	sendVariedTraffic(t.Context(), t)

	families, err := metrics.Registry.Gather()
	must(t, err)
	got := map[string]int{}
	for _, family := range families {
		if !strings.HasPrefix(family.GetName(), "wayout_") {
			continue
		}
		for _, series := range family.GetMetric() {
			name := family.GetName()
			for _, label := range series.GetLabel() {
				name += " " + label.GetName() + "=" + label.GetValue()
			}
			got[name] = int(series.GetCounter().GetValue()) + int(series.GetHistogram().GetSampleCount())
		}
	}
	want := map[string]int{
		"wayout_requests_total reason=unlisted route=proxy stage=none status=2xx":       rounds,
		"wayout_requests_total reason=unlisted route=proxy stage=none status=other":     rounds,
		"wayout_requests_total reason=unset route=direct stage=none status=4xx":         rounds,
		"wayout_requests_total reason=unlisted route=proxy stage=connect status=4xx":    rounds,
		"wayout_requests_total reason=listed route=direct stage=target-tls status=none": rounds,
		"wayout_requests_total reason=unset route=none stage=route status=none":         rounds,
		"wayout_requests_total reason=unlisted route=proxy stage=none status=none":      rounds,
		"wayout_request_duration_seconds route=proxy":                                   4 * rounds,
		"wayout_request_duration_seconds route=direct":                                  2 * rounds,
		"wayout_request_duration_seconds route=none":                                    rounds,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestSpansAreChildrenWithBoundedAttributes(t *testing.T) {
	recorder := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSampler(sdktrace.AlwaysSample()), sdktrace.WithSpanProcessor(recorder))
	start := time.Now()
	ctx, parent := provider.Tracer("test").Start(t.Context(), "reconcile")
	sendVariedTraffic(ctx, t)
	end := time.Now()

	got := map[string]int{}
	for _, span := range recorder.Ended() {
		if !span.Parent().Equal(parent.SpanContext()) {
			t.Errorf("the parent is %v, want the request's span", span.Parent().SpanID())
		}
		if span.StartTime().Before(start) || span.EndTime().After(end) || len(span.Events()) > 0 {
			t.Errorf("a span has the events %v, and lasts from %v to %v; want none, within its parent",
				span.Events(), span.StartTime(), span.EndTime())
		}
		set := attribute.NewSet(span.Attributes()...)
		attributes := strings.ReplaceAll(set.Encoded(attribute.DefaultEncoder()), "wayout.", "")
		got[fmt.Sprint(span.Name(), " ", attributes, " ", span.Status())]++
	}
	want := map[string]int{
		"wayout reason=unlisted,route=proxy,stage=none,status=2xx {Unset }":                 rounds,
		"wayout reason=unlisted,route=proxy,stage=none,status=other {Unset }":               rounds,
		"wayout reason=unset,route=direct,stage=none,status=4xx {Unset }":                   rounds,
		"wayout reason=unlisted,route=proxy,stage=connect,status=4xx {Error connect}":       rounds,
		"wayout reason=listed,route=direct,stage=target-tls,status=none {Error target-tls}": rounds,
		"wayout reason=unset,route=none,stage=route,status=none {Error route}":              rounds,
		"wayout reason=unlisted,route=proxy,stage=none,status=none {Unset }":                rounds,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestSpanLastsAsLongAsTheEvent(t *testing.T) {
	recorder := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSampler(sdktrace.AlwaysSample()), sdktrace.WithSpanProcessor(recorder))
	ctx, _ := provider.Tracer("test").Start(t.Context(), "reconcile")
	RecordSpan(ctx, transport.Event{Duration: time.Minute})
	RecordSpan(t.Context(), transport.Event{Duration: time.Hour}) // with no parent

	var got []time.Duration
	for _, span := range recorder.Ended() {
		got = append(got, span.EndTime().Sub(span.StartTime()))
	}
	if diff := cmp.Diff([]time.Duration{time.Minute}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
