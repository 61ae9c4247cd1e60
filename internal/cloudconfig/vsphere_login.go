package cloudconfig

import (
	"cmp"
	"path/filepath"
	"strings"
)

// vSphereLogins returns a login for each vCenter, and marks those that repeat an earlier one.
func vSphereLogins(config []byte, _ LoginOptions) ([]Login, *LoginProblem) {
	vcenters, problem := ParseVSphere(config)
	type account struct{ server, port, user, password string }
	first := map[account]string{}
	var logins []Login
	for _, v := range vcenters {
		if v.SharesSession { // its password is never tried
			logins = append(logins, Login{Entry: v.Name(), TLS: v.tls()})
			continue
		}
		key := account{strings.ToLower(v.Server), v.Port, v.User, v.Password}
		logins = append(logins, Login{Entry: v.Name(), Repeats: first[key], TLS: v.tls()})
		first[key] = cmp.Or(first[key], v.Name())
	}
	return logins, problem
}

// tls returns what govmomi would trust. It checks a thumbprint in DialTLSContext,
// which net/http does not call for a tunnel through a proxy.
func (v VCenter) tls() TLS {
	settings := TLS{
		Insecure: v.Insecure, Thumbprint: v.Thumbprint, Host: v.Server, Port: v.Port,
		CAAdvice: "the config names its CAs in ca-file (caFile in YAML), and then no others count",
		ThumbprintAdvice: "once you know that this certificate is the vCenter's, " +
			"set thumbprint to exactly the one shown, or set ca-file (caFile in YAML)",
		ProxiedThumbprintAdvice: "govmomi ignores the thumbprint behind a proxy, " +
			"so set ca-file (caFile in YAML), or add the vCenter to NO_PROXY",
	}
	if v.CAFile != "" {
		settings.ThumbprintOnlyNote = "the certificate passed by its thumbprint alone; " +
			"the CSI driver ignores the thumbprint beside a CA file and will fail, so correct or remove ca-file (caFile in YAML)"
	}
	for _, path := range filepath.SplitList(v.CAFile) {
		settings.CAs = append(settings.CAs, PEM{Path: path})
	}
	return settings
}
