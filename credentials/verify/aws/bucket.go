package aws

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/wayout/wayout/credentials/verify/internal/check"
)

// isBucketName reports whether name can be a bucket's. The oldest names may have
// capitals and underscores.
func isBucketName(name string) bool {
	return len(name) >= 3 && len(name) <= 255 && name[0] != '.' && strings.Trim(strings.ToLower(name), hostLabelCharacters+"._") == ""
}

// hostLabelCharacters holds the characters of one label of a host name.
const hostLabelCharacters = "abcdefghijklmnopqrstuvwxyz0123456789-"

// checkBucket checks that the bucket is in the configured region and open to keys. It
// builds its own requests, since the SDK's S3 client would add megabytes to a binary.
func (c *checker) checkBucket(keys aws.Credentials) *check.Failure {
	status, reply, e := c.locateBucket(keys)
	if e != nil {
		return e
	}
	// With no body to go by, the SDK names an error after its status.
	code := cmp.Or(reply.Code, strings.ReplaceAll(http.StatusText(status), " ", ""))
	said := fmt.Sprintf(" (%d %s)", status, code)
	bucket := "the bucket " + c.Bucket
	switch {
	case status == http.StatusOK:
		return nil
	case check.IsOutage(status):
		return c.fail(check.Unreachable, code, c.last.endpoint+" is failing"+said, outageFix)
	case reply.Region != "" && reply.Region != c.config.Region:
		fix := "set AWS_REGION, or the region that the program gives its S3 client, to " + reply.Region
		if c.customS3() != "" {
			fix += ", with an S3 endpoint in that region"
		}
		return c.fail(check.Misconfigured, code,
			fmt.Sprintf("%s is in %s, but the region is set to %s%s", bucket, reply.Region, c.config.Region, said), fix)
	case status == http.StatusNotFound:
		return c.fail(check.Misconfigured, code, bucket+" does not exist"+said, "check its name")
	case status == http.StatusForbidden:
		return c.fail(check.Rejected, code, bucket+" refuses "+c.report.Identity+said,
			"allow s3:ListBucket on it; names are global, so check too that it is not another account's")
	case code == "ExpiredToken", code == "InvalidToken":
		return c.fail(check.Rejected, code, "S3 does not accept the session token"+said, "check that STS and S3 belong to the same cloud")
	}
	return c.fail(check.Misconfigured, code, c.last.endpoint+" does not serve "+bucket+said,
		"check AWS_ENDPOINT_URL and AWS_ENDPOINT_URL_S3 against the bucket's region")
}

// A bucketReply holds the fields that we need of an S3 error document.
type bucketReply struct{ Code, Region string }

// locateBucket reports the bucket's region. Without keys it asks anonymously.
func (c *checker) locateBucket(keys aws.Credentials) (status int, reply bucketReply, e *check.Failure) {
	c.last = call{}
	u, e := c.bucketURL()
	if e != nil {
		return 0, reply, e
	}
	got, e := c.askS3(http.MethodHead, *u, keys)
	if e != nil {
		return 0, reply, e
	}
	region := got.Header.Get("X-Amz-Bucket-Region")
	if region == "" && (got.Status == http.StatusBadRequest || got.Status == http.StatusMovedPermanently) {
		// The reason is in the body, and an answer to HEAD has none.
		u.RawQuery = "list-type=2&max-keys=0"
		if listed, e := c.askS3(http.MethodGet, *u, keys); e == nil {
			_ = xml.Unmarshal(listed.Body, &reply) // any other body tells nothing
			region = listed.Header.Get("X-Amz-Bucket-Region")
		}
	}
	reply.Region = cmp.Or(region, reply.Region)
	switch {
	case reply.Region == c.config.Region:
		c.add("bucket", "%s is in %s", c.Bucket, reply.Region)
	case reply.Region != "":
		c.add("bucket", "%s is in %s, not %s", c.Bucket, reply.Region, c.config.Region)
	case got.Status == http.StatusOK:
		c.add("bucket", "%s exists, and %s names no region", c.Bucket, c.last.endpoint)
	}
	return got.Status, reply, nil
}

// askS3 sends one request with no body, signed if there are keys.
func (c *checker) askS3(method string, u url.URL, keys aws.Credentials) (check.Answer, *check.Failure) {
	const emptySHA256 = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
	req := &http.Request{Method: method, URL: &u, Header: http.Header{"X-Amz-Content-Sha256": {emptySHA256}}}
	if keys.HasKeys() {
		signer := v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true })
		if err := signer.SignHTTP(c.ctx, keys, req, emptySHA256, "s3", c.config.Region, time.Now()); err != nil {
			return check.Answer{}, c.fail(check.Misconfigured, "", "signing a request to S3: "+err.Error(), "")
		}
	}
	return c.send(req)
}

// customS3 returns the endpoint that the settings give S3, in the SDK's order.
func (c *checker) customS3() string {
	if ignore, _, _ := config.GetIgnoreConfiguredEndpoints(c.ctx, c.config.ConfigSources); ignore {
		return ""
	}
	inProfile, _, _ := c.profile.GetServiceBaseEndpoint(c.ctx, "S3")
	return cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), c.env.BaseEndpoint, inProfile, c.profile.BaseEndpoint)
}

// bucketURL returns the bucket's address, at the configured endpoint or else at the
// region's.
func (c *checker) bucketURL() (*url.URL, *check.Failure) {
	if custom := c.customS3(); custom != "" {
		u, err := url.Parse(custom)
		if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return nil, c.fail(check.Misconfigured, "", "the S3 endpoint is not an http or https URL", "correct AWS_ENDPOINT_URL_S3")
		}
		// The bucket goes in the path, so that only the host that was named is contacted.
		return &url.URL{Scheme: u.Scheme, Host: u.Host, Path: strings.TrimSuffix(u.Path, "/") + "/" + c.Bucket}, nil
	}
	// STS knows each partition's domain, and S3 has the same.
	resolved, err := sts.NewDefaultEndpointResolverV2().ResolveEndpoint(c.ctx, sts.EndpointParameters{Region: &c.config.Region})
	if err != nil {
		return nil, c.fail(check.Misconfigured, "", "the region has no endpoint: "+err.Error(), "correct AWS_REGION")
	}
	host := "s3"
	options := sts.NewFromConfig(c.config).Options().EndpointOptions
	if options.UseFIPSEndpoint == aws.FIPSEndpointStateEnabled {
		host += "-fips"
	}
	if options.UseDualStackEndpoint == aws.DualStackEndpointStateEnabled {
		host += ".dualstack"
	}
	host += strings.TrimPrefix(resolved.URI.Host, "sts")
	if len(c.Bucket) > 63 || strings.Trim(c.Bucket, hostLabelCharacters) != "" { // the certificate covers one label
		return &url.URL{Scheme: "https", Host: host, Path: "/" + c.Bucket}, nil
	}
	return &url.URL{Scheme: "https", Host: c.Bucket + "." + host, Path: "/"}, nil
}
