package credentials_test

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/credentials"
)

var (
	keepIdentity = credentials.Azure(credentials.AzureOptions{KeepManagedIdentity: true})
	openstack    = credentials.OpenStack(credentials.OpenStackOptions{})
	vsphere      = credentials.VSphere(credentials.VSphereOptions{})
	aws          = credentials.AWS(credentials.AWSOptions{})
)

// A decision is a merge with its whole result, or with a part of its refusal.
// In all its texts, $ stands for a secret.
type decision struct {
	cloud                  credentials.Cloud // if not the table's
	config, secret         string            // the Secret's pairs are joined by "|"
	want, warning, refusal string
}

func checkDecisions(t *testing.T, cloud credentials.Cloud, table map[string]decision) {
	expand := strings.NewReplacer("$", marker).Replace
	for name, d := range table {
		t.Run(name, func(t *testing.T) {
			if d.cloud.String() == "" {
				d.cloud = cloud
			}
			source := keys(strings.Split(expand(d.secret), "|")...)
			result, err := credentials.Merge(t.Context(), d.cloud, []byte(expand(d.config)), source)
			if d.refusal != "" {
				wantRefusal(t, err, d.refusal)
				if !errors.As(err, new(*credentials.SecretError)) && !errors.As(err, new(*credentials.ConfigError)) {
					t.Errorf("got a %T", err)
				}
				return
			}
			must(t, err)
			if diff := gocmp.Diff(expand(cmp.Or(d.want, d.config)), string(result.Bytes())); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			if got := strings.Join(result.Warnings(), "\n"); !strings.Contains(got, d.warning) || d.warning == "" && got != "" {
				t.Errorf("warns %q, want %q", got, d.warning)
			}
			if shown := fmt.Sprint(result, result.Warnings(), result.Redacted()); strings.Contains(shown, marker) {
				t.Errorf("shows a secret:\n%s", shown)
			}
			if again, err := credentials.Merge(t.Context(), d.cloud, result.Bytes(), source); err != nil || len(again.Changes()) > 0 {
				t.Errorf("a second merge gave %v, %v", again, err)
			}
		})
	}
}

func TestAzureDecisions(t *testing.T) {
	checkDecisions(t, azure, map[string]decision{
		"managed identity": {
			config: azureFields + "usemanagedidentityextension: yes\nUseManagedIdentityExtension: true\n",
			secret: azureLogin,
			want:   azureFields,
		},
		"managed identity, kept": {
			cloud:   keepIdentity,
			config:  azureFields + "usemanagedidentityextension: yes\n",
			secret:  azureLogin,
			warning: "useManagedIdentityExtension is true",
		},
	})
}

