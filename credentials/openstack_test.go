package credentials_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/credentials"
)

// A Secret with a user and a password, and a cloud.conf that has the same.
const (
	openrcLogin = "OS_USERNAME=u|OS_PASSWORD=$"
	manilaLogin = "os-userName=u|os-password=$"
	confLogin   = "username=u\npassword=$\n"
	cloudConf   = "[Global]\n" + confLogin
)

// cloudsWith returns a clouds.yaml with the same login, and more fields in its auth.
func cloudsWith(fields string) string {
	return "clouds: {a: {auth: {username: u, password: $" + fields + "}}}"
}

// added returns the lines that a merge writes for "name=value" pairs.
func added(pairs ...string) string {
	var lines strings.Builder
	for _, pair := range pairs {
		lines.WriteString(strings.Replace(pair, "=", ` = "`, 1) + "\"\n")
	}
	return lines.String()
}

func TestOpenStackClearsAToken(t *testing.T) {
	checkDecisions(t, openstack, map[string]decision{
		"every spelling": {config: cloudConf + "token=$2\n[global]\nTOKEN = \"$3\"\n", secret: openrcLogin, want: cloudConf + "[global]\n"},
		"for an application credential": {
			config: "[Global]\nToken=$2\n",
			secret: "OS_APPLICATION_CREDENTIAL_ID=1|OS_APPLICATION_CREDENTIAL_SECRET=$",
			want:   "[Global]\n" + added("application-credential-id=1", "application-credential-secret=$"),
		},
	})
}

func TestOpenStackEditsOneSection(t *testing.T) {
	const (
		old    = "username=v\npassword=$2\ntoken=$3\n"
		plain  = "[Global]\n"
		north  = "[global \"north\"]\n"
		south  = "[Global \"south\"]\n"
		merged = "username=\"u\"\npassword=\"$\"\n"
	)
	named := credentials.OpenStack(credentials.OpenStackOptions{Cloud: "north"})
	checkDecisions(t, named, map[string]decision{
		"the named one": {
			config: plain + old + north + old + south + old,
			secret: openrcLogin,
			want:   plain + old + north + merged + south + old,
		},
		"repeated": {
			config: north + old + south + old + north + "token=$4\n",
			secret: openrcLogin,
			want:   north + merged + south + old + north,
		},
		"no such name":        {config: plain + old + south + old, secret: openrcLogin, refusal: `no cloud named "north"`},
		"another letter case": {config: "[Global \"North\"]\n", secret: openrcLogin, refusal: `no cloud named "north"`},
		"only a plain one":    {config: cloudConf, secret: openrcLogin},
		"another's cloud key": {config: plain + "cloud=c\n" + north + confLogin, secret: openrcLogin},
		"its own cloud key":   {config: north + confLogin + "cloud=c\n", secret: openrcLogin, refusal: "cloud or use-clouds is set"},
		"unnamed, with a plain": {
			cloud:  openstack,
			config: plain + old + north + old,
			secret: openrcLogin,
			want:   plain + merged + north + old,
		},
		"unnamed, the only one": {cloud: openstack, config: north + old, secret: openrcLogin, want: north + merged},
		"unnamed, of two":       {cloud: openstack, config: north + south, secret: openrcLogin, refusal: "name the one to use"},
	})
}

func TestOpenStackRefusesACloudsYAMLThatWins(t *testing.T) {
	const refusal = "cloud or use-clouds is set"
	checkDecisions(t, openstack, map[string]decision{
		"cloud":               {config: cloudConf + "Cloud=c\n", secret: openrcLogin, refusal: refusal},
		"cloud and the flag":  {config: cloudConf + "cloud=c\nuse-clouds=true\n", secret: openrcLogin, refusal: refusal},
		"cloud emptied later": {config: cloudConf + "cloud=c\ncloud=\n", secret: openrcLogin},
		"use-clouds alone":    {config: cloudConf + "use-clouds=on\n", secret: openrcLogin, refusal: refusal},
		"use-clouds, bare":    {config: cloudConf + "use-clouds\n", secret: openrcLogin, refusal: refusal},
		"use-clouds off":      {config: cloudConf + "use-clouds=false\n", secret: openrcLogin},
	})
}

