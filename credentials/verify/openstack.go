package verify

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/wayout/wayout/credentials/verify/internal/check"
	"github.com/wayout/wayout/internal/cloudconfig"
)

// OpenStackOptions adjust [OpenStack]. The zero value works.
type OpenStackOptions struct {
	// Cloud is the entry of a clouds.yaml, or the [Global "name"] section of a
	// cloud.conf that has such sections. Empty means the plain [Global], else
	// the one named "openstack", else the only one.
	Cloud string
	// Service is a type or name to find in the catalogue, such as "sharev2" or
	// its alias "shared-file-system". The service itself is not contacted.
	Service string
}

// OpenStack asks Keystone for a v3 token with a cloud.conf or a clouds.yaml, as
// gophercloud would: by password, with or without a trust, or by application
// credential. It then looks in the catalogue for the config's region, and for
// the service, whose absence is an [Error] of kind [Absent].
//
// Keystone gives one answer to a wrong password and to a project that the user
// has no role on. So a password is tried with no scope first, and with its
// scope only once it is known to be right: at most one login fails on it.
//
// The config's TLS settings are left to the client. For other ways to log in,
// and for a cloud.conf that leaves its credentials to a clouds.yaml, it checks
// nothing, and the error matches [errors.ErrUnsupported].
//
// It reads neither OS_* variables nor secure.yaml, and leaves its tokens to expire. If
// the project is refused, the error lists those on which the user has a role. An absent
// region, or an os-endpoint-type other than public, internal or admin, is [Misconfigured].
//
// A user name needs a domain. The plain or default domain serves only beside a project or
// an application credential, and not beside the trust_id of a clouds.yaml.
//
// If the auth URL lacks /v3, Keystone's advertised link is followed on the same scheme,
// host and port. Any other link is shown, and /v3 is tried on the configured address.
func OpenStack(ctx context.Context, client *http.Client, config []byte, options OpenStackOptions) (Report, error) {
	login, problem := cloudconfig.ParseKeystoneLogin(config, options.Cloud)
	if problem != nil {
		return Report{}, fromConfig(problem)
	}
	k := &keystone{passwordClient: passwordClient{client, check.Origin(login.URL), login.Secrets}, login: login}
	k.report.Endpoint = k.endpoint
	for _, note := range login.Notes {
		k.report.add("note", "%s", note)
	}
	if login.CutSecret != "" {
		k.report.add("note", "%s", login.CutSecret)
	}
	token, e := k.authenticate(ctx)
	if e != nil {
		return k.report, e
	}
	k.describe(token)
	if e := k.searchCatalogue(token, options.Service); e != nil {
		return k.report, e
	}
	return k.report, nil
}

// A keystone is the state of one call of OpenStack.
type keystone struct {
	passwordClient
	login  *cloudconfig.KeystoneLogin // findV3 completes its URL
	report Report

	needsSecondFactor bool // Keystone accepted the first factor, and asked for another
}

// A keystoneToken is Keystone's description of a token that it issued. The id is the
// token itself, which comes in a header.
type keystoneToken struct {
	id string

	ExpiresAt time.Time `json:"expires_at"`
	User      cloudconfig.KeystoneRef
	Project   *cloudconfig.KeystoneRef
	Domain    *cloudconfig.KeystoneRef
	System    *struct{}
	Roles     []cloudconfig.KeystoneRef
	Catalog   []keystoneService
}

// authenticate gets a token with no scope and then, if the config has a scope, one
// with it. The first tells a wrong password from a missing role.
func (k *keystone) authenticate(ctx context.Context) (keystoneToken, *Error) {
	if e := k.findV3(ctx); e != nil {
		return keystoneToken{}, e
	}
	token, e := k.requestToken(ctx, nil)
	if e != nil && e.Kind == Rejected {
		e.Fix = cutSecretHint(k.login.CutSecret) + k.credentialsFix(e.Problem)
	}
	if e != nil || k.login.Scope == nil {
		return token, e
	}
	k.report.Identity = k.quote(cmp.Or(token.User.Name, token.User.ID))
	scoped, e := k.requestToken(ctx, k.login.Scope)
	if e != nil && e.Kind == Rejected {
		return scoped, k.scopeRefused(ctx, token, e.Code)
	}
	return scoped, e
}

// findV3 completes an auth URL that does not end in /v3. Gophercloud follows the
// link that Keystone advertises, which we do only within the configured origin.
func (k *keystone) findV3(ctx context.Context) *Error {
	if strings.HasSuffix(k.login.URL.Path, "/v3") {
		return nil
	}
	a, e := k.send(ctx, k.login.URL.JoinPath("/"), http.Header{"Accept": {"application/json"}}, nil)
	if e != nil {
		return e
	}
	var root struct {
		Versions struct {
			Values []struct {
				ID    string
				Links []struct{ Rel, Href string }
			}
		}
	}
	_ = json.Unmarshal(a.Body, &root) // any other answer lists no version
	for _, version := range root.Versions.Values {
		for _, link := range version.Links {
			advertised, err := url.Parse(link.Href)
			if err != nil || link.Rel != "self" || !strings.HasPrefix(version.ID, "v3") {
				continue
			}
			if check.Origin(advertised) == k.endpoint {
				k.login.URL = advertised
				return nil
			}
			k.report.add("note", "Keystone sends clients on to %s, which was not checked; end the auth URL in /v3 to keep them here",
				k.quote(link.Href))
			k.report.NotChecked = append(k.report.NotChecked, "the address that Keystone advertises")
			k.login.URL = k.login.URL.JoinPath("v3")
			return nil
		}
	}
	return k.unexpectedAnswer(a, "Keystone v3", cloudconfig.KeystoneURLFix)
}