func TestOpenStackDecisions(t *testing.T) {
	const (
		login   = "OS_USERNAME=u|OS_PASSWORD=$"
		global  = "[Global]\nusername=u\npassword=$\n"
		auth    = "auth: {username: u, password: $}"
		file    = "clouds.yaml=clouds: {a: {" + auth + "}"
		project = global + "tenant-name=p\n"
	)
	named := credentials.OpenStack(credentials.OpenStackOptions{Cloud: "a"})
	checkDecisions(t, openstack, map[string]decision{
		"empty config": {secret: login, want: "[Global]\nusername = \"u\"\npassword = \"$\"\n"},
		"no cloud yet": {
			config: "clouds:\n",
			secret: login,
			want:   `clouds: {"openstack": {"auth": {"username": "u", "password": "$"}}}` + "\n",
		},
		"no auth yet": {
			config: "clouds:\n  a:\n    x: 1\n",
			secret: login,
			want:   "clouds:\n  a:\n    x: 1\n    auth:\n      username: \"u\"\n      password: \"$\"\n",
		},
		"named cloud":   {cloud: named, config: "clouds: {openstack: , a: {" + auth + "}}", secret: file + ", openstack: }"},
		"no such cloud": {cloud: named, config: "clouds: {b: }", secret: login, refusal: `no cloud named "a"`},
		"two clouds":    {config: "clouds: {a: , b: }", secret: login, refusal: `2 clouds and none is named "openstack"`},
		"repeated key":  {config: "clouds:\n  a:\n    auth: {password: $,\n      password: $}", secret: login, refusal: "line 4"},
		"shared auth":   {config: "clouds: {openstack: {auth: &a {username: x}}, b: {auth: *a}}", secret: login, refusal: "anchor"},
		"inherited auth": {config: "x: &a {username: x}\nclouds: {a: {auth: {<<: *a}}}", secret: login,
			want: "x: &a {username: x}\nclouds: {a: {auth: {<<: *a, \"username\": \"u\", \"password\": \"$\"}}}"},
		"name with no value": {config: "[Global]\nregion\n", secret: login, refusal: "region to have one value"},

		"numbers in the Secret stay as written": {
			secret: "clouds.yaml=clouds: {a: {auth: {username: no, password: 0123, project_id: 'null', x: [1]}}}",
			want:   "[Global]\nusername = \"no\"\npassword = \"0123\"\ntenant-id = \"null\"\n",
		},
		"two clouds in the Secret": {secret: file + ", $: }", refusal: "clouds.yaml: it has 2 clouds"},
		"broken Secret":            {secret: "clouds.yaml=clouds:\n a: b: $", refusal: "clouds.yaml: line 2"},
		"wrong type in the Secret": {secret: "clouds.yaml=clouds: {a: {auth: $}}", refusal: "to be mappings"},
		"list in the Secret":       {secret: "clouds.yaml=clouds: {a: {auth: {password: [$]}}}", refusal: "password to have one value"},
		"unfit value in the file": {
			secret:  `clouds.yaml=clouds: {a: {auth: {username: u, password: "$\r"}}}`,
			refusal: "password in clouds.yaml cannot",
		},
		"empty file":            {secret: "clouds.yaml=\n", refusal: "clouds.yaml is missing or empty"},
		"layouts that agree":    {config: global, secret: file + "}|" + login},
		"layouts that disagree": {secret: file + "}|OS_PASSWORD=$2", refusal: "clouds.yaml and OS_PASSWORD disagree"},
		"no password":           {config: global, secret: "OS_USERNAME=u", refusal: "OS_PASSWORD is missing"},
		"no user":               {config: global, secret: "OS_PASSWORD=$", refusal: "OS_USERNAME and OS_USER_ID"},
		"user twice":            {secret: login + "|OS_USER_ID=1", refusal: "OS_USERNAME and OS_USER_ID are both set"},
		"no credential secret":  {secret: "OS_APPLICATION_CREDENTIAL_ID=1", refusal: "OS_APPLICATION_CREDENTIAL_SECRET"},
		"both ways": {config: global, secret: login + "|OS_APPLICATION_CREDENTIAL_ID=1|OS_APPLICATION_CREDENTIAL_SECRET=$2",
			warning: "the password is used"},

		"credential by name keeps the user": {config: project + "application-credential-id=1\n",
			secret: "OS_APPLICATION_CREDENTIAL_NAME=n|OS_APPLICATION_CREDENTIAL_SECRET=$|OS_PROJECT_ID=2",
			want:   "[Global]\nusername=u\napplication-credential-name = \"n\"\napplication-credential-secret = \"$\"\n"},
		"credential by name with no user": {
			secret:  "OS_APPLICATION_CREDENTIAL_NAME=n|OS_APPLICATION_CREDENTIAL_SECRET=$",
			refusal: "needs OS_USERNAME",
		},
		"back to a password": {config: "clouds: {a: {auth_type: v3applicationcredential, auth: {token: $2, username: u, password: $}}}",
			secret: login, want: "clouds: {a: {" + auth + "}}"},
		"a name clears the id": {
			config: global + "tenant-id=1\nuser-id=2\n",
			secret: login + "|OS_PROJECT_NAME=p",
			want:   global + "tenant-name = \"p\"\n",
		},

		"plain domain that fits": {config: project + "domain-name=d\nuser-domain-name=e\n", secret: login + "|OS_USER_DOMAIN_NAME=e"},
		"plain domain that collides": {config: project + "domain-id=d\n", secret: login + "|OS_USER_DOMAIN_NAME=e",
			want: project + "user-domain-name = \"e\"\ntenant-domain-id = \"d\"\n"},
		"plain domain as the scope": {config: global + "domain-id=d\nuser-domain-name=e\n", secret: login + "|OS_USER_DOMAIN_NAME=e"},
		"new plain domain": {
			config: project + "user-domain-name=e\ntenant-domain-id=f\n",
			secret: login + "|OS_PROJECT_NAME=p|OS_DOMAIN_NAME=d",
			want:   project + "domain-name = \"d\"\n",
		},
		"a user id has no domain": {
			config: project + "domain-name=d\nuser-domain-id=e\n",
			secret: "OS_USER_ID=1|OS_PASSWORD=$|OS_USER_DOMAIN_NAME=f",
			want:   "[Global]\npassword=$\ntenant-name=p\nuser-id = \"1\"\ntenant-domain-name = \"d\"\n",
		},
	})
}

