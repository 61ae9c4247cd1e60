package doctor

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/wayout/wayout/cmd/internal/diagnosis"
	"github.com/wayout/wayout/credentials/verify"
	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/sidecar"
	"github.com/wayout/wayout/transport"
)

// Behind a relay, as in a pod or with "wayout serve", doctor takes the clients' way through it.
// Only the relay knows the real proxy, so it is asked for the cause of a failure.

const relayLog = `"kubectl logs POD -c ` + sidecar.Name + `"`

// probe tries a URL, and gives the result beside the report.
func (s *setup) probe(ctx context.Context, t *transport.Transport, u *url.URL, otherRoute bool) (transport.ProbeReport, Result) {
	addr, inPod := sidecar.Address(s.router.Load().Route(u).Proxy())
	report := transport.Probe(ctx, t, u, transport.ProbeOptions{OtherRoute: otherRoute && !inPod})
	r := s.fromProbe(report, u)
	quote := func(addr, whose, fix string) {
		if stage, cause := askRelay(ctx, addr, report.Target, u.Scheme); cause != "" {
			steps := r.Steps
			r = diagnosis.Fail(verify.Unreachable, stage, whose+" reports: "+cause, fix)
			r.Steps = steps
		}
	}
	switch {
	case !inPod:
		if via, err := url.Parse(report.Proxy); err == nil && diagnosis.RelayFailed(report.Err) {
			quote(via.Host, "the relay at "+via.Host, "mend that where wayout serve or exec gets its settings and login")
		}
	case r.Code == string(transport.StageDial):
		r.Summary, r.Fix = "the pod's relay does not listen at "+addr, relayLog+" says why it is not running"
	case r.Code == string(transport.StageConnect), r.Code == string(transport.StageProxyAuth), report.Status >= 400:
		quote(addr, "the pod's relay", "mend the settings that the pod was injected with; its relay follows them with no restart")
	}
	return report, r
}

// askRelay asks for a target again, and returns the relay's own account if that fails.
func askRelay(ctx context.Context, addr, target, scheme string) (stage, cause string) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return "", ""
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Host: target}}
	if scheme == "http" {
		request = &http.Request{Method: http.MethodGet, URL: &url.URL{Scheme: scheme, Host: target, Path: "/"}}
	}
	if request.WriteProxy(conn) != nil {
		return "", ""
	}
	answer, err := http.ReadResponse(bufio.NewReader(conn), request) //nolint:bodyclose // That would wait for a tunnel's end.
	if err != nil || answer.Header.Get(fault.StageHeader) == "" || answer.StatusCode == http.StatusProxyAuthRequired {
		return "", ""
	}
	text, _ := io.ReadAll(io.LimitReader(answer.Body, 4<<10)) // A part of it is better than none.
	return answer.Header.Get(fault.StageHeader), strings.TrimPrefix(strings.TrimSpace(string(text)), fault.Prefix)
}
