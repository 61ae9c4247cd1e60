package credentials

import (
	"cmp"
	"fmt"
	"strings"

	cc "github.com/wayout/wayout/internal/cloudconfig"
	"github.com/wayout/wayout/internal/edit"
)

// AWSOptions adjusts [AWS]. The zero value works.
type AWSOptions struct {
	// Profile is the section that gets the keys. Empty means "default".
	Profile string
}

// awsWholeFile is the key under which some Secrets hold a whole credentials file.
const awsWholeFile = "credentials"

// AWS returns the Cloud for AWS's shared credentials file.
//
// The keys aws_access_key_id and aws_secret_access_key, both required, and
// aws_session_token go to the fields of the same names in the profile, which is
// added if it is missing. An old token is cleared, since it would be sent with
// the new keys. Other profiles stay as they are.
//
// A comment after one of these fields moves to the line above, since the AWS CLI
// would read it as part of the value.
//
// Role settings stay, and a profile with a role_arn gets a warning. A profile is
// refused if an SDK would ignore its keys: one whose source_profile names another, or
// that has web_identity_token_file, credential_source, sso_account_id or sso_role_name.
// So is a file with a session token in [DEFAULT], which botocore gives to every profile.
//
// Beside a role_arn, the AWS CLI and botocore also need source_profile to name the
// profile itself. Sections named [profile x], which the SDK ignores in this file, stay.
// A Secret with only the key "credentials" is refused: that is a whole file, so mount it.
func AWS(options AWSOptions) Cloud {
	keys := []string{cc.AWSKeyID, cc.AWSSecretKey, cc.AWSSessionToken}
	options.Profile = cmp.Or(options.Profile, "default")
	return Cloud{
		name:     cc.AWS.Title,
		keys:     keys,
		expected: cc.AWSKeyID + " and " + cc.AWSSecretKey,
		pick: func(all Values) Values {
			values := pick(all, keys)
			// Such a Secret was meant for AWS, so it must not be passed over.
			if len(values) == 0 && all.has(awsWholeFile) {
				values[awsWholeFile] = all[awsWholeFile]
			}
			return values
		},
		text:   cc.Text,
		format: cc.AWS.Format,
		plan:   options.plan,
	}
}

// plan writes the keys into the profile, and clears a token that is not theirs.
func (o AWSOptions) plan(values Values, config edit.Document) (plan, error) {
	var p plan
	if values.has(awsWholeFile) {
		return p, &SecretError{Keys: []string{cc.AWSKeyID, cc.AWSSecretKey}, Reason: fmt.Sprintf(
			"expected %s and %s, but found only %s, which is a whole file; mount it in place of merging",
			cc.AWSKeyID, cc.AWSSecretKey, awsWholeFile)}
	}
	for _, key := range []string{cc.AWSKeyID, cc.AWSSecretKey} {
		if !values.has(key) {
			return p, missingKey(key)
		}
		p.setFromKey(values, key, o.Profile, key)
	}
	if values.has(cc.AWSSessionToken) {
		p.setFromKey(values, cc.AWSSessionToken, o.Profile, cc.AWSSessionToken)
	} else {
		p.clear(o.Profile, cc.AWSSessionToken)
	}
	p.clear(o.Profile, cc.AWSSecurityToken)

	profile := cc.Printable(o.Profile)
	current := cc.ReadAWSProfile(config, o.Profile)
	if current.SourceProfile != "" && current.SourceProfile != o.Profile {
		return p, &ConfigError{Reason: fmt.Sprintf(
			"the profile %s takes its keys from its source_profile and would ignore the new ones; merge into that profile", profile)}
	}
	if current.InheritsToken {
		return p, &ConfigError{Reason: "its section [DEFAULT] has a session token, which the AWS CLI and botocore give to " +
			"every profile; remove it"}
	}
	if len(current.OtherSources) > 0 {
		return p, &ConfigError{Reason: fmt.Sprintf(
			"the profile %s has %s, so the AWS CLI and botocore would ignore the new keys; remove that way of logging in, "+
				"or merge into another profile",
			profile, strings.Join(current.OtherSources, " and "))}
	}
	switch {
	case current.RoleARN == "":
	case current.SourceProfile == "":
		p.warn("the profile %s has a role_arn, so the Go SDK will only use the new keys to assume that role, "+
			"and the AWS CLI and botocore will fail unless you add source_profile = %[1]s", profile)
	default:
		p.warn("the profile %s has a role_arn, so the new keys will only be used to assume that role", profile)
	}
	return p, nil
}
