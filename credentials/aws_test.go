package credentials_test

import "testing"

func TestTheAWSCLIReadsTheMergedKeysToo(t *testing.T) {
	const (
		login = "aws_access_key_id=i|aws_secret_access_key=$"
		file  = "[default]\naws_access_key_id = i\naws_secret_access_key = $\n"
		role  = file + "role_arn = r\n"
	)
	checkDecisions(t, aws, map[string]decision{
		"comments after the keys": {secret: login + "|aws_session_token=$2",
			config: "[default]\naws_access_key_id = i ; a\naws_secret_access_key = $3 # b\naws_session_token = $4\t#c\n",
			want:   "[default]\n; a\naws_access_key_id = i\n# b\naws_secret_access_key = $\n#c\naws_session_token = $2\n"},
		"a comment in place of a token": {config: file + "aws_session_token = # none\n", secret: login, want: file + "# none\n"},

		"web identity": {
			config:  role + "web_identity_token_file = /t\n",
			secret:  login,
			refusal: "has web_identity_token_file",
		},
		"credential source": {config: role + "Credential_Source = Environment\n", secret: login, refusal: "has credential_source"},
		"single sign-on": {
			config:  file + "sso_account_id = 1\nsso_role_name = r\n",
			secret:  login,
			refusal: "has sso_account_id and sso_role_name",
		},
		"an inherited token": {
			config:  "[DEFAULT]\naws_session_token = $2\n" + file,
			secret:  login,
			refusal: "[DEFAULT] has a session token",
		},
		"an inherited source":       {config: "[DEFAULT]\nsso_role_name = r\n" + file, secret: login, refusal: "has sso_role_name"},
		"inherited keys rank lower": {config: "[DEFAULT]\naws_access_key_id = j\n" + file, secret: login},
		"another profile's source":  {config: file + "[b]\nweb_identity_token_file = /t\n", secret: login},
		"a process ranks lower":     {config: file + "credential_process = p\n", secret: login},
		"a role with no source":     {config: role, secret: login, warning: "botocore will fail unless you add source_profile = default"},
	})
}