func TestAnOldTrustStaysOnlyAsTheSameUsersScope(t *testing.T) {
	const trust, refusal = "trust-id=t\n", "it has a trust"
	checkDecisions(t, openstack, map[string]decision{
		"the same user": {config: cloudConf + trust, secret: openrcLogin},
		"the same trustee": {
			config: "[Global]\ntrustee-id=1\ntrustee-password=$2\n" + trust,
			secret: "OS_USER_ID=1|OS_PASSWORD=$",
			want:   "[Global]\n" + trust + added("user-id=1", "password=$"),
		},
		"a project": {config: cloudConf + trust, secret: openrcLogin + "|OS_PROJECT_ID=p", want: cloudConf + added("tenant-id=p")},
		"a project, in a clouds.yaml": {
			config: cloudsWith(", trust_id: t, project_id: p"),
			secret: openrcLogin + "|OS_PROJECT_ID=p",
			want:   cloudsWith(", project_id: p"),
		},
		"another user":    {config: cloudConf + trust, secret: "OS_USERNAME=v|OS_PASSWORD=$", refusal: refusal},
		"another trustee": {config: cloudConf + trust + "trustee-id=1\n", secret: openrcLogin, refusal: refusal},
		"another domain": {
			config:  cloudConf + trust + "user-domain-id=d\n",
			secret:  openrcLogin + "|OS_USER_DOMAIN_ID=e",
			refusal: refusal,
		},
		"no user": {config: "[Global]\n" + trust, secret: openrcLogin, refusal: refusal},
	})
}

func TestNoOldLoginSurvivesElsewhereInACloudsYAML(t *testing.T) {
	entry := func(fields string) string { return "clouds: {a: {" + fields + "auth: {username: u, password: $}}}" }
	region := func(auth string) string { return entry("regions: [r, {name: s, values: {auth: {" + auth + "}}}], ") }
	checkDecisions(t, openstack, map[string]decision{
		"a type with no password": {config: entry("auth_type: v3oidcclientcredentials, "), secret: openrcLogin, want: entry("")},
		"a type with a password":  {config: entry("auth_type: v3oidcpassword, "), secret: openrcLogin},
		"a user id outside auth":  {config: entry("user_id: 1, "), secret: openrcLogin, refusal: "user_id outside auth"},
		"a trust outside auth":    {config: entry("trust-id: t, "), secret: openrcLogin, refusal: "trust_id outside auth"},
		"a name that auth beats":  {config: entry("username: v, "), secret: openrcLogin},
		"a project of its own":    {config: entry("project_id: p, "), secret: openrcLogin},
		"hyphens": {
			config:  cloudsWith(", project-id: p"),
			secret:  openrcLogin + "|OS_PROJECT_NAME=q",
			refusal: "project_id",
		},
		"a region's password": {config: region("password: $2"), secret: openrcLogin, refusal: "regions have password"},
		"a region's token":    {config: region("token: $2"), secret: openrcLogin, refusal: "regions have token"},
		"a region's URL":      {config: region("auth_url: h, username: u"), secret: openrcLogin},
	})
}

func TestOpenStackTakesTheSecretsTrust(t *testing.T) {
	checkDecisions(t, openstack, map[string]decision{
		"over an old one": {
			config: cloudConf + "trust-id=old\ntrustee-id=1\n",
			secret: openrcLogin + "|OS_TRUST_ID=t",
			want:   cloudConf + "trust-id=\"t\"\n",
		},
		"from a file": {config: cloudConf, secret: "clouds.yaml=" + cloudsWith(", trust_id: t"), want: cloudConf + added("trust-id=t")},
		"the user keeps a domain with no project": {config: cloudConf + "domain-name=d\n", secret: openrcLogin + "|OS_TRUST_ID=t",
			want: cloudConf + "domain-name=d\n" + added("user-domain-name=d", "trust-id=t")},
		"the user keeps a domain in a clouds.yaml": {
			config: cloudsWith(", project_id: p, domain_id: d"),
			secret: openrcLogin + "|OS_TRUST_ID=t",
			want:   cloudsWith(`, project_id: p, domain_id: d, "user_domain_id": "d", "trust_id": "t"`),
		},
		"not for an application credential": {secret: "OS_APPLICATION_CREDENTIAL_ID=1|OS_APPLICATION_CREDENTIAL_SECRET=$|OS_TRUST_ID=t",
			want: "[Global]\n" + added("application-credential-id=1", "application-credential-secret=$")},
	})
}

