// Package doctorkubeconfig checks a kubeconfig from the machine that uses it: the
// route to its API server, the trust in that server, the login, and what plain
// kubectl will do.
package doctorkubeconfig

import (
	"cmp"
	"context"
	"crypto/tls"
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
// They are a promise: docs/doctor-pod.md lists them.
const (
	kubeconfigCode         = "kubeconfig-unusable"
	settingsCode           = "proxy-settings-unusable"
	untrustedCode          = "api-server-untrusted"
	certificateDroppedCode = "client-certificate-dropped"
	expiredCode            = "credentials-expired"
	pluginCode             = "exec-plugin-failed"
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
	config *rest.Config // with its files read
	tls    *tls.Config  // what config trusts, with no client certificate
	server *url.URL
	router *proxy.Router
	route  transport.Options
}

// Run runs the checks in order, and calls finished as each ends. It reads the
// proxy variables of this process.
func Run(ctx context.Context, options Options, finished func(diagnosis.Result)) diagnosis.Report {
	var (
		report  diagnosis.Report
		secrets []string
		start   = time.Now()
	)
	record := func(r diagnosis.Result) {
		r = scrub(r, secrets)
		r.Milliseconds = time.Since(start).Milliseconds()
		if r.Status == diagnosis.Failed && report.FirstCause == nil {
			report.FirstCause = &r
		}
		report.Checks = append(report.Checks, r)
		finished(r)
	}

	c, err := newChecker(options)
	if err != nil {
		record(failed(kubeconfigCheck, verify.Misconfigured, kubeconfigCode, err.Error(), "correct the kubeconfig, or choose another with --kubeconfig or --context"))
		return report
	}
	secrets = c.secrets()
	record(passed(kubeconfigCheck, fmt.Sprintf("the API server is %s, and the login is %s", c.origin(), describeLogin(c.config))))

	rules, err := proxy.FromEnvironment().Compile()
	if err != nil {
		record(failed(routeCheck, verify.Misconfigured, settingsCode, fault.Message(err), "correct the variable; nothing is contacted until then"))
		return report
	}
	c.router = proxy.NewRouter(rules)
	decision := rules.Route(c.server)
	ours, why := decision.ProxyURL(), decision.String()
	kubectls, _ := httpproxy.FromEnvironment().ProxyFunc()(c.server) // Its one error is for CGI programs.
	if c.config.Proxy != nil {
		ours, _ = c.config.Proxy(&http.Request{URL: c.server}) // It returns a constant.
		kubectls, why = ours, describeRoute(ours)+" (the kubeconfig's proxy-url)"
		c.route.Override = c.config.Proxy
	}
	secrets = slices.Concat(secrets, loginOf(ours), loginOf(kubectls))
	login := &watchedLogin{next: options.Login}
	if options.Login != nil {
		c.route.Login = login
	}
	c.check(ctx, why, record)

	// client-go gives an https:// proxy the API server's TLS settings, so even the same route may fail it.
	var kubectl diagnosis.Result
	switch {
	case !sameProxy(ours, kubectls) || kubectls != nil && kubectls.Scheme == "https":
		kubectl = c.checkKubectl(ctx, kubectls, decision)
	case report.FirstCause != nil:
		first := report.FirstCause
		kubectl = failed(kubectlCheck, first.Cause, first.Code, "it takes the same route, and fails in the same way", "")
	default:
		kubectl = passed(kubectlCheck, "it takes the same route")
	}
	if login.stopsKubectl(kubectls) {
		kubectl = failed(kubectlCheck, verify.Unreachable, string(transport.StageProxyAuth),
			"it goes "+describeRoute(kubectls)+", which takes only NTLM or Kerberos, and kubectl has neither",
			`run kubectl under "wayout exec", or point it at "wayout serve"`)
	}
	record(kubectl)
	report.OK = report.FirstCause == nil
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
	c := checker{Options: options, config: config, tls: cmp.Or(trust, new(tls.Config)), server: server}
	c.route.DialTimeout, c.route.ConnectTimeout, c.route.HandshakeTimeout = c.Timeout/3, c.Timeout/3, c.Timeout/3
	return c, nil
}

// check runs the checks of one route, which why describes.
func (c checker) check(ctx context.Context, why string, record func(diagnosis.Result)) {
	route, seen := c.checkRoute(ctx, why)
	record(route)
	if route.Status == diagnosis.Failed {
		return
	}
	trust := c.checkTrust(seen)
	record(trust)
	record(c.checkIdentity(ctx, seen, trust.Status == diagnosis.OK))
}

// checkKubectl runs the checks again by kubectl's route, and sums them up.
func (c checker) checkKubectl(ctx context.Context, via *url.URL, ours proxy.Decision) diagnosis.Result {
	c.route.Override, c.route.ProxyTLS = http.ProxyURL(via), c.tls
	c.OtherRoute = false // That is wayout's, which has been tried.
	result := passed(kubectlCheck, "it goes "+describeRoute(via)+", which works")
	c.check(ctx, describeRoute(via), func(r diagnosis.Result) {
		if r.Status == diagnosis.Failed && result.Status != diagnosis.Failed {
			if r.Name != routeCheck { // That one names the route itself.
				r.Summary = describeRoute(via) + ": " + r.Summary
			}
			result = failed(kubectlCheck, r.Cause, r.Code, "it goes "+r.Summary, r.Fix)
		}
	})
	const orExec = `, or run kubectl under "wayout exec"`
	switch {
	case result.Status != diagnosis.Failed:
	case ours.Direct() && c.config.Proxy == nil:
		result.Fix = fmt.Sprintf("Go's own reading of %s lacks the API server: add %q to it", ours.ListVariable(), c.server.Hostname()) + orExec
	case via == nil:
		result.Fix = fmt.Sprintf("Go's own reading of the variables passes over %s here: set HTTPS_PROXY, and keep the API server out of NO_PROXY", ours.Variable()) + orExec
	case result.Code == string(transport.StageProxyTLS):
		result.Fix = "kubectl checks an https:// proxy with the kubeconfig's CA and server name: use the proxy's http:// port" + orExec
	}
	return result
}

// origin returns the API server's address, with no login or path.
func (c checker) origin() string { return c.server.Scheme + "://" + c.server.Host }

// secrets returns what a server could echo of the config's credentials.
func (c checker) secrets() []string {
	return append(loginOf(c.server), c.config.BearerToken, c.config.Password)
}

// loginOf returns the login of a URL, which may be nil, as a server would echo the header.
func loginOf(u *url.URL) []string {
	if u == nil || u.User == nil {
		return nil
	}
	password, _ := u.User.Password()
	return []string{u.User.Username() + ":" + password}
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

// scrub hides the secrets in a result, and makes each text one printable line.
func scrub(r diagnosis.Result, secrets []string) diagnosis.Result {
	texts := []*string{&r.Summary, &r.Fix}
	for i := range r.Facts {
		texts = append(texts, &r.Facts[i].Value)
	}
	for _, text := range texts {
		*text = redact.Line(redact.Values(*text, secrets...), 2000)
	}
	if r.Code == kubeconfigCode {
		r.Summary = redact.Userinfo(r.Summary) // client-go quotes a URL that it cannot parse.
	}
	return r
}

func passed(name, summary string) diagnosis.Result {
	return diagnosis.Result{Name: name, Status: diagnosis.OK, Summary: summary}
}

func skipped(name, summary, fix string) diagnosis.Result {
	return diagnosis.Result{Name: name, Status: diagnosis.Skipped, Summary: summary, Fix: fix}
}

func failed(name string, cause verify.Kind, code, summary, fix string) diagnosis.Result {
	return diagnosis.Result{Name: name, Status: diagnosis.Failed, Cause: cause, Code: code, Summary: summary, Fix: fix}
}
