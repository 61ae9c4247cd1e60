package main

import (
	"log/slog"
	"os"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/wayout/wayout/wayouttest"
)

const cloudsYAML = `clouds:
  only:
    region_name: RegionOne
    auth:
      auth_url: https://keystone.test/v3
      project_name: demo
      domain_name: Default
`

func TestFollowsThePassword(t *testing.T) {
	for name, config := range map[string]string{"cloud.conf": cloudConf, "clouds.yaml": cloudsYAML} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			mountFile(t, s.cloudConfig, config)
			d := start(t, s.options)
			must(t, d.create(t, "before"))

			const next = secret + ` "#;\: é`
			s.keystone.setPassword(next)
			wantStatus(t, d.create(t, "between"), codes.Unauthenticated, "refused the password")
			s.mountPassword(t, next)
			must(t, d.create(t, "after"))
		})
	}
}

func TestFollowsAConfigThatIsAlreadyMerged(t *testing.T) {
	s := newSite(t)
	s.credsPath = ""
	mountFile(t, s.cloudConfig, cloudConf+"username = csi\npassword = "+secret+"\n")
	d := start(t, s.options)
	must(t, d.create(t, "before"))

	s.keystone.setPassword(secret + "-app")
	mountFile(t, s.cloudConfig, cloudConf+"application-credential-id = 42\napplication-credential-secret = "+secret+"-app\n")
	must(t, d.create(t, "after"))
}

func TestFollowsTheCA(t *testing.T) {
	s := newSite(t)
	first, second := s.newProxy(t, wayouttest.Options{}), s.newProxy(t, wayouttest.Options{})
	front := newRelay(t, first)
	setProxy(t, front.url)
	mountFile(t, s.caFile, string(first.CA.PEM))
	d := start(t, s.options)
	must(t, d.create(t, "before"))

	front.target.Store(second)
	first.Close()
	// The first call may still meet the closed connection.
	var err error
	eventually(func() bool {
		err = d.create(t, "between")
		return err != nil && strings.Contains(err.Error(), "target-tls")
	})
	wantStatus(t, err, codes.FailedPrecondition, "unknown authority")
	mountFile(t, s.caFile, string(second.CA.PEM))
	must(t, d.create(t, "after"))
}

func TestBadUpdateKeepsTheLastGoodCredentials(t *testing.T) {
	for name, spoil := range map[string]func(*testing.T, *site){
		"wrong password": func(t *testing.T, s *site) { s.mountPassword(t, secret+"-typo") },
		"no password":    func(t *testing.T, s *site) { s.mountPassword(t, "") },
		"broken config":  func(t *testing.T, s *site) { mountFile(t, s.cloudConfig, "[Global]\npassword = \""+secret) },
		"missing config": func(t *testing.T, s *site) { must(t, os.Remove(s.cloudConfig)) },
		"wrong host": func(t *testing.T, s *site) {
			mountFile(t, s.cloudConfig, strings.Replace(cloudConf, "keystone", "typo", 1))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			d := start(t, s.options)
			must(t, d.create(t, "before"))

			spoil(t, s)
			must(t, d.create(t, "with the old token"))
			s.keystone.setPassword(secret)
			must(t, d.create(t, "with a new token"))
			if n := strings.Count(d.log.String(), "keeping the last good credentials"); n != 1 {
				t.Errorf("reported %d times, want once:\n%s", n, &d.log)
			}
			if n := s.keystone.refused(); n > 1 {
				t.Errorf("%d failed logins, which could lock the user out", n)
			}
		})
	}
}

func TestRefusedPasswordIsTriedAgainAfterThePause(t *testing.T) {
	s := newSite(t)
	c, err := newCloud(s.options, slog.New(slog.DiscardHandler))
	must(t, err)
	defer c.http.CloseIdleConnections()
	s.mountPassword(t, secret+"-early")
	for range 2 {
		if _, err := c.client(t.Context(), nil); codeOf(err) != codes.Unauthenticated {
			t.Fatalf("got %v, want a refusal", err)
		}
		s.keystone.setPassword(secret + "-early")
	}
	c.latest.tried = c.latest.tried.Add(-loginPause)
	_, err = c.client(t.Context(), nil)
	must(t, err)
}
