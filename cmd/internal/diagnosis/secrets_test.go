package diagnosis

import (
	"net/url"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestScrubHidesSecretsInEveryText(t *testing.T) {
	saying := func(text string) Result {
		r := Result{Summary: text, Fix: text, Warnings: []Warning{{Summary: text, Fix: text}}}
		r.AddFact(text, text)
		return r
	}
	var secrets Secrets
	secrets.Hide("a-token")
	secrets.HideLogin(nil)
	secrets.HideLogin(&url.URL{Host: "open.test"})
	secrets.HideLogin(&url.URL{Host: "proxy.test", User: url.UserPassword("me", "a-password")})
	got := secrets.Scrub(saying("echo: a-token and me:a-password"))
	if diff := cmp.Diff(saying("echo: xxxxx and xxxxx"), got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
