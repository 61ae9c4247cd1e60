package doctor

import (
	"context"
	"net/http"
	"regexp"
	"sync"

	"github.com/wayout/wayout/credentials/verify"
)

// cloudSigns are settings or sections that only one cloud's config has.
var cloudSigns = sync.OnceValue(func() map[string]*regexp.Regexp {
	key := func(names string) string { return `(?:^|[{,])[ \t]*["']?(?:` + names + `)["']?[ \t]*[:=]` }
	return map[string]*regexp.Regexp{
		"azure":     regexp.MustCompile(`(?im)` + key(`aadClientId|aadClientSecret|subscriptionId|resourceGroup|useManagedIdentityExtension|resourceManagerEndpoint`)),
		"openstack": regexp.MustCompile(`(?im)` + key(`auth[-_]url|clouds|use-clouds|application[-_]credential[-_]id`)),
		"vsphere":   regexp.MustCompile(`(?im)^[ \t]*\[[ \t]*VirtualCenter\b|` + key(`vcenter|datacenters|insecure-?flag`)),
		"aws":       regexp.MustCompile(`(?im)` + key(`aws_access_key_id|web_identity_token_file`)),
	}
})

// tellCloud names the cloud that a config is for, or gives "" if none or several fit.
func tellCloud(config []byte) (cloud string) {
	for name, sign := range cloudSigns() {
		if sign.Match(config) {
			if cloud != "" {
				return ""
			}
			cloud = name
		}
	}
	return cloud
}

// configChecks returns the checks for a cloud config, but for an AWS file, which awsChecks reads.
func (s *setup) configChecks() []check {
	if s.ConfigPath == "" {
		if s.getenv("AZURE_CLIENT_SECRET")+s.getenv("AZURE_FEDERATED_TOKEN_FILE") != "" {
			return s.azureChecks(nil)
		}
		return nil
	}
	unusable := func(problem, fix string) []check {
		return []check{decided("cloud config", failed(verify.Misconfigured, problem, fix))}
	}
	config, err := readConfig(s.ConfigPath)
	if err != nil {
		return unusable(err.Error(), "check the path, and that this user may read it")
	}
	cloud := s.Cloud
	if cloud == "" {
		cloud = tellCloud(config)
	}
	switch {
	case cloud == "":
		return unusable("cannot tell which cloud "+s.ConfigPath+" is for", "name it with --cloud")
	case cloud != "openstack" && s.Service+s.OSCloud != "": // passing would suggest that the service was found
		return unusable("--service and --os-cloud are for OpenStack, and "+s.ConfigPath+" is for "+cloud, "remove the flag, or give an OpenStack config")
	case cloud == "azure":
		return s.azureChecks(config)
	case cloud == "openstack":
		return s.openStackChecks(config)
	case cloud == "vsphere":
		return s.vSphereChecks(config)
	}
	return nil
}

func (s *setup) azureChecks(config []byte) []check {
	return []check{s.verifyCheck("azure", nil, func(ctx context.Context, client *http.Client) (verify.Report, error) {
		return verify.Azure(ctx, client, config, verify.AzureOptions{Environ: s.Environ, AllowMetadata: s.Metadata})
	})}
}
