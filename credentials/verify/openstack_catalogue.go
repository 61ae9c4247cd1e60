package verify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/cloudconfig"
)

// A keystoneService is one entry of a token's catalogue.
type keystoneService struct {
	Type, Name string
	Endpoints  []struct {
		Interface, URL, Region string
		RegionID               string `json:"region_id"`
	}
}

// keystoneAliases are the types that a client takes for one service.
var keystoneAliases = [][]string{
	{"shared-file-system", "sharev2", "share"},
	{"block-storage", "block-store", "volumev3", "volumev2", "volume"},
	{"container-infrastructure-management", "container-infrastructure", "container-infra"},
	{"application-container", "container"},
	{"baremetal", "bare-metal"},
	{"message", "messaging"},
	{"workflow", "workflowv2"},
}

// matches reports whether wanted is the service's type, its name, or an alias of its
// type.
func (s keystoneService) matches(wanted string) bool {
	return s.Type == wanted || s.Name == wanted || slices.ContainsFunc(keystoneAliases, func(types []string) bool {
		return slices.Contains(types, wanted) && slices.Contains(types, s.Type)
	})
}

// searchCatalogue looks for the config's region, and then for the wanted service, if
// any. In that order, a mistyped region never passes for a service that is not
// offered.
func (k *keystone) searchCatalogue(token keystoneToken, wanted string) *Error {
	if token.Project == nil && token.Domain == nil && token.System == nil {
		return k.fail(Misconfigured, "", "Keystone accepts the credentials, but the token has no project, and so no catalogue",
			"set tenant-name or tenant-id in cloud.conf, or project_name or project_id in clouds.yaml, "+
				"and remove any application credential beside a password")
	}
	var regions, offered, otherRegions, otherInterfaces []string
	for _, service := range token.Catalog {
		for _, endpoint := range service.Endpoints {
			region := cmp.Or(endpoint.RegionID, endpoint.Region)
			inRegion := k.login.Region == "" || k.login.Region == endpoint.Region || k.login.Region == endpoint.RegionID
			regions = append(regions, region)
			if inRegion {
				offered = append(offered, service.Type)
			}
			switch {
			case wanted == "" || !service.matches(wanted):
			case !inRegion:
				otherRegions = append(otherRegions, region)
			case endpoint.Interface != k.login.EndpointType:
				otherInterfaces = append(otherInterfaces, endpoint.Interface)
			default:
				k.report.add("service", "%s at %s", k.quote(service.Type), k.quote(endpoint.URL))
				return nil
			}
		}
	}
	region := "region " + k.clean(cloudconfig.Printable(k.login.Region))
	if k.login.Region == "" {
		region = "any region"
	}
	if len(offered) == 0 && len(regions) > 0 {
		return k.fail(Misconfigured, "", "the catalogue has no "+region, "set the region to one of: "+k.list(regions))
	}
	k.report.add("services", "%s", k.list(offered))
	switch {
	case wanted == "":
		return nil
	case len(otherInterfaces) > 0:
		return k.fail(Misconfigured, "", fmt.Sprintf("%s has no %s endpoint in %s", wanted, k.login.EndpointType, region),
			"set os-endpoint-type in cloud.conf, or interface in clouds.yaml, to one of: "+k.list(otherInterfaces))
	case len(otherRegions) > 0:
		k.report.add("offered in", "%s", k.list(otherRegions))
	}
	return k.fail(Absent, "", fmt.Sprintf("the credentials work, and the catalogue has no %s in %s", wanted, region), "")
}

// list joins names that came from Keystone.
func (k *keystone) list(names []string) string {
	slices.Sort(names)
	return cmp.Or(k.quote(strings.Join(slices.Compact(names), ", ")), "none")
}
