// Package doctorkubeconfig is "kubectl wayout doctor" with no pod. It takes a
// kubeconfig through the checks of package diagnosis, and adds the two that need
// client-go: the login, and what plain kubectl will do.
package doctorkubeconfig

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"golang.org/x/net/http/httpproxy"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/cmd/internal/diagnosis"
	"github.com/wayout/wayout/credentials/verify"
	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/redact"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

// These are the names of the checks.
const (
	kubeconfigCheck = "kubeconfig"
	routeCheck      = "route"
	trustCheck      = "trust"
	identityCheck   = "identity"
	kubectlCheck    = "plain kubectl"
)

// These are the codes of failures, beside transport's stages and HTTP's statuses.
// They are a promise: docs/reference/codes.md lists them.
const (
	kubeconfigCode = "kubeconfig-unusable"
	settingsCode   = "proxy-settings-unusable"
	expiredCode    = "credentials-expired"
	pluginCode     = "exec-plugin-failed"
)

// Options say what to check.
type Options struct {
	// Load returns the config that the kubeconfig and kubectl's flags give.
	Load func() (*rest.Config, error)

	// Login, if set, logs in to proxies.
	Login transport.Login

	Timeout    time.Duration // for each request
	OtherRoute bool          // after a failure, try the route that was not chosen
}

// A checker tries one API server by one client's route.
type checker struct {
	Options
	config  *rest.Config // with its files read
	tls     *tls.Config  // what config trusts, with no client certificate
	server  diagnosis.APIServer
	router  *proxy.Router
	route   transport.Options
	secrets *diagnosis.Secrets
}

// Run runs the checks in order, and calls finished as each ends. It reads the
// proxy variables of this process.
func Run(ctx context.Context, options Options, finished func(diagnosis.Result)) diagnosis.Report {
	report := run(ctx, options, finished)
	if len(report.Checks) == 1 {
		report.NotChecked = []string{"anything but the kubeconfig"}
	} else {
		report.NotChecked = slices.DeleteFunc([]string{trustCheck, identityCheck, kubectlCheck}, func(name string) bool {
			return slices.ContainsFunc(report.Checks, func(r diagnosis.Result) bool { return r.Name == name })
		})
	}
	report.Conclude()
	return report
}

// run leaves out the checks that a failure has made pointless.
func run(ctx context.Context, options Options, finished func(diagnosis.Result)) diagnosis.Report {
	var (
		report  diagnosis.Report
		secrets diagnosis.Secrets
		start   = time.Now()
	)
	record := func(name string, r diagnosis.Result) {
		r = secrets.Scrub(r)
		r.Name, r.Milliseconds = name, time.Since(start).Milliseconds()
		if r.Status == diagnosis.Failed && report.FirstCause == nil {
			report.FirstCause = &r
		}
		report.Checks = append(report.Checks, r)
		finished(r)
	}

	c, err := newChecker(options)
	if err != nil {
		record(kubeconfigCheck, unusable(err, "correct the kubeconfig, or choose another with --kubeconfig or --context"))
		return report
	}
	c.secrets = &secrets
	secrets.Hide(c.config.BearerToken, c.config.Password)
	secrets.HideLogin(c.server.URL)
	origin := c.server.URL.Scheme + "://" + c.server.URL.Host
	record(kubeconfigCheck, diagnosis.Pass(fmt.Sprintf("the API server is %s, and the login is %s", origin, describeLogin(c.config))))

	rules, err := proxy.FromEnvironment().Compile()
	if err != nil {
		record(routeCheck, diagnosis.Fail(verify.Misconfigured, settingsCode, fault.Message(err), diagnosis.SettingsFix))
		return report
	}
	c.router = proxy.NewRouter(rules)
	decision := rules.Route(c.server.URL)
	ours, why := decision.ProxyURL(), decision.String()
	kubectls, _ := httpproxy.FromEnvironment().ProxyFunc()(c.server.URL) // Its one error is for CGI programs.
	if c.config.Proxy != nil {
		ours, _ = c.config.Proxy(&http.Request{URL: c.server.URL}) // It returns a constant.
		kubectls, why = ours, describeRoute(ours)+" (the kubeconfig's proxy-url)"
		c.route.Override = c.config.Proxy
	}
	secrets.HideLogin(ours)
	secrets.HideLogin(kubectls)
	var logins diagnosis.LoginLog
	c.route.Login, c.route.ObserveLogin = options.Login, logins.Note
	c.check(ctx, why, record)

	// client-go gives an https:// proxy the API server's TLS settings, so even the same route may fail it.
	var kubectl diagnosis.Result
	switch {
	case !sameProxy(ours, kubectls) || kubectls != nil && kubectls.Scheme == "https":
		kubectl = c.checkKubectl(ctx, kubectls, decision)
	case report.FirstCause != nil:
		first := report.FirstCause
		kubectl = diagnosis.Fail(first.Cause, first.Code, "it takes the same route, and fails in the same way", "")
	default:
		kubectl = diagnosis.Pass("it takes the same route")
	}
	if kubectls != nil && logins.At(kubectls.Host).NoBasic {
		kubectl = diagnosis.Fail(verify.Unreachable, string(transport.StageProxyAuth),
			"it goes "+describeRoute(kubectls)+", which takes only NTLM or Kerberos, and kubectl has neither",
			`run kubectl under "wayout exec", or point it at "wayout serve"`)
	}
	record(kubectlCheck, kubectl)
	return report
}

