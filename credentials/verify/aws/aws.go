// Package aws asks AWS whether it accepts the credentials that its SDK finds. It keeps
// the promises of package verify, and is apart from it so that only its importers link the SDK.
package aws

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/wayout/wayout/credentials/verify"
	"github.com/wayout/wayout/credentials/verify/internal/check"
	"github.com/wayout/wayout/internal/redact"
)

// Options adjust [Check]. The zero value works.
type Options struct {
	// Bucket names an S3 bucket, which must be in the configured region and
	// open to s3:ListBucket.
	Bucket string

	// CredentialsFile takes the place of the shared credentials file. As in the
	// SDK, keys or a web identity in the environment outrank it.
	CredentialsFile string

	// AllowMetadata lets the instance metadata service and a container's
	// credentials endpoint be contacted.
	AllowMetadata bool

	// Locate, if set, turns the path of a token file into the one to read, for a
	// check that runs outside the consumer's container.
	Locate func(path string) string
}

// Check gets credentials from the source that the SDK for Go v2 picks, and asks
// STS whose they are. Like the SDK, it reads the process's environment and the
// shared files, and runs a profile's credential_process. What to trust is up to
// the client: AWS_CA_BUNDLE is not added to it.
//
// A failure is a [*verify.Error]. If the chain ends at a metadata service and
// AllowMetadata is false, it contacts nothing, and the error matches [errors.ErrUnsupported].
//
// The SDK's chain tries the environment (keys, then web identity), the profile, the
// container endpoint and instance metadata. The report has these facts:
//
//	source, then assumes               the source that won and why, and the roles that follow
//	shadows                            sources that are set up but lose
//	ignored                            settings that the SDK skips silently, such as half a key
//	token file                         its owner and mode, and the uid that read it
//	issuer, subject, audience, expiry  the token's claims
//	trust policy                       the statement that would let this token assume the role
//	bucket                             its true region, asked for anonymously if STS refuses
//
// Requests are not retried or redirected, and a credential_process's output is never
// shown. A role's session name defaults to "wayout". Access points and directory buckets
// are not supported.
//
// AWS_ENDPOINT_URL, AWS_ENDPOINT_URL_STS, AWS_ENDPOINT_URL_S3 or the profile can replace
// the public endpoints; a custom S3 endpoint gets the bucket in the path. Unlike the
// check, the SDK's config v1.32.7 ignores AWS_ENDPOINT_URL while it assumes a role, so
// set AWS_ENDPOINT_URL_STS too.
func Check(ctx context.Context, client *http.Client, options Options) (verify.Report, error) {
	c := &checker{Options: options, ctx: ctx, client: client}
	if e := c.run(); e != nil {
		return c.report, &verify.Error{
			Kind:     verify.Kind(e.Kind),
			Endpoint: e.Endpoint,
			Code:     e.Code,
			Problem:  e.Problem,
			Fix:      e.Fix,
			Err:      e.Err,
		}
	}
	return c.report, nil
}

// A checker is the state of one call of Check.
type checker struct {
	Options
	ctx    context.Context // the SDK's cache detaches its own from the caller's
	client *http.Client
	report verify.Report

	config  aws.Config
	env     config.EnvConfig    // the SDK's reading of the environment
	profile config.SharedConfig // and of the shared files
	source  source
	token   token
	secrets []string // kept out of all text
	last    call

	roleMissing bool // the SDK chose a token file, and has no role to go with it
}

// run checks the settings, then the identity, then the bucket, and stops at the first
// failure.
func (c *checker) run() *check.Failure {
	if c.Bucket != "" && !isBucketName(c.Bucket) {
		return c.fail(check.Misconfigured, "", "the bucket's name is not valid", "give the bare name, with no s3:// and no path")
	}
	if e := c.load(); e != nil {
		return e
	}
	if e := c.findSource(); e != nil {
		return e
	}
	if c.config.Region == "" {
		return c.fail(check.Misconfigured, "MissingRegion", "no region is set, so the SDK cannot choose an endpoint",
			"set AWS_REGION, or region in the profile")
	}
	c.add("region", "%s", c.config.Region)

	keys, e := c.identify()
	switch {
	case c.Bucket == "":
	case e == nil:
		e = c.checkBucket(keys)
	case e.Kind == check.Rejected:
		// S3 tells anyone a bucket's region, which saves a second round of repairs.
		_, _, _ = c.locateBucket(aws.Credentials{})
	}
	return e
}

// identify gets credentials, and has STS confirm them.
func (c *checker) identify() (aws.Credentials, *check.Failure) {
	// Each request and process ends with c.ctx. If the SDK saw that too, it would
	// return first, with an error that does not say what was being waited for.
	ctx := context.WithoutCancel(c.ctx)
	keys, err := c.config.Credentials.Retrieve(ctx)
	if err != nil {
		return keys, c.explain(err)
	}
	c.hideKeys(keys)
	c.last = call{}
	who, err := sts.NewFromConfig(c.config, func(o *sts.Options) {
		o.Credentials = credentials.StaticCredentialsProvider{Value: keys}
	}).GetCallerIdentity(ctx, nil)
	if err != nil {
		return keys, c.explain(err)
	}
	c.report.Identity = redact.Line(c.clean(aws.ToString(who.Arn)), 300)
	return keys, nil
}

// hide keeps secrets out of all later text. A server may echo one without the
// line end that was pasted with it.
func (c *checker) hide(secrets ...string) {
	for _, secret := range secrets {
		c.secrets = append(c.secrets, secret, strings.TrimSpace(secret))
	}
}

// hideKeys hides the key's id too, since the two are sometimes swapped.
func (c *checker) hideKeys(keys aws.Credentials) {
	c.hide(keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken)
}

// clean hides every secret that is known so far.
func (c *checker) clean(text string) string { return redact.Values(text, c.secrets...) }

// add adds a fact to the report, with no secret in it.
func (c *checker) add(name, format string, args ...any) {
	value := redact.Line(c.clean(fmt.Sprintf(format, args...)), 1000)
	c.report.Facts = append(c.report.Facts, verify.Fact{Name: name, Value: value})
}

// fail makes a failure with no secret in it, which names the endpoint that was
// contacted last, if any.
func (c *checker) fail(kind string, code, problem, fix string) *check.Failure {
	return check.Fail(kind, c.last.endpoint, c.clean(code), c.clean(problem), c.clean(fix))
}