func TestOpenStackTakesTheDefaultDomain(t *testing.T) {
	const secret = openrcLogin + "|OS_DEFAULT_DOMAIN=d"
	both := cloudConf + added("user-domain-id=d", "tenant-domain-id=d")
	checkDecisions(t, openstack, map[string]decision{
		"over old domains": {config: cloudConf + "domain-name=e\nuser-domain-name=f\ntenant-domain-name=g\n", secret: secret, want: both},
		"from a file":      {config: cloudConf, secret: "clouds.yaml=" + cloudsWith(", default_domain: d"), want: both},
		"only for one": {
			config: cloudConf,
			secret: secret + "|OS_USER_DOMAIN_NAME=e",
			want:   cloudConf + added("user-domain-name=e", "tenant-domain-id=d"),
		},
		"not beside a plain": {config: cloudConf, secret: secret + "|OS_DOMAIN_NAME=e", want: cloudConf + added("domain-name=e")},
		"not for a user id": {secret: "OS_USER_ID=1|OS_PASSWORD=$|OS_DEFAULT_DOMAIN=d",
			want: "[Global]\n" + added("user-id=1", "password=$", "tenant-domain-id=d")},
		"over an old default": {
			config: cloudsWith(", default_domain: e"),
			secret: secret,
			want:   cloudsWith(`, "user_domain_id": "d", "project_domain_id": "d"`),
		},
		"the config's, beside a new user id": {
			config: "clouds: {a: {auth: {password: $, project_name: p, default_domain: e}}}",
			secret: "OS_USER_ID=1|OS_PASSWORD=$",
			want:   `clouds: {a: {auth: {password: $, project_name: p, "user_id": "1", "project_domain_id": "e"}}}`,
		},
	})
}

func TestOpenStackReadsTheTenantAsTheProject(t *testing.T) {
	byName := cloudConf + added("tenant-name=p")
	checkDecisions(t, openstack, map[string]decision{
		"name":             {config: cloudConf + "tenant-id=1\n", secret: openrcLogin + "|OS_TENANT_NAME=p", want: byName},
		"id":               {config: byName, secret: openrcLogin + "|OS_TENANT_ID=1", want: cloudConf + added("tenant-id=1")},
		"the project wins": {config: byName, secret: openrcLogin + "|OS_TENANT_NAME=q|OS_PROJECT_NAME=p"},
		"from a file":      {config: byName, secret: "clouds.yaml=" + cloudsWith(", tenant_name: p") + "|OS_PROJECT_NAME=p"},
		"a file's project": {
			config: byName,
			secret: "clouds.yaml=" + cloudsWith(", tenant_id: 1, project_name: p") + "|OS_TENANT_NAME=p",
		},
		"against the file": {
			secret:  "clouds.yaml=" + cloudsWith(", project_name: p") + "|OS_TENANT_NAME=q",
			refusal: "clouds.yaml and OS_TENANT_NAME disagree",
		},
		"into a clouds.yaml": {
			config: cloudsWith(", tenant_id: 1"),
			secret: openrcLogin + "|OS_TENANT_NAME=p",
			want:   cloudsWith(`, "project_name": "p"`),
		},
	})
}

