package doctor

import (
	"context"
	"errors"
	"net/http"

	"github.com/wayout/wayout/cmd/internal/diagnosis"
	"github.com/wayout/wayout/credentials/verify"
	"github.com/wayout/wayout/internal/cloudconfig"
	"github.com/wayout/wayout/internal/edit"
	"github.com/wayout/wayout/internal/files"
)

const maxFileSize = 16 << 20

// verifyLogin calls the function of package verify that speaks a cloud's
// protocol. AWS is not here, since its SDK finds its own config: see awsChecks.
func (s *setup) verifyLogin(
	ctx context.Context, client *http.Client, cloud *cloudconfig.Cloud, config []byte, entry string,
) (verify.Report, error) {
	switch cloud {
	case cloudconfig.Azure:
		options := verify.AzureOptions{Environ: s.Environ, AllowMetadata: s.Metadata, Locate: s.System.Files.Locate}
		return verify.Azure(ctx, client, config, options)
	case cloudconfig.OpenStack:
		return verify.OpenStack(ctx, client, config, verify.OpenStackOptions{Cloud: s.OSCloud, Service: s.Service})
	case cloudconfig.VSphere:
		return verify.VSphere(ctx, client, config, verify.VSphereOptions{Server: entry})
	}
	return verify.Report{}, errors.New("doctor cannot log in to " + cloud.Title)
}

// configChecks returns the checks for the cloud config or, if none is given, for
// the credentials in the environment.
func (s *setup) configChecks() []check {
	if s.ConfigPath == "" {
		var checks []check
		for _, cloud := range cloudconfig.Clouds {
			if cloud.InEnvironment(s.getenv) {
				checks = append(checks, s.loginChecks(cloud, nil)...)
			}
		}
		return checks
	}
	const name = "cloud config"
	config, err := files.ReadText(s.ConfigPath, edit.MaxConfigSize)
	if errors.Is(err, files.ErrTooLarge) {
		return []check{misconfigured(name, err.Error(), "check that this is the cloud config, and not another file")}
	}
	if err != nil {
		return []check{misconfigured(name, err.Error(), "check the path, and that this user may read it")}
	}
	cloud := cloudconfig.Lookup(s.Cloud)
	if cloud == nil {
		if _, err := cloudconfig.Text(config); err != nil {
			return []check{misconfigured(name, err.Error(), "give the file as the cloud's client gets it")}
		}
		cloud = cloudconfig.Detect(config)
	}
	switch {
	case cloud == nil:
		return []check{misconfigured(name, "cannot tell which cloud "+s.ConfigPath+" is for", "name it with --cloud")}
	case cloud != cloudconfig.OpenStack && s.Service+s.OSCloud != "":
		// Passing would suggest that the service was found.
		return []check{misconfigured(name, "--service and --os-cloud are for OpenStack, and "+s.ConfigPath+" is for "+cloud.Name,
			"remove the flag, or give an OpenStack config")}
	}
	return s.loginChecks(cloud, config)
}

// loginChecks returns one check for each login in a config.
func (s *setup) loginChecks(cloud *cloudconfig.Cloud, config []byte) []check {
	if cloud == cloudconfig.AWS {
		return nil // awsChecks covers it
	}
	logins, e := cloud.Logins(config, cloudconfig.LoginOptions{Entry: s.OSCloud, Home: s.getenv("HOME")})
	if e != nil && e.NeedsEntry {
		return []check{misconfigured(cloud.Name, e.Problem,
			`choose a cloud of the clouds.yaml, or a [Global "name"] section, with --os-cloud NAME`)}
	}
	if e != nil {
		return []check{misconfigured(cloud.Name, e.Problem, e.Fix)}
	}
	nameOf := func(entry string) string {
		if entry == "" {
			return cloud.Name
		}
		return cloud.Name + " " + cloudconfig.Printable(entry)
	}
	var checks []check
	for _, login := range logins {
		name := nameOf(login.Entry)
		if login.Repeats != "" {
			summary := "the same login as " + nameOf(login.Repeats) + ", and a second failure would count against the account"
			checks = append(checks, decided(name, diagnosis.Skip(summary, "")))
			continue
		}
		checks = append(checks, s.checkWithTLS(name, login.TLS, func(ctx context.Context, client *http.Client) (verify.Report, error) {
			report, err := s.verifyLogin(ctx, client, cloud, config, login.Entry)
			nameMetadataFlag(err)
			return report, err
		}))
	}
	return checks
}

// nameMetadataFlag makes a fix name this command's flag in place of the Go option.
func nameMetadataFlag(err error) {
	var failure *verify.Error
	var metadata cloudconfig.MetadataError
	if errors.As(err, &failure) && errors.As(err, &metadata) {
		failure.Fix = metadata.Fix("--metadata")
	}
}
