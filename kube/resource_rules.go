package kube

import (
	"encoding/pem"
	"slices"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/internal/trust"
	"github.com/wayout/wayout/proxy"
)

// RulesFor returns the current proxies, logins, list and CAs of [Egress.HTTPClientFor]
// for these Secrets. Give them to operand.Inject, so that a resource's pods take the same
// route as its client. Rules hold no client certificate, and nothing from the Egress's
// Client options.
//
// Call it in every reconcile. While a client for these Secrets is in use, the pointer
// changes only with the settings.
func (e *Egress) RulesFor(secrets ...map[string][]byte) (*proxy.Rules, error) {
	if len(secrets) == 0 {
		return e.router.Load(), nil
	}
	r, err := e.resourceFor(secrets)
	if err != nil {
		return nil, err
	}
	current := r.router.Table().Rules
	if last := r.compiled.Load(); last != nil && last.from == current {
		return last.rules, nil
	}
	_, own := r.router.Resource()
	compiled, err := compileResource(own, current)
	if err != nil {
		return nil, fault.Errorf("%w", err)
	}
	r.compiled.Store(&resourceRules{from: current, rules: (*proxy.Rules)(compiled)})
	return (*proxy.Rules)(compiled), nil
}

// resourceRules are a result of [Egress.RulesFor], and the router's rules that it was made from.
type resourceRules struct {
	from  *rules.Rules
	rules *proxy.Rules
}

// compileResource returns rules whose settings say all that a resource's router does,
// since only settings are passed on to pods.
func compileResource(own *rules.Resource, current *rules.Rules) (*rules.Rules, error) {
	settings := current.Settings()
	if len(own.CAs) == 0 {
		return rules.Compile(settings)
	}
	cas := own.CAs
	if len(settings.TrustedCA) > 0 { // they may not be PEM
		inherited, err := trust.Parse(settings.TrustedCA)
		if err != nil {
			return nil, err
		}
		cas = slices.Concat(inherited, cas)
	}
	settings.TrustedCA = nil
	for _, ca := range cas {
		settings.TrustedCA = append(settings.TrustedCA, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Raw})...)
	}
	return rules.Compile(settings)
}
