package cloudconfig

import (
	"fmt"
	"strings"
)

// CheckStrays refuses a clouds.yaml in which an old value would get past the changes of
// a merge, where "" stands for a setting that is cleared.
//
// The Python clients fill an empty setting of auth from the cloud's entry, and from a
// spelling with hyphens. They and gophercloud let a region's values replace any setting.
func (o OpenStackConfig) CheckStrays(changed map[Setting]string) error {
	if o.CloudConf {
		return nil
	}
	entry, _ := o.doc.Get("clouds", o.cloud).(map[any]any)
	regions, _ := entry["regions"].([]any)
	for _, p := range places {
		value, decided := changed[p.setting]
		// A region may well have its own URL, and a trust sets the scope of any login.
		if p.yaml != inAuth || p.setting == AuthURL || !decided && p.setting != TrustID {
			continue
		}
		name := string(p.setting)
		hyphenated := strings.ReplaceAll(name, "_", "-")
		if value == "" && (hasOther(entry, "", name, hyphenated) || hyphenated != name && hasOther(entry["auth"], "", hyphenated)) {
			return refuse("it has %s outside auth or with hyphens, where the Python clients would add it to the new login; remove it", name)
		}
		for _, region := range regions {
			if hasOther(member(member(region, "values"), "auth"), value, name, hyphenated) {
				return refuse("the values of one of its regions have %s, which would outrank the new login; remove it", name)
			}
		}
	}
	return nil
}

// member returns the value of a key, or nil if mapping is anything else or lacks it.
func member(mapping any, key string) any {
	m, _ := mapping.(map[any]any)
	return m[key]
}

// hasOther reports whether one of the keys is set to something other than want.
func hasOther(mapping any, want string, keys ...string) bool {
	for _, key := range keys {
		if value := member(mapping, key); value != nil && value != "" && fmt.Sprint(value) != want {
			return true
		}
	}
	return false
}
