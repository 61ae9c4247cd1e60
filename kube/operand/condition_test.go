package operand_test

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

func ExampleSetConditions() {
	var conditions []metav1.Condition // in an operator, &object.Status.Conditions
	unreachable := &net.DNSError{Name: "keystone.example", Err: "no such host"}

	changed, recheck, err := operand.SetConditions(&conditions, operand.ConditionOptions{},
		operand.Feature{Name: "Volumes", Required: true},
		operand.Feature{Name: "Shares", Err: unreachable},
	)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("write the status:", changed, "requeue after:", recheck)
	for _, c := range conditions {
		fmt.Println(c.Type, c.Status, c.Reason)
	}
	// Output:
	// write the status: true requeue after: 0s
	// SharesDisabled True ResolveFailed
	// VolumesReady True AsExpected
	// VolumesDegraded False AsExpected
	// VolumesEstablished True HasWorked
	// Available True AsExpected
	// Degraded False AsExpected
}

type selfClassedError struct {
	reason string
	absent bool
	cause  error
}

func (e selfClassedError) Error() string  { return "the cloud said no" }
func (e selfClassedError) Reason() string { return e.reason }
func (e selfClassedError) Absent() bool   { return e.absent }
func (e selfClassedError) Unwrap() error  { return e.cause }

type unreachableError bool

func (e unreachableError) Error() string     { return "a proxy answered in its place" }
func (e unreachableError) Unreachable() bool { return bool(e) }

func failedAt(stage transport.Stage, cause error) error {
	return &transport.Error{Route: transport.Route{Target: "cloud.test:443"}, Stage: stage, Err: cause}
}

// storedConditions passes through JSON at each step, as across a restart.
type storedConditions struct {
	*testing.T
	list []metav1.Condition
}

func (s *storedConditions) set(second int, features ...operand.Feature) (changed bool, recheck time.Duration) {
	s.Helper()
	changed, recheck, err := operand.SetConditions(&s.list, operand.ConditionOptions{Now: time.Unix(1e9+int64(second), 0)}, features...)
	if problems := validation.ValidateConditions(s.list, nil); err != nil || len(problems) > 0 {
		s.Fatal(err, problems)
	}
	data, err := json.Marshal(s.list)
	s.list = nil
	if err := errors.Join(err, json.Unmarshal(data, &s.list)); err != nil {
		s.Fatal(err)
	}
	return changed, recheck
}

func (s *storedConditions) holding() string {
	var kinds []string
	for _, c := range s.list {
		if c.Status == metav1.ConditionTrue {
			kinds = append(kinds, c.Type)
		} else if strings.HasSuffix(c.Type, "Disabled") {
			s.Errorf("%s is %s, and should be gone", c.Type, c.Status)
		}
	}
	slices.Sort(kinds)
	return strings.Join(kinds, " ")
}

func TestConditionsOverTime(t *testing.T) {
	down, rejected, absent := failedAt(transport.StageDial, io.EOF), selfClassedError{reason: "Rejected"}, selfClassedError{absent: true}
	const works, waits, degraded = "Available XEstablished XReady", "Available XEstablished", "Available Degraded XDegraded XEstablished"
	type step struct {
		second  int
		err     error
		holding string
		recheck time.Duration
	}
	for name, tt := range map[string]struct {
		required bool
		steps    []step
	}{
		"never reachable": {
			false,
			[]step{{0, down, "Available XDisabled", 0}, {999, down, "Available XDisabled", 0}, {1000, nil, works, 0}},
		},
		"worked before": {
			false,
			[]step{{0, nil, works, 0}, {10, down, waits, 120}, {129, rejected, waits, 1}, {130, down, degraded, 0}, {131, nil, works, 0}},
		},
		"success resets": {false, []step{{0, nil, works, 0}, {1, down, waits, 120}, {100, nil, works, 0}, {200, down, waits, 120}}},
		"clock steps back": {
			false,
			[]step{{0, nil, works, 0}, {0, down, waits, 120}, {120, down, degraded, 0}, {60, down, degraded, 0}},
		},
		"answers and rejects": {
			false,
			[]step{
				{0, down, "Available XDisabled", 0},
				{500, rejected, "Available", 120},
				{620, rejected, "Available Degraded XDegraded", 0},
			},
		},
		"withdrawn": {false, []step{{0, nil, works, 0}, {1, absent, "Available XDisabled", 0}}},
		"cancelled": {
			false,
			[]step{{0, nil, works, 0}, {1, context.Canceled, works, 0}, {2, down, waits, 120}, {22, context.Canceled, waits, 100}},
		},
		"required, new": {
			true,
			[]step{{0, context.Canceled, "", 0}, {0, down, "", 120}, {120, absent, "Degraded XDegraded", 0}, {121, nil, works, 0}},
		},
		"required, worked": {true, []step{{0, nil, works, 0}, {1, down, waits, 120}, {121, down, "Degraded XDegraded XEstablished", 0}}},
	} {
		t.Run(name, func(t *testing.T) {
			s := storedConditions{T: t}
			for _, step := range tt.steps {
				feature := operand.Feature{Name: "X", Required: tt.required, Err: step.err}
				if _, recheck := s.set(step.second, feature); s.holding() != step.holding || recheck != step.recheck*time.Second {
					t.Fatalf("at %d s: got %q and %v, want %q and %d s", step.second, s.holding(), recheck, step.holding, step.recheck)
				}
				if changed, _ := s.set(step.second, feature); changed {
					t.Errorf("at %d s: the same result changed the status", step.second)
				}
			}
		})
	}
}

