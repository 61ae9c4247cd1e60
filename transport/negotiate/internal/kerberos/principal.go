package kerberos

import (
	"slices"
	"strings"

	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/wayout/wayout/internal/lazyregexp"
)

// A principal is a user or a service. The parts of its name are joined by "/".
type principal struct{ name, realm string }

func (p principal) String() string { return p.name + "@" + p.realm }

func (p principal) wire() types.PrincipalName {
	return types.NewPrincipalName(nametype.KRB_NT_PRINCIPAL, p.name)
}

// host returns the host in a service's name.
func (p principal) host() string {
	_, host, _ := strings.Cut(p.name, "/")
	return host
}

// ticketGranter returns the service whose tickets a realm's KDC takes in
// exchange for others, as the issuing realm knows it.
func ticketGranter(realm, issuer string) principal { return principal{"krbtgt/" + realm, issuer} }

// parseUser reads user, user@REALM or DOMAIN\user. The realm is empty if it
// cannot be told. A short domain name stands for a realm that starts with it.
// No password goes to the realm until [Client.locate] has confirmed it.
func parseUser(p *profile, user string) principal {
	name, realm := user, p.setting("default_realm")
	realms := p.realms()
	if domain, rest, ok := strings.Cut(user, `\`); ok {
		name, realm = rest, domain
		if !strings.Contains(domain, ".") {
			realm = ""
			for _, known := range realms {
				if first, _, _ := strings.Cut(known, "."); strings.EqualFold(first, domain) && (realm == "" || isSample(realm)) {
					realm = known
				}
			}
			return principal{name, realm}
		}
	} else if at := strings.LastIndexByte(user, '@'); at >= 0 {
		name, realm = user[:at], user[at+1:]
	}
	if !slices.Contains(realms, realm) {
		realm = strings.ToUpper(realm)
	}
	return principal{name, realm}
}

// isBareName reports whether a user's name has no realm or domain.
func isBareName(user string) bool { return !strings.ContainsAny(user, `@\`) }

// isSignInName reports whether a name has an @, and after it no realm of krb5.conf.
// That part may be a realm that only DNS knows, or a mail domain as in Windows.
func isSignInName(p *profile, user string) bool {
	realm := parseUser(p, user).realm
	return strings.Contains(user, "@") && !strings.Contains(user, `\`) &&
		!slices.ContainsFunc(p.realms(), func(known string) bool { return strings.EqualFold(known, realm) })
}

// isUser reports whether a principal is the user of a proxy URL. Anyone is the
// user of a URL that names none.
func isUser(p *profile, candidate principal, user string) bool {
	if user == "" || strings.EqualFold(candidate.name, user) { // "kinit -E" keeps a sign-in name whole.
		return true
	}
	want := parseUser(p, user)
	anyRealm := want.realm == "" || isBareName(user)
	return strings.EqualFold(candidate.name, want.name) && (anyRealm || strings.EqualFold(candidate.realm, want.realm))
}

var serviceName = lazyregexp.New(`^[^\s/@]+(/[^\s/@]+)*(@[^\s/@]+)?$`)

// IsServiceName reports whether a name has one of the forms HTTP, HTTP@host,
// HTTP/host and HTTP/host@REALM.
func IsServiceName(name string) bool { return serviceName.MatchString(name) }

// parseService returns the proxy's principal. The override may be empty, a
// class such as HTTP, class@host, class/host or class/host@REALM. The realm is
// empty if the user's own KDC is to find it.
func parseService(p *profile, override, host string) principal {
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	name, realm, hasAt := strings.Cut(override, "@")
	switch {
	case override == "":
		name = "HTTP/" + host
	case strings.Contains(name, "/"):
		_, host, _ = strings.Cut(name, "/")
	case hasAt:
		name, host, realm = name+"/"+realm, realm, ""
	default:
		name += "/" + host
	}
	if realm == "" {
		realm = p.realmOfHost(host)
	}
	return principal{name, realm}
}
