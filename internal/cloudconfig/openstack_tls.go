package cloudconfig

import (
	"fmt"
	"slices"
	"strings"
)

// tls reads the TLS settings, which the two formats name differently.
func (o OpenStackConfig) tls(home string) TLS {
	get := func(name string) string {
		if value := o.doc.Get(o.sectionPath(name)...); value != nil {
			return fmt.Sprint(value)
		}
		return ""
	}
	settings := TLS{CAAdvice: "the config names its CAs in ca-file (cacert in clouds.yaml), and then no others count"}
	if ca := o.Settings[CAFile]; ca != "" {
		settings.CAs = []PEM{openStackPEM(ca, home)}
	}
	if o.CloudConf {
		settings.Cert, settings.Key = openStackPEM(get("cert-file"), home), openStackPEM(get("key-file"), home)
		settings.Insecure = get("tls-insecure") == "true" // the provider compares the text
	} else {
		settings.Cert, settings.Key = openStackPEM(get("cert"), home), openStackPEM(get("key"), home)
		settings.Insecure = slices.Contains([]string{"false", "no", "off"}, strings.ToLower(get("verify")))
	}
	return settings
}

// openStackPEM reads a setting that may be a path or the PEM text itself.
func openStackPEM(value, home string) PEM {
	if strings.Contains(value, "-----BEGIN") {
		return PEM{Text: value}
	}
	if rest, ok := strings.CutPrefix(value, "~/"); ok {
		return PEM{Path: home + "/" + rest}
	}
	return PEM{Path: value}
}