func TestConditionReasons(t *testing.T) {
	for _, tt := range []struct {
		err  error
		want string
	}{
		{failedAt(transport.StageRoute, io.EOF), "XReady RouteFailed"},
		{failedAt(transport.StageResolve, io.EOF), "XDisabled ResolveFailed"},
		{failedAt(transport.StageDial, io.EOF), "XDisabled DialFailed"},
		{failedAt(transport.StageProxyTLS, new(tls.CertificateVerificationError)), "XDisabled ProxyTLSFailed"},
		{failedAt(transport.StageProxyAuth, io.EOF), "XDisabled ProxyAuthFailed"},
		{failedAt(transport.StageConnect, io.EOF), "XDisabled ConnectFailed"},
		{failedAt(transport.StageTargetTLS, io.EOF), "XDisabled TargetTLSFailed"},
		{failedAt(transport.StageTargetTLS, new(tls.CertificateVerificationError)), "XReady TargetTLSFailed"},
		{failedAt(transport.StageTargetTLS, &net.OpError{Op: "remote error", Err: io.EOF}), "XReady TargetTLSFailed"},
		{failedAt(transport.StageRequest, io.EOF), "XDisabled RequestFailed"},
		{&net.OpError{Op: "dial", Err: io.EOF}, "XDisabled DialFailed"},
		{&net.OpError{Op: "read", Err: io.EOF}, "XDisabled RequestFailed"},
		{fmt.Errorf("checking: %w", unreachableError(true)), "XDisabled RequestFailed"},
		{unreachableError(false), "XReady Failed"},
		{context.DeadlineExceeded, "XDisabled TimedOut"},
		{errors.New(strings.Repeat("𝄞", 1<<16)), "XReady Failed"},
		{new(operand.ConflictError), "XReady OwnershipConflict"},
		{fmt.Errorf("checking: %w", selfClassedError{reason: "401 bad-password!"}), "XReady BadPassword"},
		{selfClassedError{absent: true}, "XDisabled ServiceAbsent"},
		{selfClassedError{cause: failedAt(transport.StageDial, io.EOF)}, "XDisabled DialFailed"},
		{selfClassedError{reason: "NoCloud", cause: failedAt(transport.StageDial, io.EOF)}, "XDisabled NoCloud"},
	} {
		s := storedConditions{T: t}
		s.set(0, operand.Feature{Name: "X", Err: tt.err})
		if got := s.list[0].Type + " " + s.list[0].Reason; got != tt.want {
			t.Errorf("%.80v: got %s, want %s", tt.err, got, tt.want)
		}
	}
}

func TestFeaturesCombineInAnyOrder(t *testing.T) {
	s := storedConditions{T: t}
	features := []operand.Feature{{Name: "Fine", Required: true}, {Name: "Off", Err: context.DeadlineExceeded}}
	for _, name := range []string{"B", "A", "C", "D"} {
		features = append(features, operand.Feature{Name: name, Err: errors.New(strings.Repeat("𝄞", 1<<16))})
	}
	s.set(0, features[:4]...)
	if _, recheck := s.set(100, features...); recheck != 20*time.Second {
		t.Errorf("recheck in %v, want the soonest", recheck)
	}
	s.set(300, features...)
	got := []string{string(meta.FindStatusCondition(s.list, "Available").Status), meta.FindStatusCondition(s.list, "Degraded").Reason}
	if diff := cmp.Diff([]string{"True", "AFailed"}, got); diff != "" {
		t.Error(diff)
	}
	slices.Reverse(features)
	if changed, _ := s.set(400, features...); changed {
		t.Error("the order changed the status")
	}
}

