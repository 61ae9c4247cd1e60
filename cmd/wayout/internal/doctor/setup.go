package doctor

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/wayout/wayout/cmd/internal/cli"
	"github.com/wayout/wayout/cmd/internal/diagnosis"
	"github.com/wayout/wayout/cmd/wayout/internal/environ"
	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/sidecar"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/pac"
	"github.com/wayout/wayout/transport"
)

const settingsCheck = "proxy settings"

// A setup is what the checks share.
type setup struct {
	Options
	diagnosis.Secrets
	router *proxy.Router
	script *pac.Script // nil without OpenScript
	login  loginLog
	trust  func() trustView // reads some hundred files, so only on demand
}

// getenv returns a variable of Options.Environ.
func (s *setup) getenv(name string) string { return environ.List(s.Environ).Get(name) }

// plan finds the checks that apply.
func (s *setup) plan(ctx context.Context) []check {
	rules, err := proxy.FromEnviron(s.Environ).Compile()
	if errors.Is(err, proxy.ErrPACAddress) {
		return []check{misconfigured(settingsCheck, err.Error(), PACAdvice)}
	}
	if err != nil {
		return []check{misconfigured(settingsCheck, err.Error(), diagnosis.SettingsFix)}
	}
	s.router = proxy.NewRouter(rules)
	if s.OpenScript != nil {
		s.script, err = s.OpenScript(ctx)
		if err != nil {
			return []check{decided(settingsCheck, fromScriptError(err))}
		}
		s.Route.PAC = s.script.Proxies
	}
	s.watchLogins()
	s.Route.CA = s.System.linkedRoots(s.Environ)
	plain, err := s.transport(nil)
	if err != nil {
		fix := "correct --ca-file"
		if s.Route.ProxyAuthFile != "" {
			fix += " or --proxy-auth-file"
		}
		return []check{misconfigured(settingsCheck, fault.Message(err), fix)}
	}
	settings := s.describeSettings(rules)
	if s.SaveCA != "" {
		return []check{decided(settingsCheck, settings), s.saveCACheck(plain, s.URLs[0])}
	}
	s.trust = sync.OnceValue(func() trustView { return readTrust(s.Environ, s.System) })
	settings.Warnings = s.settingsWarnings(rules)
	checks := []check{decided(settingsCheck, settings)}
	for _, u := range s.URLs {
		checks = append(checks, s.urlCheck(u))
	}
	return slices.Concat(checks, s.kubernetesChecks(), s.kubeconfigChecks(), s.awsChecks(ctx), s.configChecks())
}

// settingsWarnings returns the warnings that need no connection.
func (s *setup) settingsWarnings(rules *proxy.Rules) []Warning {
	warnings := caFileWarnings(s.Environ, s.System.Files)
	config := rules.Config()
	if config.APIServer != "" {
		warnings = append(warnings, s.apiServerWarnings(&url.URL{Scheme: "https", Host: config.APIServer})...)
	}
	if config.HTTPSProxy+config.AllProxy != "" && s.getenv("SSL_CERT_FILE")+s.getenv("SSL_CERT_DIR") != "" {
		warnings = append(warnings, s.trust().addedCAWarnings()...)
	}
	return warnings
}

// describeSettings reports the proxy for each scheme, and the findings about the
// settings. It also learns the proxies' passwords, so that Scrub can hide them.
func (s *setup) describeSettings(rules *proxy.Rules) Result {
	r := Result{Status: diagnosis.OK}
	config := rules.Config()
	config.NoProxy = ""
	unlisted, _ := config.Compile() // it compiled with the list
	var routes []string
	for _, scheme := range []string{"https", "http"} {
		if d := unlisted.Route(&url.URL{Scheme: scheme}); d.Proxy() != "" {
			routes = append(routes, fmt.Sprintf("%s through %s (%s)", scheme, d.Proxy(), d.Variable()))
			s.HideLogin(d.ProxyURL())
		}
	}
	r.Summary = cmp.Or(strings.Join(routes, ", "), "no proxy is set")
	if s.script != nil {
		r.Summary = fmt.Sprintf("the PAC script %s chooses the routes", s.script)
		r.AddFact("note", `kubectl, curl and most other programs read no PAC script; run them under "wayout exec --pac"`)
	} else if s.UnderExec {
		// exec wrote the variables, and its relay has the real ones and their list.
		r.Summary = `everything goes to the relay of "wayout exec", which chooses the route`
		return r
	} else if _, inPod := sidecar.Address(config.HTTPSProxy); inPod {
		r.Summary = "what the list does not cover goes to the pod's relay, which chooses the route and logs in"
	}
	findings := rules.Findings()
	if entries := strings.Split(rules.Config().NoProxy, ","); slices.Contains(entries, "localhost.") && slices.Contains(entries, "[::1]") {
		// This spelling of loopback marks a list that wayout wrote. It gives an
		// IPv6 address brackets, since urllib and Node need them.
		findings = slices.DeleteFunc(findings, func(f proxy.Finding) bool {
			return f.Code == "entry-unportable" && strings.HasPrefix(f.Entry, "[")
		})
	}
	for _, line := range cli.FindingLines(findings) {
		r.AddFact("finding", line)
	}
	return r
}

// transport returns a routed transport whose stages all fit the time limit.
// own holds the TLS settings that a config gives its consumer, or is nil. If it
// has roots, they are the only ones for the target, as they are for the consumer.
func (s *setup) transport(own *tls.Config) (*transport.Transport, error) {
	return transport.Wrap(&http.Transport{TLSClientConfig: own, ForceAttemptHTTP2: true}, s.router, s.transportOptions())
}

func (s *setup) transportOptions() transport.Options {
	options := s.Route
	options.CAFiles, options.KeepRoots = s.CAFiles, true
	diagnosis.LimitStages(&options, s.Timeout)
	return options
}
