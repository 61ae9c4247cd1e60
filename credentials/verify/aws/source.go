package aws

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"

	"github.com/wayout/wayout/credentials/verify/internal/check"
)

// A source is where the SDK's chain of credentials starts, before any role is
// assumed.
type source struct {
	name      string
	fix       string                  // what to do when it yields nothing
	role      string                  // of a web identity
	tokenFile string                  // likewise
	process   aws.CredentialsProvider // in place of the SDK's
}

// The names of the sources that other code tells apart.
const (
	envKeys           = "static keys in the environment"
	envWebIdentity    = "web identity in the environment"
	containerEndpoint = "the container credentials endpoint"
	instanceMetadata  = "the instance metadata service"
)

// findSource reports what the SDK picked, and checks what can be checked offline.
func (c *checker) findSource() *check.Failure {
	var picked []aws.CredentialSource
	if chain, ok := c.config.Credentials.(aws.CredentialProviderSource); ok {
		picked = chain.ProviderSources()
	}
	uses := func(sources ...aws.CredentialSource) bool {
		return slices.ContainsFunc(sources, func(s aws.CredentialSource) bool { return slices.Contains(picked, s) })
	}
	fromEnv := uses(aws.CredentialSourceEnvVars, aws.CredentialSourceEnvVarsSTSWebIDToken)
	// The chain starts at the last source_profile, and assumes the roles on the way back.
	var roles []string
	start := &c.profile
	for p := start; p != nil && !fromEnv; p = p.Source {
		start = p
		if p.RoleARN != "" && (p.Source != nil || !uses(aws.CredentialSourceProfileSTSWebIDToken)) {
			roles = slices.Insert(roles, 0, p.RoleARN)
		}
	}

	s := &c.source
	profile := fmt.Sprintf("profile %q", start.Profile)
	why := "the environment has no keys and no token file"
	switch {
	case uses(aws.CredentialSourceEnvVars):
		s.name = envKeys
		why = "they come first in the SDK's chain"
	case uses(aws.CredentialSourceEnvVarsSTSWebIDToken):
		s.name = envWebIdentity
		why = "AWS_WEB_IDENTITY_TOKEN_FILE is set, and the environment has no keys"
		s.role, s.tokenFile = c.env.RoleARN, c.env.WebIdentityTokenFilePath
	case uses(aws.CredentialSourceProfile):
		s.name = "static keys in " + profile
	case uses(aws.CredentialSourceProfileSTSWebIDToken):
		s.name = "web identity in " + profile
		s.role, s.tokenFile = start.RoleARN, start.WebIdentityTokenFile
	case uses(aws.CredentialSourceProcess):
		s.name = "the credential_process of " + profile
		s.process = c.processProvider(start.CredentialProcess)
		if len(roles) == 0 {
			c.config.Credentials = s.process
		}
	case uses(aws.CredentialSourceSSO, aws.CredentialSourceSSOLegacy):
		s.name, s.fix = "single sign-on in "+profile, "run aws sso login, and check sso_account_id and sso_role_name"
	case uses(aws.CredentialSourceLogin):
		s.name, s.fix = "the console login of "+profile, "run aws login"
	case start.CredentialSource == "Environment":
		s.name, s.fix = "the credential_source of "+profile, "it is Environment, so set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
	case uses(aws.CredentialSourceHTTP):
		s.name = containerEndpoint
		why = "AWS_CONTAINER_CREDENTIALS_FULL_URI or _RELATIVE_URI is set, and nothing outranks it"
		s.fix = "check the task's role or the pod identity association, the authorization token, and that NO_PROXY covers the endpoint"
	case uses(aws.CredentialSourceIMDS):
		s.name = instanceMetadata
		why = "the SDK found no other source"
		s.fix = "check that the instance has a role, that the hop limit lets a pod through, and that NO_PROXY covers the service"
	default:
		s.name = "a source in " + profile
	}
	if !fromEnv && start.CredentialSource != "" {
		why = "credential_source is " + start.CredentialSource
	}
	c.add("source", "%s, because %s", s.name, why)
	if shadowed := c.shadowed(fromEnv, start); len(shadowed) > 0 {
		c.add("shadows", "%s", strings.Join(shadowed, "; "))
	}
	for _, role := range roles {
		c.add("then assumes", "%s", role)
	}
	if c.config.BaseEndpoint != nil && os.Getenv("AWS_ENDPOINT_URL_STS") == "" && (s.tokenFile != "" || len(roles) > 0) {
		c.add("note", "some versions of the SDK ignore the general endpoint while they assume a role; set AWS_ENDPOINT_URL_STS too")
	}
	ignored := c.ignoredSettings()
	for _, setting := range ignored {
		c.add("ignored", "%s", setting)
	}

	switch {
	case s.tokenFile != "":
		return c.readToken(s.tokenFile)
	case s.name == instanceMetadata || s.name == containerEndpoint:
		if c.CredentialsFile != "" && start.CredentialSource == "" {
			ignored = append(ignored,
				fmt.Sprintf("%s has no credentials for profile %q", c.CredentialsFile, cmp.Or(c.env.SharedConfigProfile, "default")))
		}
		return c.checkMetadataAllowed(ignored)
	}
	return nil
}

