package doctor

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/wayout/wayout/cmd/wayout/internal/environ"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
	"github.com/wayout/wayout/transport"
)

// kubeClients are the programs that read a kubeconfig and Go's proxy variables.
var kubeClients = []string{"kubectl", "helm", "client-go"}

// kubectlSettings returns the variables that count for kubectl, and wayout's rules
// for them. Where a variable is set in both cases, kubectl 1.34 takes the upper,
// and wayout the lower.
func (s *setup) kubectlSettings() (environ.List, *proxy.Rules) {
	env := environ.List(s.Environ)
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"} {
		if env.Get(name) != "" {
			env = env.With(strings.ToLower(name), "")
		}
	}
	rules, err := proxy.FromEnviron(env).Compile()
	if err != nil {
		return s.Environ, s.router.Load() // The settings check notes that the cases differ.
	}
	return env, rules
}

// apiServerWarnings warns if kubectl sends to the proxy an API server that
// wayout's own rules reach directly.
func (s *setup) apiServerWarnings(server *url.URL) []Warning {
	env, rules := s.kubectlSettings()
	route := rules.Route(server)
	kubectl := dialect.Predict(dialect.Go, env, server)
	if !route.Direct() || kubectl.Outcome != dialect.Proxied || s.UnderExec {
		return nil
	}
	return []Warning{{
		Code: apiServerProxiedCode, Clients: kubeClients,
		Summary: fmt.Sprintf("%s, as kubectl reads it, lacks the API server at %s, so its requests go to the proxy, which is likely to refuse them", route.ListVariable(), server.Host),
		Fix:     fmt.Sprintf(`add %q to %s, or run it under "wayout exec"`, server.Hostname(), route.ListVariable()),
	}}
}

// kubeconfigChecks returns the check of the current context's API server, if
// kubectl reaches that through a proxy. Nobody named this server, so the check
// only warns.
func (s *setup) kubeconfigChecks() []check {
	const name = "kubeconfig"
	cluster, user, err := readKubeconfig(kubeconfigPaths(s.getenv))
	if err != nil {
		return []check{decided(name, Result{Status: Skipped, Summary: err.Error()})}
	}
	server := cluster.url()
	if server == nil {
		return nil
	}
	env, rules := s.kubectlSettings()
	if via := rules.Route(server).ProxyURL(); via != nil {
		s.hideLogin(via)
	}
	options := s.transportOptions()
	options.Resolver = nil // kubectl looks up no name before it chooses the proxy.
	options.PAC = nil      // Nor does it read a script.
	if cluster.ProxyURL != "" {
		via, err := url.Parse(cluster.ProxyURL)
		if err != nil || via.Host == "" {
			return []check{decided(name, Result{Status: Skipped, Summary: "its proxy-url is not a URL"})}
		}
		s.hideLogin(via)
		options.Override = http.ProxyURL(via)
	} else if warnings := s.apiServerWarnings(server); warnings != nil {
		return []check{decided(name, Result{Status: warned, Warnings: warnings})}
	} else if dialect.Predict(dialect.Go, env, server).Outcome != dialect.Proxied {
		return nil
	}
	return []check{{name, func(ctx context.Context) Result { return s.probeCluster(ctx, cluster, user, rules, options) }}}
}

// probeCluster sends one request, with no credentials, and judges the handshake.
func (s *setup) probeCluster(ctx context.Context, cluster kubeCluster, user kubeUser, rules *proxy.Rules, options transport.Options) Result {
	var (
		state atomic.Pointer[tls.ConnectionState]
		asked atomic.Bool
	)
	t, err := transport.Wrap(&http.Transport{TLSClientConfig: &tls.Config{
		ServerName: cluster.ServerName,
		// A handshake that ended at a bad certificate would not show the second
		// fault behind it. The chain is verified below, and nothing secret is sent.
		InsecureSkipVerify: true,
		VerifyConnection: func(seen tls.ConnectionState) error {
			state.Store(&seen)
			return nil
		},
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			asked.Store(true)
			return new(tls.Certificate), nil
		},
	}}, proxy.NewRouter(rules), options)
	if err != nil {
		return Result{Status: Skipped, Summary: err.Error()}
	}
	server := cluster.url()
	report := transport.Probe(ctx, t, &url.URL{Scheme: server.Scheme, Host: server.Host, Path: "/version"}, transport.ProbeOptions{})
	if warnings := s.login.warnings(report.Proxy); warnings != nil {
		return Result{Status: warned, Warnings: warnings}
	}
	warn := func(code, summary, fix string) Result {
		return Result{Status: warned, Warnings: []Warning{{Code: code, Clients: kubeClients, Summary: summary, Fix: fix}}}
	}
	bypass := fmt.Sprintf("add %q to NO_PROXY", server.Hostname())
	if cluster.ProxyURL != "" {
		bypass = "remove the kubeconfig's proxy-url"
	}
	bypass = "if the API server can be reached directly, " + bypass + "; otherwise ask the proxy's owner to "

	var failure *transport.Error
	switch {
	case errors.As(report.Err, &failure) && failure.Stage == transport.StageConnect:
		return warn(apiServerProxiedCode, "kubectl sends the kubeconfig's API server to the proxy, and gets no further: "+fromNetworkError(failure).Summary, bypass+"allow it")
	case state.Load() == nil:
		r := fromNetworkError(report.Err)
		return warn(apiServerUnreachableCode, "kubectl cannot reach the kubeconfig's API server: "+r.Summary, r.Fix)
	}
	chain := state.Load().PeerCertificates
	// An API server that takes client certificates asks everyone for one.
	if user.needsCertificate() && !asked.Load() {
		return warn(certificateDroppedCode,
			fmt.Sprintf("the kubeconfig logs in to %s by a client certificate, but what ends TLS there, signed by %q, asks for none: the API server will see an anonymous user", server.Host, chain[0].Issuer),
			bypass+"exempt it from interception, or log in with a token")
	}
	if err := cluster.verify(chain); err != nil {
		return warn(apiServerUntrustedCode,
			fmt.Sprintf("kubectl will refuse the certificate of %s, issued by %q: %v", server.Host, chain[0].Issuer, err),
			"check the kubeconfig's CA, unless the issuer is the proxy's; in that case, "+bypass+"exempt it from interception")
	}
	return Result{Status: OK, Summary: fmt.Sprintf("kubectl reaches %s through %s; its login was not tried", server, report.Proxy)}
}
