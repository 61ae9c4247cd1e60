package doctor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/wayout/wayout/cmd/internal/diagnosis"
	"github.com/wayout/wayout/cmd/wayout/internal/environ"
	"github.com/wayout/wayout/credentials/verify"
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
		Summary: fmt.Sprintf("%s, as kubectl reads it, lacks the API server at %s, so its requests go to the proxy, "+
			"which is likely to refuse them", route.ListVariable(), server.Host),
		Fix: fmt.Sprintf(`add %q to %s, or run it under "wayout exec"`, server.Hostname(), route.ListVariable()),
	}}
}

// kubeconfigChecks returns the check of the current context's API server, if
// kubectl reaches that through a proxy. Nobody named this server, so the check
// only warns.
func (s *setup) kubeconfigChecks() []check {
	const name = "kubeconfig"
	cluster, user, err := readKubeconfig(kubeconfigPaths(s.getenv))
	if err != nil {
		return []check{decided(name, diagnosis.Skip(err.Error(), ""))}
	}
	server := cluster.url()
	if server == nil {
		return nil
	}
	env, rules := s.kubectlSettings()
	s.HideLogin(rules.Route(server).ProxyURL())
	options := s.transportOptions()
	options.Resolver = nil // kubectl looks up no name before it chooses the proxy.
	options.PAC = nil      // Nor does it read a script.
	if cluster.ProxyURL != "" {
		via, err := url.Parse(cluster.ProxyURL)
		if err != nil || via.Host == "" {
			return []check{decided(name, diagnosis.Skip("its proxy-url is not a URL", ""))}
		}
		s.HideLogin(via)
		options.Override = http.ProxyURL(via)
	} else if warnings := s.apiServerWarnings(server); warnings != nil {
		return []check{decided(name, Result{Status: warned, Warnings: warnings})}
	} else if dialect.Predict(dialect.Go, env, server).Outcome != dialect.Proxied {
		return nil
	}
	return []check{{name, func(ctx context.Context) Result { return s.probeCluster(ctx, cluster, user, rules, options) }}}
}

// probeCluster sends one request, with no credentials, and judges the handshake.
func (s *setup) probeCluster(ctx context.Context, cluster kubeCluster, user kubeUser, rules *proxy.Rules, route transport.Options) Result {
	cluster.CAFile = s.System.Files.Locate(cluster.CAFile)
	roots, unusableCA := cluster.roots()
	server := diagnosis.APIServer{
		URL: cluster.url(), ServerName: cluster.ServerName, Roots: roots, Insecure: cluster.Insecure,
		OwnProxy: cluster.ProxyURL != "", CertificateOnly: user.needsCertificate(),
	}
	report, err := server.Probe(ctx, proxy.NewRouter(rules), route, false)
	if err != nil {
		return diagnosis.Skip(err.Error(), "")
	}
	if warnings := s.login.warnings(report.Proxy); warnings != nil {
		return Result{Status: warned, Warnings: warnings}
	}
	warn := func(code, summary, fix string) Result {
		return Result{Status: warned, Warnings: []Warning{{Code: code, Clients: kubeClients, Summary: summary, Fix: fix}}}
	}
	var failure *transport.Error
	switch {
	case errors.As(report.Err, &failure) && failure.Stage == transport.StageConnect && !diagnosis.RelayFailed(failure):
		return warn(apiServerProxiedCode,
			"kubectl sends the kubeconfig's API server to the proxy, and gets no further: "+fromNetworkError(failure).Summary,
			"have the proxy's owner allow the API server, or "+server.Bypass())
	case report.Chain == nil:
		r := fromNetworkError(report.Err)
		return warn(apiServerUnreachableCode, "kubectl cannot reach the kubeconfig's API server: "+r.Summary, r.Fix)
	}
	r, dropped := server.DropsCertificate(report)
	switch {
	case dropped:
	case unusableCA != nil:
		r = diagnosis.Fail(verify.Misconfigured, diagnosis.APIServerUntrustedCode, "the kubeconfig's CA: "+unusableCA.Error(),
			"get the cluster's current kubeconfig, or correct its certificate-authority")
	default:
		r = server.CheckTrust(report)
	}
	if r.Status == diagnosis.Failed {
		return warn(r.Code, "kubectl will fail at "+server.URL.Host+": "+r.Summary, r.Fix)
	}
	reached := diagnosis.Pass(fmt.Sprintf("kubectl reaches %s through %s; its login was not tried", server.URL, report.Proxy))
	if r.Status == diagnosis.Skipped {
		reached.AddFact("note", r.Summary)
		reached.NotChecked = []string{"the server's certificate"}
	}
	return reached
}
