package verify

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wayout/wayout/credentials/verify/internal/check"
	"github.com/wayout/wayout/internal/cloudconfig"
	"github.com/wayout/wayout/internal/lazyregexp"
	"github.com/wayout/wayout/internal/redact"
)

// VSphereOptions adjust [VSphere]. The zero value works for a config with one vCenter.
type VSphereOptions struct {
	// Server picks a vCenter by the name of its entry, else by its address.
	Server string
}

// VSphere logs in to one vCenter of a cloud provider's or CSI driver's config,
// and logs out again. It makes at most one attempt, since failed ones lock the
// account: do not call it in a loop after [Rejected], or with a client that
// retries. The logout is given two seconds even if ctx has ended.
//
// The config's TLS settings are left to the client. For credentials that the
// config leaves to a Secret or a session manager, and for a login by certificate, it
// checks nothing, and the error matches [errors.ErrUnsupported].
//
// The password goes only to a server that answers as a vCenter. The check follows the
// cloud provider, which refuses a YAML config if any entry lacks server. It adds a note
// where the CSI driver is stricter, as that stops on a user with no domain.
//
// "wayout doctor" gives the client the config's CA file, insecure flag and thumbprint. As
// in govmomi, a thumbprint is the certificate's SHA-1 or SHA-256, in upper case with
// colons. It counts only when the issuer is unknown or the name is wrong, and never
// through a proxy. The CSI driver ignores it beside a CA file.
func VSphere(ctx context.Context, client *http.Client, config []byte, options VSphereOptions) (Report, error) {
	v, e := chooseVCenter(config, options.Server)
	if e != nil {
		return Report{}, e
	}
	if e := checkVCenter(v); e != nil {
		if v.CutPassword != "" {
			e.Problem += "; also, " + v.CutPassword
		}
		return Report{}, e
	}
	u := &url.URL{Scheme: "https", Host: strings.TrimSuffix(net.JoinHostPort(v.Server, v.Port), ":443"), Path: "/sdk"}
	c := &vimClient{passwordClient: passwordClient{client, check.Origin(u), []string{v.Password, vimEscape(v.Password)}}, url: u}
	report := Report{Endpoint: c.endpoint}
	if v.CutPassword != "" {
		report.add("note", "%s", v.CutPassword)
	}
	if !userWithDomain.MatchString(v.User) {
		report.add("note",
			`the user has no domain; the cloud provider allows that, but the CSI driver stops unless it is user@domain or domain\user`)
	}

	// This needs no login, and keeps the password from a server that is no vCenter.
	reply, e := c.call(ctx, "RetrieveServiceContent", "ServiceInstance", "ServiceInstance", "")
	if e != nil {
		return report, e
	}
	report.add("product", "%s", c.quote(reply.Product))
	manager := reply.SessionManager

	reply, e = c.call(ctx, "Login", "SessionManager", manager,
		"<userName>"+vimEscape(v.User)+"</userName><password>"+vimEscape(v.Password)+"</password>")
	if e != nil {
		return report, explainVimLogin(e, v)
	}
	report.Identity = c.quote(cmp.Or(reply.UserName, v.User))

	// A login left open counts against vCenter's limit until it times out.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if _, e := c.call(ctx, "Logout", "SessionManager", manager, ""); e != nil {
		report.add("logout", "failed, so the login stays open until it times out: %s", e.Problem)
	}
	return report, nil
}

// userWithDomain matches user@domain and domain\user.
var userWithDomain = lazyregexp.New(`.[@\\].`)

// explainVimLogin turns the faults that are about the account into a rejection with a
// fix.
func explainVimLogin(e *Error, v cloudconfig.VCenter) *Error {
	fixes := map[string]string{
		"InvalidLogin": cutSecretHint(v.CutPassword) + paddedPasswordHint(v.Password) +
			"check the user, with its domain as in user@vsphere.local, and the password; " +
			"a locked account gets the same answer, so stop whatever retries with an old password",
		"NoPermission":    "the password is right; give the user a role on this vCenter",
		"PasswordExpired": "change the password in vCenter, then in the config",
	}
	if fix, ok := fixes[e.Code]; ok {
		e.Kind = Rejected
		e.Fix = fix
	}
	return e
}

// chooseVCenter returns the entry that server names, else the only one at that
// address. An empty server stands for any address.
func chooseVCenter(config []byte, server string) (cloudconfig.VCenter, *Error) {
	all, unusable := cloudconfig.ParseVSphere(config)
	if unusable != nil {
		return cloudconfig.VCenter{}, fromConfig(unusable)
	}
	var names, passwords []string
	var matches []cloudconfig.VCenter
	for _, v := range all {
		name := v.Name()
		if server != "" && server == name {
			return v, nil
		}
		if server == "" || server == v.Server {
			matches = append(matches, v)
		}
		names = append(names, cloudconfig.Printable(name))
		passwords = append(passwords, v.Password)
	}
	if len(matches) == 1 {
		return matches[0], nil
	}
	problem := fmt.Sprintf("the vSphere config has %d vCenters to choose from", len(matches))
	if len(matches) == 0 {
		problem = "the vSphere config has no vCenter " + cloudconfig.Printable(server)
	}
	return cloudconfig.VCenter{}, misconfigured(problem, "set Server to one of: "+redact.Values(strings.Join(names, ", "), passwords...))
}

// checkVCenter refuses an entry whose login cannot work, since a failed attempt counts
// against the account.
func checkVCenter(v cloudconfig.VCenter) *Error {
	refuse := func(problem, fix string) *Error {
		return misconfigured("the vSphere config "+problem, fix)
	}
	_, addressErr := netip.ParseAddr(v.Server)
	port, portErr := strconv.ParseUint(v.Port, 10, 16)
	switch {
	case addressErr != nil && (cloudconfig.Printable(v.Server) != v.Server || strings.ContainsAny(v.Server, ":%[] ")):
		return refuse("has a server that is not a bare host name or address",
			"remove any scheme, brackets or path; the port has a setting of its own")
	case portErr != nil || port == 0:
		return refuse("has a port that is not a number from 1 to 65535", "correct it, or remove it for 443")
	case v.SharesSession:
		return unsupported("the vSphere config has "+cloudconfig.VSphereSessionURL+
			", so the CSI driver borrows a session and ignores any password, and no login was tried", "")
	case (v.User == "" || v.Password == "") && v.NamesSecret:
		return unsupported("the vSphere config leaves the credentials to a Secret, so no login was tried",
			"check a copy that has them, as wayout merge writes")
	case v.User == "" || v.Password == "":
		return refuse("lacks a user or a password for this vCenter",
			"merge the Secret into it, as wayout merge does; a secret-name counts only with its secret-namespace")
	case strings.Contains(v.User, "-----BEGIN"):
		return unsupported("the vSphere config logs in by certificate, so no login was tried", "")
	case slices.ContainsFunc([]string{v.User, v.Password}, invalidInXML):
		return refuse("has a user or a password with a character that XML cannot carry",
			"remove the control character, or save the file as UTF-8")
	}
	return nil
}
