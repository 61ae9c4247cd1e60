package doctor

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"os"

	awsconfig "github.com/aws/aws-sdk-go-v2/config"

	"github.com/wayout/wayout/credentials/verify"
	"github.com/wayout/wayout/credentials/verify/aws"
	"github.com/wayout/wayout/internal/cloudconfig"
	"github.com/wayout/wayout/internal/edit"
	"github.com/wayout/wayout/internal/files"
)

// awsChecks returns the AWS check, if it was asked for or the environment has credentials.
func (s *setup) awsChecks(ctx context.Context) []check {
	name := cloudconfig.AWS.Name
	options := aws.Options{Bucket: s.Bucket, AllowMetadata: s.Metadata, Locate: s.System.Files.Locate}
	if s.Cloud == name || s.Cloud == "" && isAWSFile(s.ConfigPath) {
		options.CredentialsFile = s.ConfigPath
	}
	asked := s.Cloud == name || s.Bucket != "" || options.CredentialsFile != ""
	if !asked && !cloudconfig.AWS.InEnvironment(s.getenv) {
		return nil
	}
	var own *tls.Config
	setting, path := "AWS_CA_BUNDLE", s.getenv("AWS_CA_BUNDLE")
	if path == "" {
		setting, path = "the profile's ca_bundle", profileCABundle(ctx, options.CredentialsFile)
	}
	if path != "" {
		located := s.System.Files.Locate(path)
		var err error
		own, err = trustingOnly(located)
		if err == nil && located != path {
			err = os.Setenv("AWS_CA_BUNDLE", located) // The SDK opens the file too.
		}
		if r, ok := s.skipUnseen(err); ok {
			return []check{decided(name, r)}
		}
		if err != nil {
			return []check{misconfigured(name, setting+": "+err.Error(), "name a PEM file that this user may read, or unset it")}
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

// profileCABundle returns the ca_bundle of the profile that the SDK will read, or "".
// It passes over faults, which the check reports.
func profileCABundle(ctx context.Context, credentialsFile string) string {
	env, _ := awsconfig.NewEnvConfig()
	profile, _ := awsconfig.LoadSharedConfigProfile(ctx, cmp.Or(env.SharedConfigProfile, "default"),
		func(o *awsconfig.LoadSharedConfigOptions) {
			o.ConfigFiles = []string{cmp.Or(env.SharedConfigFile, awsconfig.DefaultSharedConfigFilename())}
			o.CredentialsFiles = []string{cmp.Or(credentialsFile, env.SharedCredentialsFile, awsconfig.DefaultSharedCredentialsFilename())}
		})
	return profile.CustomCABundle
}

// isAWSFile reports whether a config is a shared credentials file and no other cloud's.
func isAWSFile(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false // a pipe can be read once, and configChecks needs it
	}
	config, err := files.ReadText(path, edit.MaxConfigSize)
	return err == nil && cloudconfig.Detect(config) == cloudconfig.AWS
}
