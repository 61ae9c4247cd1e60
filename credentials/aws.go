package credentials

import (
	"cmp"
	"fmt"

	"github.com/wayout/wayout/internal/cloudconfig"
	"github.com/wayout/wayout/internal/edit"
)

// AWSOptions adjusts [AWS]. The zero value works.
type AWSOptions struct {
	// Profile is the section that gets the keys. Empty means "default".
	Profile string
}

const (
	awsKeyID     = "aws_access_key_id"
	awsSecretKey = "aws_secret_access_key"
	awsToken     = "aws_session_token"
	awsOldToken  = "aws_security_token"
	awsWholeFile = "credentials"
)

// AWS returns the Cloud for AWS's shared credentials file.
//
// The keys aws_access_key_id and aws_secret_access_key, both required, and
// aws_session_token go to the fields of the same names in the profile, which is
// added if it is missing. An old token is cleared, since it would be sent with
// the new keys. Other profiles stay as they are.
//
// Role settings stay. A profile with a role_arn gets a warning, and one whose
// source_profile names another is refused, as the SDK would ignore the keys.
func AWS(options AWSOptions) Cloud {
	keys := []string{awsKeyID, awsSecretKey, awsToken}
	options.Profile = cmp.Or(options.Profile, "default")
	return Cloud{
		name:     "AWS",
		keys:     keys,
		expected: awsKeyID + " and " + awsSecretKey,
		pick: func(all Values) Values {
			values := pick(all, keys)
			// Such a Secret was meant for AWS, so it must not be passed over.
			if len(values) == 0 && all.has(awsWholeFile) {
				values[awsWholeFile] = all[awsWholeFile]
			}
			return values
		},
		format: edit.AWS{},
		plan:   options.plan,
	}
}

func (o AWSOptions) plan(values Values, config edit.Document) (plan, error) {
	var p plan
	if values.has(awsWholeFile) {
		return p, &SecretError{Keys: []string{awsKeyID, awsSecretKey}, Reason: fmt.Sprintf(
			"expected %s and %s, but found only %s, which is a whole file; mount it in place of merging",
			awsKeyID, awsSecretKey, awsWholeFile)}
	}
	for _, key := range []string{awsKeyID, awsSecretKey} {
		if !values.has(key) {
			return p, missingKey(key)
		}
		p.add(fill(key, o.Profile, key))
	}
	if values.has(awsToken) {
		p.add(fill(awsToken, o.Profile, awsToken))
	} else {
		p.add(leftover(o.Profile, awsToken))
	}
	p.add(leftover(o.Profile, awsOldToken))

	profile := cloudconfig.Printable(o.Profile)
	if source, _ := config.Get(o.Profile, "source_profile").(string); source != "" && source != o.Profile {
		return p, &ConfigError{Reason: fmt.Sprintf(
			"the profile %s takes its keys from its source_profile and would ignore the new ones; merge into that profile", profile)}
	}
	if role, _ := config.Get(o.Profile, "role_arn").(string); role != "" {
		p.warn("the profile %s has a role_arn, so the new keys will only be used to assume that role", profile)
	}
	return p, nil
}
