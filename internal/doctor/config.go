package doctor

import (
	"context"
	"net/http"
	"regexp"
	"sync"

	"github.com/wayout/wayout/credentials/verify"
	"github.com/wayout/wayout/internal/textfile"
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
	config, err := textfile.Read(s.ConfigPath, 16<<20)
	if err == nil {
		config, err = textfile.Decode(config)
	}
	if err != nil {
		return unusable(err.Error(), "check the path, and that this user may read it")
	}
	cloud, matches := s.Cloud, 0
	for name, sign := range cloudSigns() {
		if s.Cloud == "" && sign.Match(config) {
			cloud, matches = name, matches+1
		}
	}
	switch {
	case cloud == "" || matches > 1:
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
