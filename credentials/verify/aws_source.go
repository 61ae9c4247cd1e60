package verify

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
)

// An awsSource is where the chain starts, before any role is assumed.
type awsSource struct {
	name    string
	repair  string                  // what to do when it yields nothing
	role    string                  // of a web identity
	process aws.CredentialsProvider // in place of the SDK's
}

const (
	awsEnvKeys        = "static keys in the environment"
	awsEnvWebIdentity = "web identity in the environment"
	awsContainer      = "the container credentials endpoint"
	awsInstance       = "the instance metadata service"
)

// findSource reports what the SDK picked, and checks what can be checked offline.
func (c *awsCheck) findSource() *Error {
	var picked []aws.CredentialSource
	if chain, ok := c.config.Credentials.(aws.CredentialProviderSource); ok {
		picked = chain.ProviderSources()
	}
	is := func(sources ...aws.CredentialSource) bool {
		return slices.ContainsFunc(sources, func(s aws.CredentialSource) bool { return slices.Contains(picked, s) })
	}
	fromEnv := is(aws.CredentialSourceEnvVars, aws.CredentialSourceEnvVarsSTSWebIDToken)
	var roles []string
	start := &c.profile
	for p := start; p != nil && !fromEnv; p = p.Source {
		if start = p; p.RoleARN != "" && (p.Source != nil || !is(aws.CredentialSourceProfileSTSWebIDToken)) {
			roles = slices.Insert(roles, 0, p.RoleARN)
		}
	}

	s, profile := &c.source, fmt.Sprintf("profile %q", start.Profile)
	why, tokenFile := "the environment has no keys and no token file", ""
	switch {
	case is(aws.CredentialSourceEnvVars):
		s.name, why = awsEnvKeys, "they come first in the SDK's chain"
	case is(aws.CredentialSourceEnvVarsSTSWebIDToken):
		s.name, why = awsEnvWebIdentity, "AWS_WEB_IDENTITY_TOKEN_FILE is set, and the environment has no keys"
		s.role, tokenFile = c.env.RoleARN, c.env.WebIdentityTokenFilePath
	case is(aws.CredentialSourceProfile):
		s.name = "static keys in " + profile
	case is(aws.CredentialSourceProfileSTSWebIDToken):
		s.name, s.role, tokenFile = "web identity in "+profile, start.RoleARN, start.WebIdentityTokenFile
	case is(aws.CredentialSourceProcess):
		s.name, s.process = "the credential_process of "+profile, c.processProvider(start.CredentialProcess)
		if len(roles) == 0 {
			c.config.Credentials = s.process
		}
	case is(aws.CredentialSourceSSO, aws.CredentialSourceSSOLegacy):
		s.name, s.repair = "single sign-on in "+profile, "run aws sso login, and check sso_account_id and sso_role_name"
	case is(aws.CredentialSourceLogin):
		s.name, s.repair = "the console login of "+profile, "run aws login"
	case start.CredentialSource == "Environment":
		s.name, s.repair = "the credential_source of "+profile, "it is Environment, so set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
	case is(aws.CredentialSourceHTTP):
		s.name, why = awsContainer, "AWS_CONTAINER_CREDENTIALS_FULL_URI or _RELATIVE_URI is set, and nothing outranks it"
		s.repair = "check the task's role or the pod identity association, the authorization token, and that NO_PROXY covers the endpoint"
	case is(aws.CredentialSourceIMDS):
		s.name, why = awsInstance, "the SDK found no other source"
		s.repair = "check that the instance has a role, that the hop limit lets a pod through, and that NO_PROXY covers the service"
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
	if c.config.BaseEndpoint != nil && os.Getenv("AWS_ENDPOINT_URL_STS") == "" && (tokenFile != "" || len(roles) > 0) {
		c.add("note", "some versions of the SDK ignore the general endpoint while they assume a role; set AWS_ENDPOINT_URL_STS too")
	}
	lapses := c.lapses()
	for _, lapse := range lapses {
		c.add("ignored", "%s", lapse)
	}

	switch {
	case tokenFile != "":
		return c.readToken(tokenFile)
	case s.name == awsInstance || s.name == awsContainer:
		if c.CredentialsFile != "" && start.CredentialSource == "" {
			lapses = append(lapses, fmt.Sprintf("%s has no credentials for profile %q", c.CredentialsFile, cmp.Or(c.env.SharedConfigProfile, "default")))
		}
		return c.admitMetadata(lapses)
	}
	return nil
}

// shadowed lists the sources that are set up, and lose to the chosen one.
func (c *awsCheck) shadowed(fromEnv bool, start *config.SharedConfig) []string {
	var names []string
	if c.source.name == awsEnvKeys && c.env.WebIdentityTokenFilePath != "" {
		names = append(names, strings.TrimSpace(awsEnvWebIdentity+" "+c.env.RoleARN))
	}
	p := &c.profile
	if fromEnv && (p.Credentials.HasKeys() || p.RoleARN+p.CredentialProcess+p.SSOAccountID+p.LoginSession != "") {
		names = append(names, fmt.Sprintf("profile %q", p.Profile))
	}
	if !fromEnv && start.Credentials.HasKeys() && start.WebIdentityTokenFile+start.CredentialProcess+start.SSOAccountID != "" {
		names = append(names, fmt.Sprintf("the other source in profile %q", start.Profile))
	}
	if c.source.name != awsContainer && c.env.ContainerCredentialsEndpoint+c.env.ContainerCredentialsRelativePath != "" {
		names = append(names, awsContainer)
	}
	return names
}

// lapses lists the settings that the SDK passes over without a word.
func (c *awsCheck) lapses() []string {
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
			if _, e := readFile("the shared file", path); e != nil {
				found = append(found, e.Problem)
			}
		}
	}
	return found
}

// admitMetadata returns nil if the chain may end at a metadata service.
func (c *awsCheck) admitMetadata(lapses []string) *Error {
	const supply = "give it keys, a profile, or AWS_ROLE_ARN with AWS_WEB_IDENTITY_TOKEN_FILE"
	off := c.source.name == awsInstance && c.env.EC2IMDSClientEnableState == imds.ClientDisabled
	switch {
	case c.AllowMetadata && !off:
		return nil
	case len(lapses) > 0:
		return c.fail(Misconfigured, "", strings.Join(lapses, "; ")+", so the SDK falls back on "+c.source.name, "correct that setting, or remove it")
	case off:
		return c.fail(Misconfigured, "", "the SDK finds no credentials, and AWS_EC2_METADATA_DISABLED turns off its last resort", supply)
	}
	return metadataNotAllowed("the SDK's chain ends at "+c.source.name+", which is not contacted unless asked", supply)
}
