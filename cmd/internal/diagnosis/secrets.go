package diagnosis

import (
	"net/url"
	"slices"
	"sync"

	"github.com/wayout/wayout/cmd/internal/cli"
	"github.com/wayout/wayout/internal/redact"
)

// Secrets are the values to keep out of a report, in case a server echoes them.
// The zero value is ready, and safe for concurrent use.
type Secrets struct {
	mu     sync.Mutex
	values []string
}

// Hide adds secrets.
func (s *Secrets) Hide(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.values = append(s.values, values...)
}

// HideLogin adds the login of a URL, which may be nil, as a server would echo the header.
func (s *Secrets) HideLogin(u *url.URL) {
	if u != nil && u.User != nil {
		password, _ := u.User.Password()
		s.Hide(u.User.Username() + ":" + password)
	}
}

// Clean returns text as one printable line, with no secret in it.
func (s *Secrets) Clean(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return redact.Line(redact.Values(cli.HideTypedLogins(text), s.values...), 2000)
}

// Scrub cleans each text of a result that is for people. It is the last step before printing.
func (s *Secrets) Scrub(r Result) Result {
	r.Summary, r.Fix = s.Clean(r.Summary), s.Clean(r.Fix)
	r.Facts, r.Warnings = slices.Clone(r.Facts), slices.Clone(r.Warnings)
	for i, fact := range r.Facts {
		r.Facts[i].Name, r.Facts[i].Value = s.Clean(fact.Name), s.Clean(fact.Value)
	}
	for i, w := range r.Warnings {
		r.Warnings[i].Summary, r.Warnings[i].Fix = s.Clean(w.Summary), s.Clean(w.Fix)
	}
	return r
}
