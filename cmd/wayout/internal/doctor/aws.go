package doctor

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"os"
	"slices"

	"github.com/wayout/wayout/credentials/verify"
)

// awsVariables name a source of credentials. A region alone does not.
var awsVariables = []string{
	"AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY", "AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY",
	"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN",
	"AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE",
	"AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
}

// awsChecks returns the AWS check, if it was asked for or the environment has credentials.
func (s *setup) awsChecks() []check {
	const name = "aws"
	options := verify.AWSOptions{Bucket: s.Bucket, AllowMetadata: s.Metadata}
	if s.Cloud == "aws" || s.Cloud == "" && isAWSFile(s.ConfigPath) {
		options.CredentialsFile = s.ConfigPath
	}
	asked := s.Cloud == "aws" || s.Bucket != "" || options.CredentialsFile != ""
	if !asked && !slices.ContainsFunc(awsVariables, func(v string) bool { return s.getenv(v) != "" }) {
		return nil
	}
	var own *tls.Config
	if path := s.getenv("AWS_CA_BUNDLE"); path != "" {
		var err error
		if own, err = trustingOnly(path); err != nil {
			return []check{decided(name, failed(verify.Misconfigured, "AWS_CA_BUNDLE: "+err.Error(), "name a PEM file that this user may read, or unset it"))}
		}
	}
	return []check{s.verifyCheck(name, own, func(ctx context.Context, client *http.Client) (verify.Report, error) {
		report, err := verify.AWS(ctx, client, options)
		if e := (*verify.Error)(nil); asked && errors.Is(err, errors.ErrUnsupported) && errors.As(err, &e) {
			e.Err = nil // a check that was asked for must not pass by being skipped
		}
		return report, err
	})}
}

// isAWSFile reports whether a config is a shared credentials file and no other cloud's.
func isAWSFile(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false // a pipe can be read once, and configChecks needs it
	}
	config, err := readConfig(path)
	return err == nil && tellCloud(config) == "aws"
}
