package inject

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
)

const (
	// Linux starts no process with a longer NAME=value.
	maxPodVariable = 128<<10 - 1
	shortenList    = "list blocks and domains in place of single hosts"

	// The kubelet expands this to the address that in-cluster clients dial.
	podAPIReference = "$(KUBERNETES_SERVICE_HOST)"
)

// escapeForKubelet keeps $(NAME) and $$ in a value or an argument as they are.
func escapeForKubelet(s string) string { return strings.ReplaceAll(s, "$", "$$") }

// addProxy plans the proxy variables. One that holds a login goes through the
// Secret.
func (p *Plan) addProxy(rules *proxy.Rules) error {
	options, api := p.options, podAPIServer(rules)
	translation, err := dialect.Translate(cmp.Or(options.Runtime, dialect.Go), rules, options.Dialect)
	if err != nil {
		return err
	}
	environ := translation.Environ()
	if slices.Contains(environ, "http_proxy=") && slices.Contains(environ, "https_proxy=") {
		return nil // there is no proxy
	}
	for _, omission := range translation.Omissions {
		switch omission.Code {
		case dialect.OmissionListTooLong:
			// Which entries would be cut is an accident of their order.
			return fmt.Errorf("NO_PROXY is too long for Linux's limit of 128 KiB for a variable, from the entry %q on; %s",
				omission.Entry, shortenList)
		case dialect.OmissionAPIServerName:
			// The API server is listed, so nothing is missing.
		default:
			p.omissions = append(p.omissions, Omission{Omission: omission})
		}
	}
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		switch {
		case name == javaToolVariable: // addJavaRoute plans it
		case len(pair) > maxPodVariable:
			return fmt.Errorf("%s has %d bytes, and Linux's limit for a variable is 128 KiB", name, len(value))
		case strings.EqualFold(name, "no_proxy"):
			p.addVariable(name, podNoProxy(value, api, options.Runtime))
		case strings.Contains(value, "@"): // a user name alone may be a token
			p.addSecretVariable(name, value)
		case value != "":
			p.addVariable(name, escapeForKubelet(value))
		}
	}
	if options.CA == CAEverywhere || options.Runtime == dialect.Java {
		p.addJavaRoute(rules, api)
	}
	if options.CA == CAEverywhere && options.Runtime != dialect.Node { // whose translation has it
		p.addVariable("NODE_USE_ENV_PROXY", "1")
	}
	return nil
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

// podNoProxy completes a translated list, and escapes it.
func podNoProxy(list string, api *url.URL, runtime dialect.Runtime) string {
	words := strings.FieldsFunc(escapeForKubelet(list), func(r rune) bool { return r == ',' })
	if runtime == "" || runtime == dialect.Java {
		// Go needs neither, but other clients send loopback to the proxy, and
		// do not all read the API server's entry with its port.
		words = append(words, "localhost", "127.0.0.1", "::1")
		if api != nil {
			words = append(words, api.Hostname())
		}
	}
	// It is sorted, so that a list in a new order restarts nothing.
	slices.Sort(words)
	words = slices.Compact(words)
	if api == nil {
		words = append(words, podAPIReference)
	}
	return strings.Join(words, ",")
}

// addVariable plans a plain variable, whose value is already escaped.
func (p *Plan) addVariable(name, value string) {
	p.env = append(p.env, corev1.EnvVar{Name: name, Value: value})
	p.watched["env/"+name] = []byte(value)
}

// addSecretVariable plans a variable that is kept in the Secret. It escapes
// nothing: the kubelet takes a Secret's value as it is.
func (p *Plan) addSecretVariable(name, value string) {
	key := strings.ToLower(name)
	p.data[key] = []byte(value)
	p.env = append(p.env, corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{Key: key}}})
	p.watched["env/"+name] = []byte(value)
}
