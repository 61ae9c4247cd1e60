package domain_test

import (
	"testing"

	"github.com/wayout/wayout/internal/test/lab"
)

func TestDomainSettingsAreUnquoted(t *testing.T) {
	l := lab.Join(t)
	l.StartDomain()
	if got, want := l.Get("NTLM_USER"), `LAB\alice`; got != want {
		t.Errorf("got the user %s, want %s", got, want)
	}
}