// requestToken makes one attempt to log in. scope may be nil.
func (k *keystone) requestToken(ctx context.Context, scope *cloudconfig.KeystoneScope) (keystoneToken, *Error) {
	body := k.login.TokenRequest(scope)
	a, e := k.send(ctx, k.login.URL.JoinPath("auth/tokens"),
		http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}}, body)
	if e != nil {
		return keystoneToken{}, e
	}
	var reply struct {
		Token keystoneToken
		Error struct{ Message string }
	}
	err := json.Unmarshal(a.Body, &reply)
	reply.Token.id = a.Header.Get("X-Subject-Token")
	if reply.Token.id != "" {
		k.secrets = append(k.secrets, reply.Token.id)
	}
	code := fmt.Sprint(a.Status)
	message := k.quote(reply.Error.Message)
	switch {
	case a.Status/100 == 2 && err == nil && reply.Token.id != "":
		return reply.Token, nil
	case a.Status == http.StatusUnauthorized && a.Header.Get("Openstack-Auth-Receipt") != "":
		k.needsSecondFactor = true
		return keystoneToken{}, k.fail(Rejected, code, "Keystone accepts the password, but wants a second factor too", "")
	case message == "":
	case a.Status == http.StatusUnauthorized, a.Status == http.StatusForbidden:
		return keystoneToken{}, k.fail(Rejected, code,
			fmt.Sprintf("Keystone at %s refused the %s: %s", k.endpoint, k.method(), message), "")
	case a.Status == http.StatusNotFound && k.login.Identity.Credential != nil &&
		strings.Contains(strings.ToLower(message), "could not find"):
		return keystoneToken{}, k.fail(Rejected, code,
			fmt.Sprintf("Keystone at %s does not know the application credential: %s", k.endpoint, message), "")
	case a.Status == http.StatusBadRequest:
		return keystoneToken{}, k.fail(Misconfigured, code, "Keystone found the request malformed: "+message,
			"correct the setting that it names")
	}
	return keystoneToken{}, k.unexpectedAnswer(a, "Keystone v3", cloudconfig.KeystoneURLFix)
}

// method names the way of logging in, for a message.
func (k *keystone) method() string { return strings.ReplaceAll(k.login.Identity.Methods[0], "_", " ") }

// credentialsFix says what to check after Keystone refused the credentials themselves.
func (k *keystone) credentialsFix(problem string) string {
	switch {
	case k.login.Identity.Credential != nil:
		return paddedPasswordHint(k.login.Identity.Credential.Secret) +
			"check its id or name and its secret; it also ends when it expires, or when its owner loses a role that it holds"
	case k.needsSecondFactor:
		return "use an application credential, or an account with no multi-factor rule"
	case strings.Contains(problem, "expired"): // Keystone has no code for this
		return "change the password in Keystone, then in the config"
	}
	return paddedPasswordHint(k.login.Identity.Password.User.Password) +
		"check the user, the user's domain and the password, and that the account is not locked or disabled"
}

// scopeRefused explains a refusal that the password is not the cause of.
func (k *keystone) scopeRefused(ctx context.Context, unscoped keystoneToken, code string) *Error {
	const problem = "Keystone accepts the password, but gives this user no access to "
	name := func(r *cloudconfig.KeystoneRef) string { return k.clean(cloudconfig.Printable(cmp.Or(r.ID, r.Name))) }
	switch {
	case k.login.Scope.Trust != nil:
		return k.fail(Rejected, code, problem+"the trust",
			"check the trust's id, that it has not expired, and that this user is its trustee")
	case k.login.Scope.System != nil:
		return k.fail(Rejected, code, problem+"the system scope", "give the user a system role, or name a project")
	case k.login.Scope.Domain != nil:
		return k.fail(Rejected, code, problem+"domain "+name(k.login.Scope.Domain), "name a project, or give the user a role on the domain")
	}
	var reply struct{ Projects []cloudconfig.KeystoneRef }
	header := http.Header{"X-Auth-Token": {unscoped.id}, "Accept": {"application/json"}}
	a, e := k.send(ctx, k.login.URL.JoinPath("auth/projects"), header, nil)
	if e == nil && a.Status == http.StatusOK && json.Unmarshal(a.Body, &reply) == nil {
		k.report.add("projects with a role", "%s", k.names(reply.Projects))
	}
	return k.fail(Rejected, code, problem+"project "+name(k.login.Scope.Project),
		"check the project and its domain, that it is enabled, and that the user has a role on it")
}

// describe puts what a token grants into the report.
func (k *keystone) describe(token keystoneToken) {
	k.report.Identity = k.quote(cmp.Or(token.User.Name, token.User.ID))
	k.report.add("method", "%s", k.method())
	if token.Project != nil {
		k.report.add("project", "%s", k.quote(token.Project.Name))
	}
	if len(token.Roles) > 0 {
		k.report.add("roles", "%s", k.names(token.Roles))
	}
	if !token.ExpiresAt.IsZero() {
		k.report.add("token expires", "%s", token.ExpiresAt.UTC().Format(time.RFC3339))
	}
}

func (k *keystone) names(refs []cloudconfig.KeystoneRef) string {
	var names []string
	for _, ref := range refs {
		names = append(names, ref.Name)
	}
	return k.list(names)
}
