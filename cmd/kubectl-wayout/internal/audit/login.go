package audit

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/proxy/dialect"
)

// This file checks that a container can log in to its proxy. Which logins the proxy
// takes, and for which hosts, only it knows, so these are warnings.

// loginFix says how to log in for a container whose clients cannot.
func (c *container) loginFix() string {
	if c.pod.Spec.HostNetwork {
		return "a pod with hostNetwork cannot have the relay, so drop that, run its command under wayout exec with the login, " +
			"or have the proxy let the nodes through with no login"
	}
	return "give the pod the relay, which logs in for it: the webhook adds it unless the pod or its namespace has the label " +
		inject.RelayLabel + "=" + inject.RelayDisabled + ", and so does kubectl wayout inject --image"
}

// checkLogin checks the login of a container that is not the relay.
func (c *container) checkLogin() {
	via := cmp.Or(c.proxies["https"], c.proxies["http"])
	if via != nil && isLoopback(via) { // a sidecar logs in for it
		via = nil
	}
	if c.showsJava() {
		c.checkJavaLogin(via)
	}
	if via == nil {
		return
	}
	f := Finding{Code: LoginUnusable, Severity: Warning, Fix: c.loginFix()}
	switch settings := c.namespace.settings(); {
	case settings.isProxy(via) && settings.hasKeytab():
		f.Problem = fmt.Sprintf("the cluster logs in to the proxy %s by Kerberos, which variables cannot carry", address(via))
	case strings.Contains(via.User.Username(), `\`):
		f.Problem = fmt.Sprintf("its user for the proxy %s is a Windows domain's, and by variables most clients log in with Basic alone, "+
			"so a proxy that wants NTLM or Kerberos refuses them with 407", address(via))
	default:
		return
	}
	c.add(f)
}

// checkJavaLogin reports Java behind a proxy that has a login. inVariables is the
// proxy of the container's other clients, or nil.
func (c *container) checkJavaLogin(inVariables *url.URL) {
	via := cmp.Or(c.javaProxy(), inVariables)
	if via == nil || isLoopback(via) {
		return
	}
	hasLogin := inVariables != nil && inVariables.User != nil && address(inVariables) == address(via)
	readsOwn := slices.ContainsFunc(slices.Concat(c.environ(javaVariables), c.spec.Command, c.spec.Args), func(text string) bool {
		return strings.Contains(text, ".proxyPassword=")
	})
	if !readsOwn && (hasLogin || c.namespace.settings().hasLoginFor(via)) {
		c.add(Finding{
			Code: LoginUnusable, Severity: Warning,
			Problem: fmt.Sprintf("it seems to run Java, which takes no login from variables, so the proxy %s refuses its calls with 407 "+
				"unless the program has an Authenticator", address(via)),
			Fix: c.loginFix(),
		})
	}
}

// javaProxy returns the proxy that Java's options name, or nil.
func (c *container) javaProxy() *url.URL {
	options := strings.Join(c.environ(javaVariables), "\x00")
	if options == "" {
		return nil
	}
	via, _ := c.namespace.javaProxies.get(options, func() (*url.URL, error) {
		for _, scheme := range schemes {
			p := dialect.Predict(dialect.Java, c.environ(javaVariables), &url.URL{Scheme: scheme, Host: outsideHost})
			if p.Outcome == dialect.Proxied {
				return url.Parse(p.Proxy)
			}
		}
		return nil, nil
	})
	return via
}
