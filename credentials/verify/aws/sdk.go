package aws

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sso"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/aws-sdk-go-v2/service/sts/types"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/wayout/wayout/credentials/verify/internal/check"
	"github.com/wayout/wayout/internal/redact"
)

// load has the SDK read its settings and build its chain. Nothing is contacted.
func (c *checker) load() *check.Failure {
	// With a CA bundle the SDK takes no client but its own kind. It gets one that
	// cannot connect, and useCallersClient takes each request first.
	offline := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.Proxy = func(*http.Request) (*url.URL, error) { return nil, errors.New("the SDK bypassed the HTTP client") }
	})
	rolesAssumed := 0
	options := []func(*config.LoadOptions) error{
		config.WithHTTPClient(offline),
		config.WithAPIOptions([]func(*middleware.Stack) error{c.useCallersClient, c.checkResults}),
		config.WithRetryer(func() aws.Retryer { return aws.NopRetryer{} }),
		config.WithLogger(logging.Nop{}),
		config.WithDefaultsMode(aws.DefaultsModeStandard), // "auto" asks the metadata service
		config.WithWebIdentityRoleCredentialOptions(func(o *stscreds.WebIdentityRoleOptions) {
			c.roleMissing = o.RoleARN == ""
			o.Client = roleClient{checker: c}
			o.TokenRetriever = &c.token
			o.RoleSessionName = cmp.Or(o.RoleSessionName, "wayout")
		}),
		config.WithAssumeRoleCredentialOptions(func(o *stscreds.AssumeRoleOptions) {
			if o.Client != nil { // the SDK also calls this on a blank, to validate it
				o.Client = roleClient{checker: c, inner: o.Client, first: rolesAssumed == 0}
				rolesAssumed++
			}
			o.RoleSessionName = cmp.Or(o.RoleSessionName, "wayout")
		}),
	}
	if c.CredentialsFile != "" {
		// The SDK passes over a file that it cannot read.
		if _, e := check.ReadFile("the credentials file", c.CredentialsFile); e != nil {
			return e
		}
		options = append(options, config.WithSharedCredentialsFiles([]string{c.CredentialsFile}))
	}
	c.hide(os.Getenv("AWS_SECRET_ACCESS_KEY"), os.Getenv("AWS_SESSION_TOKEN"), os.Getenv("AWS_CONTAINER_AUTHORIZATION_TOKEN"))
	var err error
	c.config, err = config.LoadDefaultConfig(c.ctx, options...)
	if err != nil {
		return c.explainSettings(err)
	}
	for _, source := range c.config.ConfigSources {
		switch source := source.(type) {
		case config.EnvConfig:
			c.env = source
		case config.SharedConfig:
			c.profile = source
		}
	}
	c.hideKeys(c.env.Credentials)
	for p := &c.profile; p != nil; p = p.Source {
		c.hideKeys(p.Credentials)
	}
	return nil
}

// explainSettings describes the SDK's refusal to load its settings.
func (c *checker) explainSettings(err error) *check.Failure {
	fix := "correct the AWS_ variables, or the profile"
	switch {
	case errors.As(err, new(config.AssumeRoleTokenProviderNotSetError)):
		fix = "use a profile with no mfa_serial, since nobody is there to type a code"
	case errors.As(err, new(config.SharedConfigProfileNotExistError)):
		fix = "check the profile's name, and that this user may read the shared files"
	case c.roleMissing:
		fix = "a token file needs a role: set AWS_ROLE_ARN, or role_arn in the profile"
	}
	return c.fail(check.Misconfigured, "", "the AWS SDK refuses its settings: "+redact.Userinfo(c.clean(err.Error())), fix)
}

// A call is the latest request, which is the one that a failure is about.
type call struct {
	endpoint, operation string
	role                string // of an AssumeRole
	check.Answer
	failure *check.Failure // if there was no answer
}

// toSTS reports whether the request went to STS, and not to a source of credentials.
func (a call) toSTS() bool {
	return a.operation == "GetCallerIdentity" || strings.HasPrefix(a.operation, "AssumeRole")
}