func TestOpenStackReadsManilasSecret(t *testing.T) {
	const trustee = "os-trustID=t|os-trusteeID=1|os-trusteePassword=$"
	checkDecisions(t, openstack, map[string]decision{
		"password": {
			config: "[Global]\ntoken=$2\n",
			secret: manilaLogin + "|os-authURL=h|os-region=r|os-projectID=p|os-userDomainName=d|os-projectDomainID=e",
			want: "[Global]\n" + added("auth-url=h", "region=r", "username=u", "password=$", "tenant-id=p", "user-domain-name=d",
				"tenant-domain-id=e"),
		},
		"application credential": {config: cloudConf, secret: "os-applicationCredentialID=1|os-applicationCredentialSecret=$",
			want: "[Global]\n" + added("application-credential-id=1", "application-credential-secret=$")},
		"trustee": {
			config: cloudConf + "user-domain-id=d\n",
			secret: trustee,
			want:   "[Global]\n" + added("trust-id=t", "trustee-id=1", "trustee-password=$"),
		},
		"trustee in a clouds.yaml": {config: "clouds: {a: {auth: {password: $}}}", secret: trustee,
			want: `clouds: {a: {auth: {password: $, "user_id": "1", "trust_id": "t"}}}`},
		"trustee with no trust": {secret: "os-trusteeID=1|os-trusteePassword=$", refusal: "os-trustID is missing"},
		"no password":           {secret: "os-userName=u", refusal: "os-password is missing"},
		"CA text": {
			config:  cloudConf,
			secret:  manilaLogin + "|os-certAuthority=$3",
			warning: "os-certAuthority is not carried over",
		},
		"CA path": {
			config:  cloudConf,
			secret:  manilaLogin + "|os-certAuthorityPath=/ca",
			warning: "os-certAuthorityPath is not",
		},
		"layouts that agree":    {config: cloudConf, secret: manilaLogin + "|OS_USERNAME=u"},
		"layouts that disagree": {secret: manilaLogin + "|OS_USERNAME=u|OS_PASSWORD=$2", refusal: "OS_PASSWORD and os-password disagree"},
		"layouts that differ":   {secret: manilaLogin + "|OS_DEFAULT_DOMAIN=d", refusal: "OS_DEFAULT_DOMAIN belongs to another layout"},
	})
}

func TestOpenStackReadsTheScopeFromTheEnvironment(t *testing.T) {
	environ := []string{"OS_USERNAME=u", "OS_PASSWORD=w", "OS_TENANT_NAME=p", "OS_PROJECT_NAME=", "OS_DEFAULT_DOMAIN=d", "OS_TRUST_ID=t"}
	result, err := credentials.Merge(t.Context(), openstack, nil, credentials.Env(environ))
	must(t, err)
	want := "[Global]\n" + added("username=u", "password=w", "tenant-name=p", "user-domain-id=d", "tenant-domain-id=d", "trust-id=t")
	if diff := cmp.Diff(want, string(result.Bytes())); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestMergeWarnsOfASecretThatACommentCuts(t *testing.T) {
	const vcenter, login = "[VirtualCenter \"a\"]\nuser=u\n", "a.username=u|a.password=$"
	checkDecisions(t, openstack, map[string]decision{
		"replaced": {
			config:  "[Global]\nusername=u\nPassword=$2;$3\n",
			secret:  openrcLogin,
			want:    "[Global]\nusername=u\nPassword=\"$\";$3\n",
			warning: `password on line 3 has ";" or "#" outside quotes, so the rest of the line is a comment`,
		},
		"cleared": {
			config:  cloudConf + "application-credential-secret=$2#$3\n",
			secret:  openrcLogin,
			want:    cloudConf + "#$3\n",
			warning: "secret on line 4",
		},
		"another cloud's": {config: cloudConf + "[Global \"b\"]\npassword=$2#$3\n", secret: openrcLogin, warning: "line 5"},
		"not a secret":    {config: cloudConf + "region=r;remark\n", secret: openrcLogin},
		"vSphere":         {cloud: vsphere, config: vcenter + "password=$#$3\n", secret: login, warning: "needs double quotes"},
		"all of another vCenter's": {cloud: vsphere, config: vcenter + "[VirtualCenter \"b\"]\nuser=v\npassword=#$3\n", secret: login,
			refusal: "needs double quotes"},
	})
}
