package main

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/gophercloud/gophercloud/v2"
)

func TestBothFormatsGiveTheSameLogin(t *testing.T) {
	wantAuth := gophercloud.AuthOptions{
		IdentityEndpoint: "https://keystone.test/v3", Username: "csi", Password: "0123", DomainName: "people",
		Scope: &gophercloud.AuthScope{ProjectName: "demo", DomainID: "7"},
	}
	wantWhere := gophercloud.EndpointOpts{Region: "two", Availability: gophercloud.AvailabilityInternal}
	for _, config := range []string{`# a comment
[Global]
auth-url = https://keystone.test/v3
username = csi
password = 0123
user-domain-name = people
tenant-name = demo
tenant-domain-id = 7
region = two
os-endpoint-type = internalURL
[LoadBalancer]
enabled = true
`, `clouds:
  other: {region_name: one}
  openstack:
    region_name: two
    interface: internal
    auth: {auth_url: "https://keystone.test/v3", username: csi, password: 0123,
      user_domain_name: people, project_name: demo, project_domain_id: 7}
`} {
		auth, where, err := parseConfig([]byte(config))
		must(t, err)
		if diff := cmp.Diff(wantAuth, auth) + cmp.Diff(wantWhere, where); diff != "" {
			t.Errorf("%s(-want +got):\n%s", config, diff)
		}
	}
}

func TestBadConfigIsRefusedUnquoted(t *testing.T) {
	for _, config := range []string{"", "[Global]\npassword = \"" + secret, "clouds: " + secret, "clouds: {a: {}, b: {}}"} {
		if _, _, err := parseConfig([]byte(config)); err == nil || strings.Contains(err.Error(), secret) {
			t.Errorf("%q gave %v", config, err)
		}
	}
}
