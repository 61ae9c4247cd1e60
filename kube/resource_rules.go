package kube

import (
	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/proxy"
)

// RulesFor returns the current proxies, logins, list and CAs of [Egress.HTTPClientFor]
// for these Secrets. Give them to operand.Inject, so that a resource's pods take the same
// route as its client. Rules hold no client certificate, and nothing from the Egress's
// Client options. If the Secrets set a login, or a proxy that is not the Egress's, the
// relay does not get its LoginSecret.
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
	compiled, err := own.ForPods(current)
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
