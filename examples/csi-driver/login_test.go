package main

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestLogsInAsTheCheckDoes(t *testing.T) {
	const (
		conf = "[Global]\nauth-url = https://keystone.test/v3\n"
		yaml = "clouds: {a: {auth: {auth_url: 'https://keystone.test/v3', password: " + secret + ", "
	)
	for name, config := range map[string]string{
		"two domains": conf + "username = u\npassword = " + secret + "\n" +
			"user-domain-name = people\ntenant-name = p\ntenant-domain-id = 7\n",
		"trustee":                conf + "trust-id = t\ntrustee-id = u\ntrustee-password = " + secret + "\n",
		"named section":          strings.Replace(conf, "]", ` "north"]`, 1) + "user-id = u\ntenant-id = p\npassword = " + secret + "\n",
		"byte order mark":        "\ufeff" + yaml + "user_id: u, project_id: p}}}",
		"application credential": conf + "application-credential-name = c\nuser-id = u\napplication-credential-secret = " + secret + "\n",
		"default domain":         yaml + "username: u, project_name: p, default_domain: d}}}",
		"trust in YAML":          yaml + "user_id: u, trust_id: t}}}",
		"system scope":           yaml + "user_id: u, system_scope: all}}}",
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.credsPath = ""
			mountFile(t, s.cloudConfig, config)
			must(t, start(t, s.options).create(t, "a"))

			logins := s.keystone.granted()
			if len(logins) < 2 {
				t.Fatalf("got %d logins, want the check's and then the driver's", len(logins))
			}
			if diff := cmp.Diff(logins[len(logins)-2], logins[len(logins)-1]); diff != "" {
				t.Errorf("(-check +driver):\n%s", diff)
			}
		})
	}
}

func TestUsesTheRegionAndTheInterface(t *testing.T) {
	s := newSite(t)
	mountFile(t, s.cloudConfig, strings.Replace(cloudConf, "RegionOne", "RegionTwo", 1)+"os-endpoint-type = internal\n")
	c, err := newCloud(s.options, slog.New(slog.DiscardHandler))
	must(t, err)
	defer c.http.CloseIdleConnections()
	manila, err := c.client(t.Context(), nil)
	must(t, err)
	if want := "https://internal.test/v2/"; manila.Endpoint != want {
		t.Errorf("got %s, want %s", manila.Endpoint, want)
	}
}