func TestConditionMessageHasTheRouteAndNoSecret(t *testing.T) {
	var network simnet.Network
	defer network.Close()
	network.Serve("proxy.test:3128", nil,
		http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	rules, err := proxy.Config{HTTPSProxy: "http://me:SECRET@proxy.test:3128"}.Compile()
	if err != nil {
		t.Fatal(err)
	}
	rt, err := transport.Wrap(&http.Transport{DialContext: network.Dial}, proxy.NewRouter(rules), transport.Options{})
	if err != nil {
		t.Fatal(err)
	}
	_, refused := (&http.Client{Transport: rt}).Get("https://SECRET@cloud.test/SECRET?token=a\"SECRET")
	for _, tt := range []struct {
		err  error
		want []string
	}{
		{refused, []string{"cloud.test:443", "proxy.test:3128", "403", "NO_PROXY"}},
		{errors.New(refused.Error()), []string{"proxy.test:3128", "NO_PROXY"}},
		{selfClassedError{cause: refused}, []string{"the cloud said no", "proxy.test:3128", "NO_PROXY"}},
		{errors.New("GET https://me:SECRET@cloud.test/v3?sig=SECRET gave 500"), []string{"cloud.test/v3 gave 500"}},
		{&url.Error{Op: "parse", URL: "cloud test?a=SECRET", Err: io.EOF}, []string{"parse"}},
	} {
		s := storedConditions{T: t}
		s.set(0, operand.Feature{Name: "X", Err: tt.err})
		for _, want := range tt.want {
			if got := s.list[0].Message; !strings.Contains(got, want) || strings.Contains(got, "SECRET") {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	}
}

func TestConditionMessageHasTheRouteOnce(t *testing.T) {
	routed := &transport.Error{Route: transport.Route{Target: "cloud.test:443"}, Stage: transport.StageDial, Err: io.EOF}
	s := storedConditions{T: t}
	s.set(0, operand.Feature{Name: "X", Err: fmt.Errorf("%s%.0w", routed.Message(), routed)})
	if diff := cmp.Diff(routed.Message(), s.list[0].Message); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyANewFailureChangesTheStatus(t *testing.T) {
	for _, tt := range []struct {
		first, second string
		changed       bool
	}{
		{"read tcp 192.0.2.9:40001->192.0.2.1:443: reset", "read tcp 192.0.2.9:51234->192.0.2.2:443: reset", false},
		{"read udp [::1]:40001->[::1]:53: refused", "read udp [::1]:40002->[::1]:53: refused", false},
		{"current time 2030-01-01T00:00:01Z is after", "current time 2030-01-01T00:05:09Z is after", false},
		{"403, req-0f8fad5b-d9cb-469f-a165-70867728950e", "403, req-7c9e6679-7425-40de-944b-e07fc1f90ae7", false},
		{"stream ID 3; CANCEL", "stream ID 15; CANCEL", false},
		{"the proxy answered 403", "the proxy answered 503", true},
		{"via http://192.0.2.1:3128", "via http://192.0.2.2:3128", true},
	} {
		s := storedConditions{T: t}
		s.set(0, operand.Feature{Name: "X", Required: true, Err: errors.New(tt.first)})
		if changed, _ := s.set(9, operand.Feature{Name: "X", Required: true, Err: errors.New(tt.second)}); changed != tt.changed {
			t.Errorf("%q after %q: changed is %v", tt.second, tt.first, changed)
		}
	}
}

func TestBadFeatureNamesChangeNothing(t *testing.T) {
	for _, name := range []string{"", "shares", "My Shares", strings.Repeat("A", 64), "Good"} {
		var list []metav1.Condition
		if _, _, err := operand.SetConditions(&list, operand.ConditionOptions{}, operand.Feature{Name: "Good"},
			operand.Feature{Name: name}); err == nil || list != nil {
			t.Errorf("%q: got %v, %v", name, list, err)
		}
	}
}

func TestAMisconfiguredRouteIsDegraded(t *testing.T) {
	const ftp = "ftp://proxy.test:21"
	for name, tt := range map[string]struct {
		config   proxy.Config
		override func(*http.Request) (*url.URL, error)
	}{
		"Strict":            {config: proxy.Config{HTTPProxy: ftp, Strict: true}},
		"Override":          {override: func(*http.Request) (*url.URL, error) { return url.Parse(ftp) }},
		"a failed Override": {override: func(*http.Request) (*url.URL, error) { return nil, io.EOF }},
		"CGI":               {config: proxy.Config{HTTPProxy: "proxy.test:1", CGI: true}},
	} {
		t.Run(name, func(t *testing.T) {
			rules, err := tt.config.Compile()
			if err != nil {
				t.Fatal(err)
			}
			rt, err := transport.Wrap(&http.Transport{DialContext: new(simnet.Network).Dial}, proxy.NewRouter(rules),
				transport.Options{Override: tt.override})
			if err != nil {
				t.Fatal(err)
			}
			resp, failure := (&http.Client{Transport: rt}).Get("http://cloud.test/")
			if failure == nil {
				resp.Body.Close()
			}
			s := &storedConditions{T: t}
			s.set(0, operand.Feature{Name: "X", Err: failure})
			s.set(120, operand.Feature{Name: "X", Err: failure})
			if got := s.holding(); got != "Available Degraded XDegraded" ||
				meta.FindStatusCondition(s.list, "Degraded").Reason != "XRouteFailed" {
				t.Errorf("got %v", s.list)
			}
		})
	}
}