// LoginTried reports whether the API server was asked who we are.
func LoginTried(report diagnosis.Report) bool {
	return slices.ContainsFunc(report.Checks, func(r diagnosis.Result) bool {
		return r.Name == identityCheck && r.Status != diagnosis.Skipped
	})
}

func newChecker(options Options) (checker, error) {
	config, err := options.Load()
	if err != nil {
		return checker{}, err
	}
	config = rest.CopyConfig(config)
	if err := rest.LoadTLSFiles(config); err != nil {
		return checker{}, err
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return checker{}, err
	}
	trust, err := rest.TLSConfigFor(rest.AnonymousClientConfig(config))
	if err != nil {
		return checker{}, err
	}
	c := checker{Options: options, config: config, tls: cmp.Or(trust, new(tls.Config))}
	c.server = diagnosis.APIServer{
		URL: server, ServerName: c.tls.ServerName, Roots: c.tls.RootCAs, Insecure: config.Insecure,
		OwnProxy: config.Proxy != nil, CertificateOnly: needsCertificate(config),
	}
	diagnosis.LimitStages(&c.route, c.Timeout)
	return c, nil
}

// unusable is the failure for an error from client-go, which quotes a URL that it cannot parse.
func unusable(err error, fix string) diagnosis.Result {
	return diagnosis.Fail(verify.Misconfigured, kubeconfigCode, redact.Userinfo(err.Error()), fix)
}

// check runs the checks of one route, which why describes.
func (c checker) check(ctx context.Context, why string, record func(name string, r diagnosis.Result)) {
	route, seen := c.checkRoute(ctx, why)
	record(routeCheck, route)
	if route.Status == diagnosis.Failed {
		return
	}
	trust := c.server.CheckTrust(seen)
	record(trustCheck, trust)
	record(identityCheck, c.checkIdentity(ctx, seen, trust.Status == diagnosis.OK))
}

// checkRoute sends one request, with no credentials but the proxy's.
func (c checker) checkRoute(ctx context.Context, why string) (diagnosis.Result, diagnosis.Handshake) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	seen, err := c.server.Probe(ctx, c.router, c.route, c.OtherRoute)
	if err != nil {
		return diagnosis.FromNetworkError(err), seen
	}
	r := diagnosis.Pass(why)
	// A server that insists on a client certificate hangs up on a probe that has none.
	var failure *transport.Error
	wantsCertificate := seen.Asked && errors.As(seen.Err, &failure) &&
		(failure.Stage == transport.StageTargetTLS || failure.Stage == transport.StageRequest)
	if seen.Err != nil && !wantsCertificate {
		r = diagnosis.FromNetworkError(seen.Err)
		r.Summary = why + ": " + r.Summary
	}
	r.AddProbe(seen.ProbeReport)
	return r, seen
}

// checkKubectl runs the checks again by kubectl's route, and sums them up.
func (c checker) checkKubectl(ctx context.Context, via *url.URL, ours proxy.Decision) diagnosis.Result {
	c.route.Override, c.route.ProxyTLS = http.ProxyURL(via), c.tls
	c.OtherRoute = false // That is wayout's, which has been tried.
	result := diagnosis.Pass("it goes " + describeRoute(via) + ", which works")
	c.check(ctx, describeRoute(via), func(name string, r diagnosis.Result) {
		if r.Status == diagnosis.Failed && result.Status != diagnosis.Failed {
			if name != routeCheck { // That one names the route itself.
				r.Summary = describeRoute(via) + ": " + r.Summary
			}
			result = diagnosis.Fail(r.Cause, r.Code, "it goes "+r.Summary, r.Fix)
		}
	})
	const orExec = `, or run kubectl under "wayout exec"`
	switch {
	case result.Status != diagnosis.Failed:
	case ours.Direct() && c.config.Proxy == nil:
		result.Fix = fmt.Sprintf("Go's own reading of %s lacks the API server: add %q to it"+orExec,
			ours.ListVariable(), c.server.URL.Hostname())
	case via == nil:
		result.Fix = "Go's own reading of the variables passes over " + ours.Variable() +
			" here: set HTTPS_PROXY, and keep the API server out of NO_PROXY" + orExec
	case result.Code == string(transport.StageProxyTLS):
		result.Fix = "kubectl checks an https:// proxy with the kubeconfig's CA and server name: use the proxy's http:// port" + orExec
	}
	return result
}

// sameProxy reports whether two routes are one. nil is the direct route.
func sameProxy(a, b *url.URL) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Scheme == b.Scheme && a.Host == b.Host && a.User.String() == b.User.String()
}

func describeRoute(via *url.URL) string {
	if via == nil {
		return "direct"
	}
	return "through " + via.Scheme + "://" + via.Host
}
