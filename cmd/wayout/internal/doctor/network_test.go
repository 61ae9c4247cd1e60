package doctor

import (
	"errors"
	"net/url"
	"slices"
	"testing"

	"github.com/wayout/wayout/credentials/verify"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

func TestTheOtherRouteDoesNotHideTheCause(t *testing.T) {
	s, u := &setup{router: new(proxy.Router)}, &url.URL{Scheme: "https", Host: "a.test"}
	failure := func(via string, stage transport.Stage, advice string, otherStatus int) Result {
		return s.fromProbe(transport.ProbeReport{
			Route:  transport.Route{Proxy: via},
			Err:    &transport.Error{Stage: stage, Hint: "hint", Err: errors.New("refused")},
			Advice: advice, Other: &transport.ProbeReport{Status: otherStatus},
		}, u)
	}
	for _, tt := range []struct {
		via   string
		stage transport.Stage
		fix   string
	}{
		{"http://p.test", transport.StageResolve, "hint; also, advice"},
		{"http://p.test", transport.StageDial, "hint; also, advice"},
		{"https://p.test", transport.StageProxyTLS, "hint; also, advice"},
		{"http://p.test", transport.StageProxyAuth, "hint"},
		{"http://p.test", transport.StageConnect, "advice"},
		{"", transport.StageDial, "advice"},
	} {
		if got := failure(tt.via, tt.stage, "advice", 200).Fix; got != tt.fix {
			t.Errorf("%s by %q: the fix is %q, want %q", tt.stage, tt.via, got, tt.fix)
		}
	}
	r := failure("", transport.StageDial, "", 502)
	if r.Fix != "hint" || !slices.Equal(r.Facts, []verify.Fact{{Name: "other route", Value: "fails too: 502 Bad Gateway"}}) {
		t.Errorf("got %+v", r)
	}
}

func TestHintsAreGivenInTheCommandsTerms(t *testing.T) {
	for _, tt := range []struct {
		code       transport.HintCode
		hint, want string
	}{
		{
			transport.HintUnknownCA,
			"any words",
			`any words (here, with --ca-file): "wayout doctor --save-ca FILE URL" saves it, ` +
				`and "wayout exec --trust FILE" gives it to other programs`,
		},
		{transport.HintRootsKept, "any words", "any words; this client trusts only its own CA file, so --ca-file does not count"},
		{"proxy-denied", "add it to the trusted CAs; note KeepRoots", "add it to the trusted CAs; note KeepRoots"},
		{"", "", "check that the server is up, and that this is its address"},
	} {
		err := &transport.Error{HintCode: tt.code, Hint: tt.hint, Err: errors.New("refused")}
		if got := fromNetworkError(err).Fix; got != tt.want {
			t.Errorf("%q: the fix is %q, want %q", tt.code, got, tt.want)
		}
	}
}
