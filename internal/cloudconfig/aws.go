package cloudconfig

import (
	"cmp"

	"github.com/wayout/wayout/internal/edit"
)

// AWS describes the shared credentials file. Checking a login needs no more than
// this, since the SDK reads the file itself.
var AWS = &Cloud{
	Name:   "aws",
	Title:  "AWS",
	Format: edit.AWS{},
	// A region alone names no credentials.
	Variables: []string{
		"AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY", "AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY",
		"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN",
		"AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE",
		"AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
	},
	ConfigOptional: true,
	signature:      keyPattern(`aws_access_key_id|web_identity_token_file`),
}

// The fields of a profile that hold its keys.
const (
	AWSKeyID         = "aws_access_key_id"
	AWSSecretKey     = "aws_secret_access_key"
	AWSSessionToken  = "aws_session_token"
	AWSSecurityToken = "aws_security_token" // the older name of AWSSessionToken
)

// awsOtherSources are the settings that name another source of credentials. The AWS
// CLI and botocore prefer each of them to the profile's keys, and the Go SDK does not.
var awsOtherSources = []string{"web_identity_token_file", "credential_source", "sso_account_id", "sso_role_name"}

// An AWSProfile holds the settings of a profile that change what its keys are used for.
type AWSProfile struct {
	SourceProfile, RoleARN string
	// OtherSources names the settings with which botocore ignores the keys.
	OtherSources []string
	// InheritsToken is set if botocore would find a session token for a profile that has none.
	InheritsToken bool
}

// ReadAWSProfile reads one profile of a shared credentials file. To botocore, though not
// to the Go SDK, a section [DEFAULT] gives its settings to every profile.
func ReadAWSProfile(doc edit.Document, name string) AWSProfile {
	inherited := func(setting string) string {
		if name == "DEFAULT" {
			return ""
		}
		return stringAt(doc, "DEFAULT", setting)
	}
	get := func(setting string) string { return cmp.Or(stringAt(doc, name, setting), inherited(setting)) }
	profile := AWSProfile{
		SourceProfile: get("source_profile"),
		RoleARN:       get("role_arn"),
		InheritsToken: inherited(AWSSessionToken)+inherited(AWSSecurityToken) != "",
	}
	for _, setting := range awsOtherSources {
		if get(setting) != "" {
			profile.OtherSources = append(profile.OtherSources, setting)
		}
	}
	return profile
}
