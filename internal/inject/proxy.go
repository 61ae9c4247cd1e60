package inject

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/internal/podnet"
	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
)

const (
	// Linux starts no process with a longer NAME=value.
	maxPodVariable = 128<<10 - 1
	shortenList    = "list blocks and domains in place of single hosts"

	nodeProxySwitch = "NODE_USE_ENV_PROXY"
)

// alwaysDirect is in every pod's list, whatever the settings say.
var alwaysDirect = slices.Concat(podnet.Suffixes, podnet.Metadata)

// escapeForKubelet keeps $(NAME) and $$ in a value or an argument as they are.
func escapeForKubelet(s string) string { return strings.ReplaceAll(s, "$", "$$") }

// addProxy plans the route: to the relay if the plan has one, or else to the proxy.
func (p *Plan) addProxy(settings proxy.Config) error {
	if err := p.rules.Route(&url.URL{Scheme: "https"}).Err(); err != nil { // as with nil rules
		return err
	}
	direct := slices.Concat(alwaysDirect, entryTexts(p.rules))
	if relay := p.options.Relay; relay != nil {
		direct = append(direct, relay.Direct...)
	}
	settings.NoProxy = strings.Join(direct, ",")
	route, err := settings.Compile()
	if err != nil {
		return err
	}
	if p.HasRelay() {
		if route, err = p.addRelay(route); err != nil {
			return err
		}
	}
	return p.addRoute(route)
}

// entryTexts returns a list's entries, sorted so that a new order changes nothing.
func entryTexts(r *proxy.Rules) (texts []string) {
	for _, e := range (*rules.Rules)(r).Entries() {
		texts = append(texts, e.Text)
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

// proxyFor returns the proxy of a scheme, with its login, or nil.
func proxyFor(r *proxy.Rules, scheme string) *url.URL {
	return r.Route(&url.URL{Scheme: scheme}).ProxyURL() // no entry but * covers an empty host
}

// addRoute plans the variables by which clients follow route. One that holds a
// login goes through the Secret.
func (p *Plan) addRoute(route *proxy.Rules) error {
	options, api := p.options, podAPIServer(route)
	translation, err := dialect.Translate(cmp.Or(options.Runtime, dialect.Go), route, options.Dialect)
	if err != nil {
		return err
	}
	environ := translation.Environ()
	if slices.Contains(environ, "http_proxy=") && slices.Contains(environ, "https_proxy=") {
		return nil // there is no proxy
	}
	if i := slices.IndexFunc(translation.Omissions, isTooLong); i >= 0 {
		// Which entries would be cut is an accident of their order.
		return fmt.Errorf("NO_PROXY is too long for Linux's limit of 128 KiB for a variable, from the entry %q on; %s",
			translation.Omissions[i].Entry, shortenList)
	}
	if options.Runtime != dialect.Java {
		p.omissions = append(p.omissions, p.worthReporting(translation.Omissions)...)
	}
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		switch {
		case name == javaToolVariable, name == javaLauncherVariable, name == upperList: // these have plans of their own
		case len(pair) > maxPodVariable:
			return fmt.Errorf("%s has %d bytes, and Linux's limit for a variable is 128 KiB", name, len(value))
		case name == lowerList:
			p.addList(value, api)
		case strings.Contains(value, "@"): // a user name alone may be a token
			p.addSecretVariable(name, value)
		case value != "":
			p.addVariable(name, value)
		}
	}
	if p.servesJava() {
		p.addJavaRoute(route, api)
	}
	if options.CA == CAEverywhere && options.Runtime != dialect.Node { // whose translation has it
		p.addVariable(nodeProxySwitch, "1")
	}
	p.reportDomainLogin(route)
	return nil
}

func isTooLong(o dialect.Omission) bool { return o.Code == dialect.OmissionListTooLong }

// worthReporting returns those of a translation's omissions that the settings' author can act on.
func (p *Plan) worthReporting(omissions []dialect.Omission) (kept []Omission) {
	for _, o := range omissions {
		switch {
		case p.HasRelay(): // it routes what the client's list misses
		case o.Code == dialect.OmissionAPIServerName, slices.Contains(alwaysDirect, o.Entry):
		case o.Code == dialect.OmissionEntryWidened && p.options.Foreign: // nothing fails
		case o.Code == OmissionJavaLogin:
			kept = append(kept, omission(o.Code, o.Entry, useRelay,
				"variables cannot give Java the proxy's login, so the proxy will refuse its calls with 407"))
		default:
			kept = append(kept, Omission{Omission: o})
		}
	}
	return kept
}

// reportDomainLogin reports a login that only the relay can make.
func (p *Plan) reportDomainLogin(route *proxy.Rules) {
	via, relay := cmp.Or(proxyFor(route, "https"), proxyFor(route, "http")), p.options.Relay
	var why string
	switch {
	case p.HasRelay():
		return
	case relay != nil && (relay.LoginSecret != "" || len(relay.Kerberos) > 0):
		why = "only the relay is given the proxy's login, and this pod has none, so the proxy will refuse its calls with 407"
	case strings.Contains(via.User.Username(), `\`):
		why = "the proxy's user is a Windows domain's, and by variables most clients log in with Basic alone, " +
			"so a proxy that wants NTLM or Kerberos will refuse their calls with 407"
	default:
		return
	}
	advice := useRelay
	if relay != nil {
		advice = "the relay is for Linux pods without hostNetwork or the label " + RelayLabel + "=" + RelayDisabled +
			", from Kubernetes 1.29 on"
	}
	p.omit(OmissionDomainLogin, "the proxy's login", advice, "%s", why)
}

// podAPIServer returns the API server's URL, or nil unless the rules name one
// API server and reach it directly.
func podAPIServer(r *proxy.Rules) *url.URL {
	api := (*rules.Rules)(r).APIServer().URL()
	if api == nil || !r.Route(api).Direct() {
		return nil
	}
	return api
}

// addVariable plans a plain variable.
func (p *Plan) addVariable(name, value string) {
	p.env = append(p.env, corev1.EnvVar{Name: name, Value: escapeForKubelet(value)})
	p.watched["env/"+name] = []byte(value)
}

// addSecretVariable plans a variable that is kept in the Secret.
func (p *Plan) addSecretVariable(name, value string) {
	key := strings.ToLower(name)
	p.data[key] = []byte(value)
	p.env = append(p.env, corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{Key: key}}})
	p.watched["env/"+name] = []byte(value)
}
