package transport

import "crypto/tls"

// inherit makes t, whose router is a resource's, share all but its connections with
// parent, whose router that one follows. It reports false if they are no such pair.
func (t *Transport) inherit(parent *Transport) bool {
	followed, resource := t.router.Resource()
	if parent == nil || followed != parent.router {
		return false
	}
	t.parent, t.resource = parent, resource
	t.options, t.base, t.dead = parent.options, parent.base, parent.dead
	t.ca, t.caFiles, t.authFile = parent.ca, parent.caFiles, parent.authFile
	return true
}

// markOverride notes on r whether the resource's own Override has chosen a proxy or a login that is not the program's.
func (g *generation) markOverride(r *route) {
	if g.resource != nil && g.resource.OwnsOverride && r.override != nil {
		up := g.table.Rules.UpstreamAt(r.override, nil)
		r.foreign, r.ownLogin = up == nil || up.Foreign, r.override.User != nil
	}
}

// inheritsLogin reports whether the program's own credentials may be used on the route.
func (r route) inheritsLogin() bool { return !r.foreign && !r.ownLogin }

// withResource returns the TLS settings for one of the two stages, with the resource's CAs and,
// for a target, its certificate. Roots or a certificate that the program chose for that stage are kept.
func (t *Transport) withResource(config *tls.Config, s Stage) *tls.Config {
	if t.resource == nil {
		return config
	}
	config = config.Clone()
	config.ClientSessionCache = nil // A resumed session would bring another's identity.
	keepsRoots := t.keepsRoots()
	if s == StageProxyTLS {
		keepsRoots = t.options.ProxyTLS != nil && config.RootCAs != nil && config.RootCAs == t.options.ProxyTLS.RootCAs
	}
	if !keepsRoots {
		config.RootCAs = withRoots(config.RootCAs, t.resource.CAs)
	}
	if s == StageTargetTLS && t.resource.Certificate != nil && len(config.Certificates) == 0 && config.GetClientCertificate == nil {
		config.Certificates = []tls.Certificate{*t.resource.Certificate}
	}
	return config
}