// shadowed lists the sources that are set up, and lose to the chosen one.
func (c *checker) shadowed(fromEnv bool, start *config.SharedConfig) []string {
	var names []string
	if c.source.name == envKeys && c.env.WebIdentityTokenFilePath != "" {
		names = append(names, strings.TrimSpace(envWebIdentity+" "+c.env.RoleARN))
	}
	p := &c.profile
	if fromEnv && (p.Credentials.HasKeys() || p.RoleARN+p.CredentialProcess+p.SSOAccountID+p.LoginSession != "") {
		names = append(names, fmt.Sprintf("profile %q", p.Profile))
	}
	if !fromEnv && start.Credentials.HasKeys() && start.WebIdentityTokenFile+start.CredentialProcess+start.SSOAccountID != "" {
		names = append(names, fmt.Sprintf("the other source in profile %q", start.Profile))
	}
	if c.source.name != containerEndpoint && c.env.ContainerCredentialsEndpoint+c.env.ContainerCredentialsRelativePath != "" {
		names = append(names, containerEndpoint)
	}
	return names
}

// ignoredSettings lists the settings that the SDK ignores with no error, such as half
// of a key pair or a file that it cannot read.
func (c *checker) ignoredSettings() []string {
	var found []string
	id, secret := os.Getenv("AWS_ACCESS_KEY_ID")+os.Getenv("AWS_ACCESS_KEY"), os.Getenv("AWS_SECRET_ACCESS_KEY")+os.Getenv("AWS_SECRET_KEY")
	if (id == "") != (secret == "") {
		found = append(found, "only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set")
	}
	if c.env.RoleARN != "" && c.env.WebIdentityTokenFilePath == "" {
		found = append(found, "AWS_ROLE_ARN does nothing without AWS_WEB_IDENTITY_TOKEN_FILE")
	}
	for _, file := range []struct{ named, usual string }{
		{cmp.Or(c.CredentialsFile, c.env.SharedCredentialsFile), config.DefaultSharedCredentialsFilename()},
		{c.env.SharedConfigFile, config.DefaultSharedConfigFilename()},
	} {
		path := cmp.Or(file.named, file.usual)
		info, err := os.Stat(path)
		if err != nil && file.named != "" {
			found = append(found, "a shared file: "+err.Error())
		} else if err == nil && info.Mode().IsRegular() {
			if _, e := check.ReadFile("the shared file", path); e != nil {
				found = append(found, e.Problem)
			}
		}
	}
	return found
}

// checkMetadataAllowed returns nil if the chain may end at a metadata service. If it
// may not, an ignored setting is the likelier cause, and is named.
func (c *checker) checkMetadataAllowed(ignored []string) *check.Failure {
	const supply = "give it keys, a profile, or AWS_ROLE_ARN with AWS_WEB_IDENTITY_TOKEN_FILE"
	disabled := c.source.name == instanceMetadata && c.env.EC2IMDSClientEnableState == imds.ClientDisabled
	switch {
	case c.AllowMetadata && !disabled:
		return nil
	case len(ignored) > 0:
		return c.fail(check.Misconfigured, "", strings.Join(ignored, "; ")+", so the SDK falls back on "+c.source.name,
			"correct that setting, or remove it")
	case disabled:
		return c.fail(check.Misconfigured, "", "the SDK finds no credentials, and AWS_EC2_METADATA_DISABLED turns off its last resort",
			supply)
	}
	return check.MetadataNotAllowed("the SDK's chain ends at "+c.source.name+", which is not contacted unless asked", supply)
}
