package main

import (
	"strings"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
)

func TestFailuresReachCallsAndProbe(t *testing.T) {
	tests := []struct {
		name  string
		spoil func(*testing.T, *site)
		code  codes.Code
		text  string
	}{
		// The proxy answers 403 for a name under .svc, and NO_PROXY is empty.
		{name: "the proxy denies Keystone", code: codes.FailedPrecondition, text: "403",
			spoil: func(t *testing.T, s *site) {
				mountFile(t, s.cloudConfig, strings.Replace(cloudConf, "keystone.test", "keystone.denied.svc", 1))
			}},
		{name: "the proxy denies Manila", code: codes.FailedPrecondition, text: "403",
			spoil: func(_ *testing.T, s *site) { s.keystone.manila = "https://manila.denied.svc/v2" }},
		{name: "wrong proxy password", code: codes.FailedPrecondition, text: "proxy-auth",
			spoil: func(t *testing.T, s *site) { setProxy(t, strings.Replace(s.proxy.URL(), "@", "-typo@", 1)) }},
		{name: "Manila is down", code: codes.Unavailable, text: "down.test:443 through",
			spoil: func(_ *testing.T, s *site) { s.keystone.manila = "https://down.test/v2" }},
		{name: "no CA", code: codes.FailedPrecondition, text: "unknown authority",
			spoil: func(_ *testing.T, s *site) { s.caFile = "" }},
		{name: "wrong password", code: codes.Unauthenticated, text: "refused the password",
			spoil: func(t *testing.T, s *site) { s.mountPassword(t, secret+"-typo") }},
		{name: "incomplete Secret", code: codes.FailedPrecondition, text: "OS_PASSWORD",
			spoil: func(t *testing.T, s *site) { s.mountPassword(t, "") }},
		{name: "no share service", code: codes.FailedPrecondition, text: "no sharev2",
			spoil: func(_ *testing.T, s *site) { s.keystone.manila = "" }},
		{name: "no domain", code: codes.FailedPrecondition, text: "user-domain-name",
			spoil: func(t *testing.T, s *site) {
				mountFile(t, s.cloudConfig, strings.Replace(cloudConf, "domain-name = Default\n", "", 1))
			}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			s := newSite(t)
			tt.spoil(t, s)
			d := start(t, s.options)
			wantStatus(t, d.create(t, "a"), tt.code, tt.text)

			probe, err := d.Probe(t.Context(), &csi.ProbeRequest{})
			if tt.code != codes.Unavailable {
				wantStatus(t, err, codes.FailedPrecondition, tt.text)
			} else if probe.GetReady() == nil || probe.GetReady().GetValue() || !strings.Contains(d.log.String(), "not ready") {
				t.Errorf("Probe gave %v, %v; want it not ready, and the reason logged", probe, err)
			}
		})
	}
}

func TestProbeIsReady(t *testing.T) {
	probe, err := start(t, newSite(t).options).Probe(t.Context(), &csi.ProbeRequest{})
	if !probe.GetReady().GetValue() {
		t.Errorf("Probe gave %v, %v", probe, err)
	}
}
