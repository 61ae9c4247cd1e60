package credentials_test

import "testing"

func TestVSphereMergeFollowsTheProvidersRules(t *testing.T) {
	const (
		login = "a.username=u|a.password=$"
		two   = "[VirtualCenter \"a\"]\nuser=u\npassword=$\n[VirtualCenter \"b\"]\n"
	)
	checkDecisions(t, vsphere, map[string]decision{
		"YAML with no server":       {config: "vcenter: {a: {user: u, password: $}}", secret: login, warning: "entry a has no server"},
		"YAML with a server":        {config: "vcenter: {x: {server: a, user: u, password: $}}", secret: login},
		"null entry for the global": {config: "global: {server: a, user: u, password: $}\nvcenter: {a: }", secret: login},
		"a Secret's name alone":     {config: two + "secret-name=s\n", secret: login, refusal: "neither has the config"},
		"a Secret's name, in halves": {
			config:  "[Global]\nsecret-namespace=n\n" + two + "secret-name=s\n",
			secret:  login,
			refusal: "neither has the config",
		},
		"a session manager": {
			config: "[VirtualCenter \"a\"]\nvc-session-manager-url=h\nvc-session-manager-token=$2\n",
			secret: login,
			want:   "[VirtualCenter \"a\"]\n" + added("user=u", "password=$"),
		},
		"another's session manager": {config: two + "vc-session-manager-url=h\n", secret: login, warning: "vCenter b"},
		"a directory":               {config: "[Global]\nsecrets-directory=/d\n" + two, secret: login, warning: "vCenter b"},
		"a directory beside a Secret": {
			config:  "[Global]\nsecrets-directory=/d\nsecret-name=s\nsecret-namespace=n\n" + two,
			secret:  login,
			refusal: "neither",
		},
		"a name alone still inherits": {
			config:  "[Global]\nserver=a\nsecret-name=s\n[VirtualCenter \"b\"]\n",
			secret:  login,
			refusal: "would inherit",
		},
	})
}