func TestVSphereDecisions(t *testing.T) {
	const (
		login = "a.username=u|a.password=$"
		pair  = "user = \"u\"\npassword = \"$\"\n"
		a     = "[VirtualCenter \"a\"]\n" + pair
		b     = "[VirtualCenter \"b\"]\n"
	)
	checkDecisions(t, vsphere, map[string]decision{
		"empty config":        {secret: login, refusal: "names no vCenter"},
		"no known key":        {config: a, secret: "user=u", refusal: "a.username and a.password"},
		"half a pair":         {config: a, secret: "a.username=u", refusal: "a.password is missing"},
		"half an unused pair": {config: a, secret: login + "|z.username=u"},
		"no server key":       {config: a, secret: "username_0=u|password_0=$", refusal: "server_0 is missing"},
		"upper case":          {config: a, secret: "SERVER_0=a|USERNAME_0=u|PASSWORD_0=$|PASSWORD_FILE=f"},
		"layouts that agree":  {config: a, secret: login + "|server_0=a|username_0=u|password_0=$"},
		"layouts that disagree": {
			config:  a,
			secret:  login + "|server_0=a|username_0=u|password_0=$2",
			refusal: "a.password and password_0",
		},
		"uncovered with its own":  {config: a + b + "user=v\npassword=$2\n", secret: login, warning: "vCenter b"},
		"uncovered with a Secret": {config: "[Global]\nsecret-name=s\nsecret-namespace=n\n" + a + b, secret: login, warning: "vCenter b"},
		"uncovered with nothing":  {config: a + b, secret: login, refusal: "b.username"},
		"only global":             {config: "[Global]\nserver=a\n", secret: login, want: "[Global]\nserver=a\n" + pair},
		"global and listed":       {config: "[Global]\nserver=a\n" + a, secret: login},
		"global would leak":       {config: "[Global]\nserver=a\nuser=v\npassword=$2\n" + b, secret: login, refusal: "would inherit"},
		"port in the name":        {config: `[VirtualCenter "a:8443"]`, secret: login, refusal: "a:8443; expected server_<x>"},
		"port in both":            {config: "[VirtualCenter \"a:1\"]\n" + pair, secret: "server_0=a:1|username_0=u|password_0=$"},
		"password in the server":  {config: b + "server=u:$@b\n", secret: login, refusal: "[hidden]"},
		"no name":                 {config: "[VirtualCenter]\nserver=a\n", secret: login, refusal: "has no name"},
		"one server twice":        {config: a + b + "server=a\n", secret: login, want: a + b + "server=a\n" + pair},
		"YAML with a null entry": {
			config:  "vcenter:\n  a:\n",
			secret:  login,
			want:    "vcenter:\n  a: {\"user\": \"u\", \"password\": \"$\"}\n",
			warning: "entry a has no server",
		},
		"YAML with only global": {
			config: "global: {server: a, user: u, password: $2}",
			secret: login,
			want:   `global: {server: a, user: u, password: "$"}`,
		},
		"YAML in two parts": {config: "vcenter: {a: {port: 1}}\nvcenter: {b: }", secret: login, refusal: "one vcenter key"},
	})
}

func TestAWSDecisions(t *testing.T) {
	const (
		login = "aws_access_key_id=i|aws_secret_access_key=$"
		pair  = "aws_access_key_id = i\naws_secret_access_key = $\n"
		file  = "[default]\n" + pair
	)
	profile := func(name string) credentials.Cloud { return credentials.AWS(credentials.AWSOptions{Profile: name}) }
	checkDecisions(t, aws, map[string]decision{
		"another profile":  {cloud: profile("ci"), config: file, secret: login, want: file + "\n[ci]\n" + pair},
		"ignored profile":  {cloud: profile("profile ci"), secret: login, refusal: `starts with "profile "`},
		"unfit profile":    {cloud: profile("a#b"), secret: login, refusal: "cannot hold #"},
		"old tokens":       {config: file + "aws_security_token=$2\naws_session_token=$3\n  $4\n", secret: login, want: file},
		"role":             {config: file + "role_arn=r\nsource_profile=default\n", secret: login, warning: "role_arn"},
		"keys of another":  {config: file + "role_arn=r\nsource_profile=base\n", secret: login, refusal: "source_profile"},
		"only a file":      {secret: "credentials=" + file, refusal: "found only credentials"},
		"a file with keys": {config: file, secret: login + "|credentials=x"},
		"line break":       {secret: login + "\nregion=x", refusal: "aws_secret_access_key cannot be written"},
	})
}
