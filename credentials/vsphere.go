package credentials

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/cloudconfig"
	"github.com/wayout/wayout/internal/edit"
)

// VSphereOptions adjusts [VSphere]. It has no settings yet.
type VSphereOptions struct{}

// VSphere returns the Cloud for the config of vSphere's cloud provider and CSI
// driver, in INI or YAML.
//
// The Secret holds <server>.username and <server>.password for each vCenter, or,
// as a key cannot hold a colon, server_<x>, username_<x> and password_<x>. The
// pair goes into user and password of every entry for that server, which is the
// entry's server field or else its name, matched exactly. A vCenter that only
// the global section names gets them there. The entry's session manager, which the
// CSI driver would use in their place, is cleared.
//
// A vCenter that the Secret does not cover is left as it is, with a warning. The
// merge is refused if that one has no credentials, would inherit another's, or
// if the Secret covers none.
//
// The Secret's two layouts may be mixed if they agree. An entry that names a session
// manager, or both secret-name and secret-namespace, counts as having credentials.
//
// A YAML entry with no server gets a warning, since the provider refuses such a config.
// So does an unquoted INI password that ; or # touches, since the rest is a comment.
func VSphere(VSphereOptions) Cloud {
	return Cloud{
		name:     cloudconfig.VSphere.Title,
		keys:     []string{"<server>.username", "<server>.password", "server_<x>", "username_<x>", "password_<x>"},
		expected: "<server>.username and <server>.password, or server_<x>, username_<x> and password_<x>",
		hint:     hintVSphere,
		pick:     pickVSphere,
		text:     cloudconfig.Text,
		format:   cloudconfig.VSphere.Format,
		plan:     planVSphere,
	}
}

// hintVSphere names the keys that the config's first vCenter needs, if the config can
// be read.
func hintVSphere(config []byte) string {
	vcenters, _ := cloudconfig.ParseVSphere(config) // the merge reports what is wrong with it
	if len(vcenters) == 0 {
		return ""
	}
	return "; here " + strings.Join(expectedKeys(vcenters[0].Server), " and ")
}

// expectedKeys returns the keys that would hold a server's credentials, for a message.
func expectedKeys(server string) []string {
	if strings.Contains(server, ":") {
		return []string{"server_<x>", "username_<x>", "password_<x>"}
	}
	server = cloudconfig.Printable(server)
	return []string{server + ".username", server + ".password"}
}

// A login names the keys of the Secret that hold one vCenter's credentials.
type login struct{ server, user, password string }

// loginOf returns the login that key is the user or the password of. Its server
// is a key too, or empty if the key itself names the server.
func loginOf(key string) (login, bool) {
	for _, word := range []string{"username", "password"} {
		if server, ok := strings.CutSuffix(key, "."+word); ok {
			return login{"", server + ".username", server + ".password"}, true
		}
	}
	for _, word := range []string{"username", "password"} {
		if x, ok := strings.CutPrefix(key, word+"_"); ok {
			return login{"server_" + x, "username_" + x, "password_" + x}, true
		}
	}
	return login{}, false
}

// pickVSphere selects the keys of every login, in either layout.
func pickVSphere(all Values) Values {
	var keys, upper []string
	for key := range all {
		if l, ok := loginOf(key); ok {
			keys = append(keys, key, l.server)
		} else if l, ok := loginOf(strings.ToLower(key)); ok && l.server != "" && all.has(strings.ToUpper(l.server)) {
			// PASSWORD_FILE and the like are too common to count by themselves.
			upper = append(upper, l.server, l.user, l.password)
		}
	}
	if len(keys) == 0 {
		keys = upper
	}
	return pick(all, keys)
}

// loginsByServer groups the Secret's logins by vCenter. One may have several, as the
// two layouts can be mixed.
func loginsByServer(values Values) (map[string][]login, error) {
	logins := map[string][]login{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		l, ok := loginOf(key)
		if !ok {
			continue
		}
		server := strings.TrimSuffix(l.user, ".username")
		if l.server != "" {
			server = values[l.server].Reveal()
			if server == "" && values.has(key) {
				return nil, missingKey(l.server)
			}
		}
		logins[server] = append(logins[server], l)
	}
	return logins, nil
}

// checkLogins requires the logins of one server to be whole and to agree.
func checkLogins(logins []login, values Values) error {
	for _, l := range logins {
		for _, keys := range [][]string{{logins[0].user, l.user}, {logins[0].password, l.password}} {
			if !values.has(keys[1]) {
				return missingKey(keys[1])
			}
			if values[keys[0]].Reveal() != values[keys[1]].Reveal() {
				return &SecretError{Keys: keys, Reason: fmt.Sprintf("%s and %s are for the same vCenter, but differ", keys[0], keys[1])}
			}
		}
	}
	return nil
}

// planVSphere writes each vCenter's login into its entry, and then checks that those
// which the Secret does not cover still have a login of their own.
func planVSphere(values Values, config edit.Document) (plan, error) {
	var p plan
	vcenters, err := cloudconfig.ReadVSphere(config)
	if err != nil {
		return p, err
	}
	logins, err := loginsByServer(values)
	if err != nil {
		return p, err
	}
	p.warnings = cloudconfig.CutSecretWarnings(config)
	var uncovered []cloudconfig.VCenter
	writesGlobal := false
	for _, v := range vcenters {
		if v.LacksServer {
			p.warn("the entry %s has no server, so the provider will refuse the config; in YAML the entry's name does not stand for it",
				cloudconfig.Printable(v.Name()))
		}
		own := logins[v.Server]
		if len(own) == 0 {
			uncovered = append(uncovered, v)
			continue
		}
		if err := checkLogins(own, values); err != nil {
			return p, err
		}
		p.setFromKey(values, own[0].user, append(v.Path, cloudconfig.VSphereUser)...)
		p.setFromKey(values, own[0].password, append(v.Path, cloudconfig.VSpherePassword)...)
		if v.SharesSession {
			p.clear(append(v.Path, cloudconfig.VSphereSessionURL)...)
			p.clear(append(v.Path, cloudconfig.VSphereSessionToken)...)
		}
		writesGlobal = writesGlobal || v.Global
	}
	if len(p.edits) == 0 {
		return p, missingLogin("", uncovered...)
	}
	for _, v := range uncovered {
		switch {
		case v.Inherits && writesGlobal:
			return p, missingLogin(", which would inherit the global ones of another vCenter", v)
		case !v.NamesSecret && !v.SharesSession && (v.User == "" || v.Password == ""):
			detail := ", and neither has the config"
			if v.CutPassword != "" {
				detail += " (" + v.CutPassword + ")"
			}
			return p, missingLogin(detail, v)
		}
		p.warn("the Secret has no credentials for the vCenter %s, which keeps those that the config gives it",
			cloudconfig.Printable(v.Server))
	}
	return p, nil
}

// missingLogin returns the error for vCenters that the Secret does not cover.
func missingLogin(detail string, vcenters ...cloudconfig.VCenter) error {
	const most = 10
	var servers []string
	for _, v := range vcenters[:min(len(vcenters), most)] {
		servers = append(servers, cloudconfig.Printable(v.Server))
	}
	if len(vcenters) > most {
		servers = append(servers, "others")
	}
	keys := expectedKeys(vcenters[0].Server)
	return &SecretError{
		Keys: keys,
		Reason: fmt.Sprintf("the Secret has no credentials for the vCenter %s%s; expected %s, with the server exactly as in the config",
			strings.Join(servers, " or "), detail, strings.Join(keys, " and ")),
	}
}
