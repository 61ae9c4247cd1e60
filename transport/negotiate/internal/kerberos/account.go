package kerberos

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"
)

// sampleDomains hold the realms that distributions list in the krb5.conf of a new machine.
var sampleDomains = []string{
	"mit.edu", "cmu.edu", "stanford.edu", "utoronto.ca", "ihtfp.org", "1ts.org", "dementia.org",
	"gnu.org", "gratuitous.org", "doomcom.org", "example.com",
}

func isSample(realm string) bool { return slices.Contains(sampleDomains, ownerOf(realm)) }

// locate finds the realm that may be sent a password's proof, and returns the
// credential to use there. The proof can be guessed at offline, and the default
// realm of a stock krb5.conf belongs to strangers, so a realm counts only if the
// user has named it or it is the proxy's.
func (c *Client) locate(ctx context.Context, p *profile, cred *credential, login Login) (*credential, error) {
	located := *cred
	realm := cred.user.realm
	switch {
	case isSignInName(p, login.User):
		_, noKDC := findRealm(ctx, p, realm)
		if noKDC == nil {
			return cred, nil
		}
		if cred.namesake != nil {
			return cred.namesake, nil
		}
		home := c.homeRealm(ctx, p, login.Host, p.setting("default_realm"), realm)
		if home == "" {
			return nil, noKDC
		}
		located.user, located.enterprise = principal{login.User, home}, true
	case isBareName(login.User):
		located.user.realm = c.homeRealm(ctx, p, login.Host, realm, "")
	case !strings.Contains(login.User, "@") && isSample(realm):
		// CS\alice is more likely a company's than Carnegie Mellon's.
		domain, _, _ := strings.Cut(login.User, `\`)
		if !strings.Contains(domain, ".") && c.homeRealm(ctx, p, login.Host, realm, "") != realm {
			located.user.realm = ""
		}
	}
	if located.user.realm == "" {
		return nil, &Error{NoTicket, "the proxy's user has no Kerberos ticket, and no realm is known to be the proxy's", adviceNoRealm}
	}
	return &located, nil
}

// homeRealm returns guess if it has one owner with the proxy, the proxy's realm or
// the user's mail domain, which may be empty. Otherwise it returns the realm that
// the settings give the proxy, or "".
func (c *Client) homeRealm(ctx context.Context, p *profile, host, guess, mailDomain string) string {
	service := parseService(p, c.service, host)
	related := func(domain string) bool { return domain != "" && guess != "" && ownerOf(domain) == ownerOf(guess) }
	switch {
	case slices.ContainsFunc([]string{host, service.host(), service.realm, mailDomain}, related):
		return guess
	case service.realm != "" || p.isOff("dns_canonicalize_hostname"):
		return service.realm
	}
	canonical := parseService(p, c.service, canonicalName(ctx, p, host))
	if related(canonical.host()) || related(canonical.realm) {
		return guess
	}
	return canonical.realm
}

// ownerOf returns the registered domain that a host or a realm is under, in lower case.
func ownerOf(name string) string {
	name = strings.ToLower(strings.TrimSuffix(name, "."))
	if owner, err := publicsuffix.EffectiveTLDPlusOne(name); err == nil {
		return owner
	}
	return name
}