// send makes one request over the caller's client.
func (c *checker) send(req *http.Request) (check.Answer, *check.Failure) {
	for _, name := range []string{"Authorization", "X-Amz-Security-Token", "X-Amz-Sso_bearer_token", "X-Aws-Ec2-Metadata-Token"} {
		c.hide(req.Header.Get(name))
	}
	ctx := c.ctx
	if deadline, ok := req.Context().Deadline(); ok { // the SDK limits its wait for the metadata service
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	c.last.endpoint = check.Origin(req.URL)
	c.last.Answer, c.last.failure = check.Exchange(ctx, c.client, req, c.secrets...)
	bundle := cmp.Or(c.env.CustomCABundle, c.profile.CustomCABundle)
	if e := c.last.failure; e != nil && e.Kind == check.Untrusted && bundle != "" {
		e.Fix = redact.Line("the SDK trusts only the CAs in "+bundle, 1000)
	}
	return c.last.Answer, c.last.failure
}

// useCallersClient is an SDK middleware that sends each request over the caller's HTTP
// client.
func (c *checker) useCallersClient(stack *middleware.Stack) error {
	handler := smithyhttp.NewClientHandlerWithOptions(smithyhttp.ClientDoFunc(func(req *http.Request) (*http.Response, error) {
		c.last.operation = stack.ID()
		c.report.Endpoint = check.Origin(req.URL)
		got, e := c.send(req)
		if e != nil {
			return nil, e
		}
		return &http.Response{
			StatusCode:    got.Status,
			Header:        got.Header,
			Body:          io.NopCloser(bytes.NewReader(got.Body)),
			ContentLength: int64(len(got.Body)),
		}, nil
	}))
	return stack.Deserialize.Add(middleware.DeserializeMiddlewareFunc("wayout.useCallersClient",
		func(
			ctx context.Context, in middleware.DeserializeInput, _ middleware.DeserializeHandler,
		) (middleware.DeserializeOutput, middleware.Metadata, error) {
			resp, metadata, err := handler.Handle(ctx, in.Request)
			return middleware.DeserializeOutput{RawResponse: resp}, metadata, err
		}), middleware.After)
}

// checkResults is an SDK middleware that learns the secrets in each result, and
// refuses an incomplete one. The SDK takes any 200 for a success, and would panic on a
// goroutine of its own.
func (c *checker) checkResults(stack *middleware.Stack) error {
	complete := func(keys *types.Credentials) bool {
		if keys == nil {
			return false
		}
		c.hide(aws.ToString(keys.AccessKeyId), aws.ToString(keys.SecretAccessKey), aws.ToString(keys.SessionToken))
		return keys.AccessKeyId != nil && keys.SecretAccessKey != nil && keys.SessionToken != nil && keys.Expiration != nil
	}
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("wayout.checkResults",
		func(
			ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
		) (middleware.InitializeOutput, middleware.Metadata, error) {
			out, metadata, err := next.HandleInitialize(ctx, in)
			ok := true
			switch result := out.Result.(type) {
			case *sts.AssumeRoleWithWebIdentityOutput:
				ok = complete(result.Credentials)
			case *sts.AssumeRoleOutput:
				ok = complete(result.Credentials)
			case *sts.GetCallerIdentityOutput:
				ok = aws.ToString(result.Arn) != ""
			case *sso.GetRoleCredentialsOutput:
				ok = result.RoleCredentials != nil
			}
			if err == nil && !ok {
				err = errors.New("the answer is incomplete")
			}
			return out, metadata, err
		}), middleware.Before)
}

// A roleClient is the STS client of the chain. The SDK builds its own before
// it has read AWS_ENDPOINT_URL, and would send the token to the public endpoint.
type roleClient struct {
	checker *checker
	inner   stscreds.AssumeRoleAPIClient
	first   bool // it signs with the source's credentials, and not another role's
}

func (r roleClient) AssumeRoleWithWebIdentity(
	ctx context.Context, in *sts.AssumeRoleWithWebIdentityInput, options ...func(*sts.Options),
) (*sts.AssumeRoleWithWebIdentityOutput, error) {
	return sts.NewFromConfig(r.checker.config, func(o *sts.Options) { o.Credentials = nil }).AssumeRoleWithWebIdentity(ctx, in, options...)
}

// AssumeRole sends the request to the configured endpoint, and records which role
// failed.
func (r roleClient) AssumeRole(ctx context.Context, in *sts.AssumeRoleInput, options ...func(*sts.Options)) (*sts.AssumeRoleOutput, error) {
	c := r.checker
	out, err := r.inner.AssumeRole(ctx, in, append(options, func(o *sts.Options) {
		o.BaseEndpoint = sts.NewFromConfig(c.config).Options().BaseEndpoint
		if r.first && c.source.process != nil {
			o.Credentials = c.source.process
		}
	})...)
	if err != nil && c.last.role == "" { // the first role to fail is the cause
		c.last.role = aws.ToString(in.RoleArn)
	}
	return out, err
}
