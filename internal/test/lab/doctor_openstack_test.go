package lab

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
)

func TestDoctorOnOpenStack(t *testing.T) {
	l := Join(t)
	const password, credentialSecret = `SECRET-<p&"ss>`, "SECRET-credential"
	name := "t" + strings.ToLower(rand.Text()[:8]) // the lab outlives a test run
	admin := l.KeystoneAdmin()
	newUser := func(name string) string {
		return admin("POST", "/users", fmt.Sprintf(`{"user": {"name": %q, "password": %q, "domain_id": "default"}}`, name, password))
	}
	user, trustee := newUser(name), newUser(name+"-trustee")
	project := admin("POST", "/projects", fmt.Sprintf(`{"project": {"name": %q, "domain_id": "default"}}`, name))
	role := admin("POST", "/roles", fmt.Sprintf(`{"role": {"name": %q}}`, name))
	admin("PUT", "/projects/"+project+"/users/"+user+"/roles/"+role, "")
	cinder := admin("POST", "/services", `{"service": {"type": "volumev3", "name": "cinderv3"}}`)
	defer admin("DELETE", "/services/"+cinder, "")
	admin("POST", "/endpoints", fmt.Sprintf(`{"endpoint": {"service_id": %q, "interface": "public",
		"region_id": "RegionOne", "url": "https://outside.test/v3"}}`, cinder))
	owner := l.keystoneAs(gophercloud.AuthOptions{UserID: user, Password: password, TenantID: project})
	credential := owner("POST", "/users/"+user+"/application_credentials",
		fmt.Sprintf(`{"application_credential": {"name": "csi", "secret": %q}}`, credentialSecret))
	trust := owner("POST", "/OS-TRUST/trusts", fmt.Sprintf(
		`{"trust": {"trustor_user_id": %q, "trustee_user_id": %q, "project_id": %q, "impersonation": false, "roles": [{"id": %q}]}}`,
		user, trustee, project, role))

	// In gcfg the last value wins, so each case adds only what differs.
	conf := func(login, changes string, args ...string) []string {
		text := fmt.Sprintf("[Global]\nauth-url = %s\nregion = RegionOne\nca-file = %s\n%s\n%s\n",
			l.Get("KEYSTONE"), l.Path("lab-ca.crt"), login, changes)
		return append(args, "--cloud", "openstack", "--cloud-config-file-path", l.tempFile("cloud.conf", text))
	}
	clouds := func(tls string) []string {
		text := fmt.Sprintf("clouds:\n  other: {}\n  lab:\n    %s\n    auth: {auth_url: %q, application_credential_id: %q, "+
			"application_credential_secret: %s}\n",
			tls, l.Get("KEYSTONE"), credential, credentialSecret)
		return []string{"--cloud", "openstack", "--os-cloud", "lab", "--cloud-config-file-path", l.tempFile("clouds.yaml", text)}
	}
	byPassword := fmt.Sprintf("username = %s\npassword = %q\ntenant-name = %[1]s\ndomain-name = Default", name, password)
	byCredential := "application-credential-id = " + credential + "\napplication-credential-secret = " + credentialSecret
	byTrust := fmt.Sprintf("trust-id = %s\ntrustee-id = %s\ntrustee-password = %q", trust, trustee, password)
	squid, accepted := []string{"https_proxy=" + l.Get("SQUID")}, "accepts us as "+name

	for _, d := range []diagnosis{
		{"password", squid, conf(byPassword, "", "--service", "block-storage"), "", "volumev3 at https://outside.test/v3"},
		{"auth URL with no version", squid, conf(byPassword, "auth-url = https://keystone.test:5000"), "", accepted},
		{
			"absent service",
			squid,
			conf(byPassword, "", "--service", "sharev2"),
			"",
			"disabled openstack: the credentials work, and the catalogue has no sharev2",
		},
		{"application credential", squid, clouds("cacert: " + l.Path("lab-ca.crt")), "", accepted},
		{
			"application credential by name",
			squid,
			conf(byPassword, "password = \"\"\napplication-credential-name = csi\napplication-credential-secret = "+credentialSecret),
			"",
			accepted,
		},
		{"trust", squid, conf(byTrust, ""), "", accepted + "-trustee"},
		{"verify off", squid, clouds("verify: false"), "", "certificate checks off"},
		{"tls-insecure", squid, conf(byCredential, "ca-file = \"\"\ntls-insecure = true"), "", "certificate checks off"},

		{"good credentials and no proxy", nil, conf(byPassword, "", "--service", "sharev2"), "unreachable dial", "set HTTPS_PROXY"},
		{
			"wrong proxy password",
			[]string{"https_proxy=lab:SECRET-wrong@proxy.test:3128"},
			conf(byPassword, ""),
			"unreachable proxy-auth",
			"the proxy's user name and password",
		},
		{"no CA", squid, clouds("region_name: RegionOne"), "untrusted target-tls", "cacert in clouds.yaml"},
		{
			"the config's CA outranks ours",
			squid,
			conf(byPassword, "ca-file = "+l.Path("cluster-ca.crt"), "--ca-file", l.Path("lab-ca.crt")),
			"untrusted target-tls",
			"wayout lab-ca",
		},
		{
			"intercepting proxy",
			[]string{"https_proxy=" + l.Get("SQUID_BUMP")},
			conf(byPassword, ""),
			"untrusted target-tls",
			"wayout bump-ca",
		},
		{"CA file not mounted", squid, conf(byPassword, "ca-file = "+l.Path("missing.crt")), "misconfigured", "missing.crt"},
		{"wrong password", squid, conf(byPassword, "password = SECRET-wrong"), "rejected 401", "refused the password"},
		{
			"no role on the project",
			squid,
			conf(byPassword, "tenant-name = "+l.Get("KEYSTONE_PROJECT")),
			"rejected 401",
			"projects with a role: " + name,
		},
		{
			"no such project",
			squid,
			conf(byPassword, "tenant-name = missing"),
			"rejected 401",
			"accepts the password, but gives this user no access to project missing",
		},
		{"no such trust", squid, conf(byTrust, "trust-id = missing"), "rejected 401", "no access to the trust"},
		{
			"wrong credential secret",
			squid,
			conf(byCredential, "application-credential-secret = SECRET-wrong"),
			"rejected 401",
			"refused the application credential",
		},
		{
			"deleted credential",
			squid,
			conf(byCredential, "application-credential-id = missing"),
			"rejected 404",
			"does not know the application credential",
		},
		{"wrong region", squid, conf(byPassword, "region = regionOne", "--service", "sharev2"), "misconfigured", "one of: RegionOne"},
		{
			"wrong interface",
			squid,
			conf(byPassword, "os-endpoint-type = internal", "--service", "cinderv3"),
			"misconfigured",
			"one of: public",
		},
		{"password beside a credential", squid, conf(byPassword, byCredential), "misconfigured", "no project"},
		{
			"wrong path",
			squid,
			conf(byPassword, "auth-url = https://keystone.test:5000/identity/v3"),
			"misconfigured 404",
			"not as Keystone",
		},
		{"config that does not parse", squid, conf(byPassword, `password = "SECRET-open`), "misconfigured", "line"},
	} {
		l.diagnose(d, "gAAAAA") // every Fernet token begins so
	}
}
