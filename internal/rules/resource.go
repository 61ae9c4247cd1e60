package rules

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/url"
	"sync"

	"github.com/wayout/wayout/internal/hostport"
	"github.com/wayout/wayout/internal/redact"
	"github.com/wayout/wayout/internal/trust"
)

// A Resource holds what the Secrets of one Kubernetes resource set. It never changes
// once a router has it. Whatever is zero comes from the program's own settings.
type Resource struct {
	HTTP, HTTPS *Upstream
	NoProxy     string
	CAs         []*x509.Certificate
	Certificate *tls.Certificate

	// OwnsOverride says that the transport's Override is the resource's, as a kubeconfig's proxy-url is.
	OwnsOverride bool
}

// NamedUpstream reads the URL of a resource's proxy. Routes call it name.
func NamedUpstream(name, text string) (*Upstream, error) {
	u, _, err := parseProxy(text)
	if u == nil {
		return nil, cmp.Or(err, errors.New("it is empty"))
	}
	return &Upstream{URL: u, Variable: name, Named: true}, nil
}

// SameProxy reports whether two URLs have one scheme, host and port, so that a login for one may go to the other.
func SameProxy(a, b *url.URL) bool {
	return a != nil && b != nil && a.Scheme == b.Scheme && hostport.FromURL(a) == hostport.FromURL(b)
}

// Named returns the proxy that a resource names for u's scheme, or nil. It outranks a transport's Override and PAC.
func (t *Table) Named(u *url.URL) *Upstream {
	if up, _ := t.For(u).Route(u); up.Named {
		return up
	}
	return nil
}

// An overlay keeps the table of a resource's router current. It looks at the
// parent when it is asked, so the parent holds no reference to it.
type overlay struct {
	parent   *Router
	resource *Resource

	mu          sync.Mutex
	from, table *Table // the parent's, and what was made of it
}

// Follow makes r, which must be new, give parent's current rules with a resource's settings in their place.
func (r *Router) Follow(parent *Router, resource *Resource) {
	r.overlay = &overlay{parent: parent, resource: resource}
}

// Resource returns the arguments of [Router.Follow], which are nil for any other router.
func (r *Router) Resource() (parent *Router, resource *Resource) {
	if r.overlay == nil {
		return nil, nil
	}
	return r.overlay.parent, r.overlay.resource
}

// current returns the same table until a change reaches the resource, since a new one ends its connections.
func (o *overlay) current() *Table {
	o.mu.Lock()
	defer o.mu.Unlock()
	if from := o.parent.Table(); from != o.from {
		next := &Table{Rules: o.resource.apply(from.Rules), pinned: from.pinned, pinnedRules: o.resource.apply(from.pinnedRules)}
		if o.table == nil || !sameRules(next.Rules, o.table.Rules) || !sameRules(next.pinnedOrAll(), o.table.pinnedOrAll()) {
			o.table = next
		}
		o.from = from
	}
	return o.table
}

func (t *Table) pinnedOrAll() *Rules { return cmp.Or(t.pinnedRules, t.Rules) }

// sameRules reports whether two results of apply give the same routes, logins and trust.
func sameRules(a, b *Rules) bool {
	if a == nil || b == nil {
		return a == b
	}
	same := func(x, y *Upstream) bool {
		return fmt.Sprint(x.URL) == fmt.Sprint(y.URL) && x.Foreign == y.Foreign && (x.Err == nil) == (y.Err == nil)
	}
	x, y := a.settings, b.settings
	return same(a.http, b.http) && same(a.https, b.https) &&
		x.NoProxy == y.NoProxy && x.APIServer == y.APIServer && x.Strict == y.Strict && bytes.Equal(x.TrustedCA, y.TrustedCA)
}

// apply returns base with the resource's proxies and list. It shares all else, so the cost does not grow with base.
func (res *Resource) apply(base *Rules) *Rules {
	if base == nil || base.matcher == nil {
		return nil
	}
	r, settings, listVar := *base, *base.settings, base.https.ListVar
	r.settings, r.derived, r.caFrom = &settings, nil, cmp.Or(base.caFrom, base)
	if res.NoProxy != "" {
		// It cannot fail, since the reader has compiled this list.
		list, _ := Compile(Settings{NoProxy: res.NoProxy, APIServer: settings.APIServer, Strict: settings.Strict})
		r.matcher, r.entries, settings.NoProxy, listVar = list.matcher, list.entries, res.NoProxy, "Secret noProxy"
	}
	choose := func(own, inherited *Upstream) *Upstream {
		up := *cmp.Or(own, inherited)
		up.ListVar = listVar
		if own == nil {
			return &up
		}
		u, known := *own.URL, base.UpstreamAt(own.URL, inherited)
		up.URL, up.Foreign, up.OwnLogin = &u, known == nil, u.User != nil
		if known != nil {
			u.User = cmp.Or(u.User, known.URL.User)
		}
		up.Redacted = redact.URL(&u)
		return &up
	}
	r.http, r.https = choose(res.HTTP, base.http), choose(res.HTTPS, base.https)
	if res.HTTP != nil {
		settings.HTTPProxy = r.http.URL.String()
	}
	if res.HTTPS != nil {
		settings.HTTPSProxy = r.https.URL.String()
	}
	if !settings.Strict {
		r.ws, r.other = r.http, r.https
	}
	return &r
}

// ForPods returns rules whose settings say all that current, from the resource's
// router, does, since only settings are passed on to pods.
func (res *Resource) ForPods(current *Rules) (*Rules, error) {
	if current == nil {
		return new(Rules), nil // They refuse every URL, as the router does.
	}
	settings := current.Settings()
	origin := *cmp.Or(settings.Origin, new(DefaultOrigin()))
	origin.ResourceLogin = current.http.Foreign || current.http.OwnLogin || current.https.Foreign || current.https.OwnLogin
	inherited := settings.TrustedCA
	settings.Origin, settings.TrustedCA = &origin, nil
	r, err := Compile(settings)
	if err != nil {
		return nil, err
	}
	if len(res.CAs) == 0 {
		r.settings.TrustedCA, r.caFrom = inherited, current.caFrom
		return r, nil
	}
	cas, _ := trust.Parse(inherited) // empty, or checked by Compile; it may not be PEM
	for _, ca := range append(cas, res.CAs...) {
		r.settings.TrustedCA = append(r.settings.TrustedCA, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Raw})...)
	}
	return r, nil
}

// CAFrom returns the rules whose TrustedCA these have inherited as it is, or nil.
func (r *Rules) CAFrom() *Rules { return cmp.Or(r, &zeroRules).caFrom }

// ResourceLogin returns [Origin.ResourceLogin] of the settings.
func (r *Rules) ResourceLogin() bool {
	origin := r.Settings().Origin
	return origin != nil && origin.ResourceLogin
}

// UpstreamAt returns the rules' upstream for a proxy, or nil if they do not name it. Of two, it takes preferred.
func (r *Rules) UpstreamAt(proxy *url.URL, preferred *Upstream) *Upstream {
	r = cmp.Or(r, &zeroRules)
	for _, up := range []*Upstream{preferred, r.https, r.http} {
		if up != nil && SameProxy(up.URL, proxy) {
			return up
		}
	}
	return nil
}
