package verify

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/wayout/wayout/internal/redact"
)

// AWSOptions adjust [AWS]. The zero value works.
type AWSOptions struct {
	// Bucket names an S3 bucket, which must be in the configured region and
	// open to s3:ListBucket.
	Bucket string

	// CredentialsFile takes the place of the shared credentials file. As in the
	// SDK, keys or a web identity in the environment outrank it.
	CredentialsFile string

	// AllowMetadata lets the instance metadata service and a container's
	// credentials endpoint be contacted.
	AllowMetadata bool
}

// AWS gets credentials from the source that the SDK for Go v2 picks, and asks
// STS whose they are. Like the SDK, it reads the process's environment and the
// shared files, and runs a profile's credential_process. What to trust is up to
// the client: AWS_CA_BUNDLE is not added to it.
//
// If the chain ends at a metadata service and AllowMetadata is false, it
// contacts nothing, and the error matches [errors.ErrUnsupported].
func AWS(ctx context.Context, client *http.Client, options AWSOptions) (Report, error) {
	c := &awsCheck{AWSOptions: options, ctx: ctx, client: client}
	if e := c.run(); e != nil {
		return c.report, e
	}
	return c.report, nil
}

// An awsCheck is the state of one call of AWS.
type awsCheck struct {
	AWSOptions
	ctx    context.Context // the SDK's cache detaches its own from the caller's
	client *http.Client
	report Report

	config  aws.Config
	env     config.EnvConfig    // the SDK's reading of the environment
	profile config.SharedConfig // and of the shared files
	source  awsSource
	token   awsToken
	secrets []string // kept out of all text
	last    awsCall

	roleMissing bool // the SDK chose a token file, and has no role to go with it
}

// run checks the settings, then the identity, then the bucket, and stops at the first
// failure.
func (c *awsCheck) run() *Error {
	if c.Bucket != "" && !isBucketName(c.Bucket) {
		return c.fail(Misconfigured, "", "the bucket's name is not valid", "give the bare name, with no s3:// and no path")
	}
	if e := c.load(); e != nil {
		return e
	}
	if e := c.findSource(); e != nil {
		return e
	}
	if c.config.Region == "" {
		return c.fail(Misconfigured, "MissingRegion", "no region is set, so the SDK cannot choose an endpoint", "set AWS_REGION, or region in the profile")
	}
	c.add("region", "%s", c.config.Region)

	keys, e := c.identify()
	switch {
	case c.Bucket == "":
	case e == nil:
		e = c.checkBucket(keys)
	case e.Kind == Rejected:
		// S3 tells anyone a bucket's region, which saves a second round of repairs.
		_, _, _ = c.locateBucket(aws.Credentials{})
	}
	return e
}

// identify gets credentials, and has STS confirm them.
func (c *awsCheck) identify() (aws.Credentials, *Error) {
	// Each request and process ends with c.ctx. If the SDK saw that too, it would
	// return first, with an error that does not say what was being waited for.
	ctx := context.WithoutCancel(c.ctx)
	keys, err := c.config.Credentials.Retrieve(ctx)
	if err != nil {
		return keys, c.explain(err)
	}
	c.hideKeys(keys)
	c.last = awsCall{}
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
func (c *awsCheck) hide(secrets ...string) {
	for _, secret := range secrets {
		c.secrets = append(c.secrets, secret, strings.TrimSpace(secret))
	}
}

// hideKeys hides the key's id too, since the two are sometimes swapped.
func (c *awsCheck) hideKeys(keys aws.Credentials) {
	c.hide(keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken)
}

// clean hides every secret that is known so far.
func (c *awsCheck) clean(text string) string { return redact.Values(text, c.secrets...) }

// add adds a fact to the report, with no secret in it.
func (c *awsCheck) add(name, format string, args ...any) {
	c.report.add(name, "%s", c.clean(fmt.Sprintf(format, args...)))
}

// fail makes an Error with no secret in it, which names the endpoint that was
// contacted last, if any.
func (c *awsCheck) fail(kind Kind, code, problem, fix string) *Error {
	return failure(kind, c.last.endpoint, c.clean(code), c.clean(problem), c.clean(fix))
}
