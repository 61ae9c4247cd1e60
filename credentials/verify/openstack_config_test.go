package verify_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/wayout/wayout/credentials/verify"
)

func TestOpenStackTriesOnlyTheProvidersLogin(t *testing.T) {
	const (
		user    = keystoneConf + "username = u\npassword = SECRET\ndomain-name = d\n"
		plain   = "[Global]\ntoken = SECRET\n"
		cut     = keystonePassword + "password = SECRET;SECRET\n"
		inYAML  = "clouds: {a: {interface: internalURL, auth: {auth_url: '$URL/v3', password: SECRET, "
		noOwner = "set one of user-domain-name and user-domain-id"
	)
	north := strings.Replace(keystoneByID, "[Global]", `[Global "north"]`, 1)
	refuse := func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"error": {"message": "no"}}`, http.StatusUnauthorized)
	}
	for name, c := range map[string]struct {
		config, cloud string
		handler       http.HandlerFunc
		kind          verify.Kind
		text          string
		requests      int
	}{
		"token beside a password":   {keystonePassword + "Token = SECRET", "", nil, "skipped", "token", 0},
		"token beside a credential": {keystoneByID + "token = SECRET", "", nil, "skipped", "token", 0},

		"named section":         {plain + north, "north", nil, "", "csi", 1},
		"the only section":      {north, "", nil, "", "csi", 1},
		"no such section":       {keystoneByID + north, "south", nil, verify.Misconfigured, `no cloud named "south"`, 0},
		"plain among named":     {keystoneByID + north, "", nil, "", "only the plain [Global] was checked", 1},
		"cloud":                 {keystonePassword + "cloud = c", "", nil, "skipped", "clouds.yaml", 0},
		"cloud and use-clouds":  {keystonePassword + "cloud = c\nuse-clouds = true", "", nil, "skipped", "cloud is set", 0},
		"use-clouds alone":      {keystoneByID + "use-clouds = true", "", nil, "", "can outrank", 1},
		"cut password":          {cut, "", nil, "", "line 7 has", 2},
		"cut password, refused": {cut, "", refuse, verify.Rejected, "needs double quotes; otherwise check", 1},
		"cut to nothing":        {keystonePassword + "password = #SECRET", "", nil, verify.Misconfigured, "needs double quotes", 0},

		"internalURL":           {keystoneByID + "os-endpoint-type = internalURL", "", nil, verify.Misconfigured, "os-endpoint-type", 0},
		"upper-case interface":  {keystoneByID + "os-endpoint-type = Public", "", nil, verify.Misconfigured, "os-endpoint-type", 0},
		"internalURL in YAML":   {inYAML + "user_id: i, project_id: p}}}", "", nil, "", "csi", 2},
		"no project":            {user, "", nil, verify.Misconfigured, noOwner, 0},
		"trust with no project": {user + "trust-id = t", "", nil, verify.Misconfigured, noOwner, 0},
		"trust with a project":  {user + "trust-id = t\ntenant-id = p", "", nil, "", "csi", 2},
		"trust in YAML": {
			inYAML + "username: u, domain_name: d, project_id: p, trust_id: t}}}",
			"",
			nil,
			verify.Misconfigured,
			noOwner,
			0,
		},
		"default, no project":   {inYAML + "username: u, default_domain: d}}}", "", nil, verify.Misconfigured, noOwner, 0},
		"user id, YAML's trust": {inYAML + "user_id: i, domain_name: d, project_id: p, trust_id: t}}}", "", nil, "", "csi", 2},
	} {
		t.Run(name, func(t *testing.T) {
			if c.handler == nil {
				c.handler = grantKeystoneToken
			}
			requests, report, err := askKeystone(t, c.handler, c.config, verify.OpenStackOptions{Cloud: c.cloud})
			checkLoginOutcome(t, report, err, c.kind, c.text)
			if len(requests) != c.requests {
				t.Errorf("made %d requests, want %d", len(requests), c.requests)
			}
		})
	}
}
