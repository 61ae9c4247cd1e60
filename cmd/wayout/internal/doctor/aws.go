package doctor

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"os"

	"github.com/wayout/wayout/credentials/verify"
	"github.com/wayout/wayout/credentials/verify/aws"
	"github.com/wayout/wayout/internal/cloudconfig"
	"github.com/wayout/wayout/internal/edit"
	"github.com/wayout/wayout/internal/files"
)

// awsChecks returns the AWS check, if it was asked for or the environment has credentials.
func (s *setup) awsChecks() []check {
	name := cloudconfig.AWS.Name
	options := aws.Options{Bucket: s.Bucket, AllowMetadata: s.Metadata}
	if s.Cloud == name || s.Cloud == "" && isAWSFile(s.ConfigPath) {
		options.CredentialsFile = s.ConfigPath
	}
	asked := s.Cloud == name || s.Bucket != "" || options.CredentialsFile != ""
	if !asked && !cloudconfig.AWS.InEnvironment(s.getenv) {
		return nil
	}
	var own *tls.Config
	if path := s.getenv("AWS_CA_BUNDLE"); path != "" {
		var err error
		own, err = trustingOnly(path)
		if err != nil {
			return []check{misconfigured(name, "AWS_CA_BUNDLE: "+err.Error(), "name a PEM file that this user may read, or unset it")}
		}
	}
	return []check{s.verifyCheck(name, own, func(ctx context.Context, client *http.Client) (verify.Report, error) {
		report, err := aws.Check(ctx, client, options)
		nameMetadataFlag(err)
		if e, ok := errors.AsType[*verify.Error](err); ok && asked && errors.Is(err, errors.ErrUnsupported) {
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
	config, err := files.ReadText(path, edit.MaxConfigSize)
	return err == nil && cloudconfig.Detect(config) == cloudconfig.AWS
}
