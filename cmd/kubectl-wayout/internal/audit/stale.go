package audit

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/podinject"
	"github.com/wayout/wayout/internal/hostport"
	"github.com/wayout/wayout/internal/inject"
)

// This file compares a pod's proxy with the cluster's.

// checkProxyMissing reports a container that lacks the cluster's main proxy:
// that for https, if it has one.
func (c *container) checkProxyMissing() {
	settings := c.namespace.settings()
	if settings == nil {
		return
	}
	i := slices.IndexFunc(schemes, func(scheme string) bool { return settings.proxies[scheme] != nil })
	if i < 0 || c.proxies[schemes[i]] != nil {
		return
	}
	scheme := schemes[i]
	f := Finding{
		Code: ProxyMissing, Severity: Info,
		Problem: fmt.Sprintf("it has no proxy for %s, and the cluster's is %s", scheme, address(settings.proxies[scheme])),
		Fix: fmt.Sprintf("if it needs the outside, label the namespace %s=%s and make the pod anew",
			cluster.InjectLabel, cluster.Enabled),
	}
	optedIn, err := c.namespace.optedIn()
	switch {
	case err != nil:
		c.addFailure("whether its namespace opted in is not checked", err)
	case optedIn && c.isLeftAlone(scheme):
		f.Fix = fmt.Sprintf("if it needs the outside, set %s_proxy in its spec, which the webhook leaves as it is", scheme)
	case optedIn:
		f.Severity = Error
		f.Problem += ", though its namespace opted in"
		f.Fix = fmt.Sprintf("check that the webhook runs, and make the pod anew; or label the pod %s=%s",
			cluster.InjectLabel, cluster.Disabled)
	}
	c.add(f)
}

// isLeftAlone reports whether the container has no proxy by someone's choice, or
// is one that the webhook does not change.
func (c *container) isLeftAlone(scheme string) bool {
	return metav1.HasAnnotation(c.pod.ObjectMeta, inject.RevisionAnnotation) || c.hasProxyInEnv(scheme) || isNeverInjected(c.pod)
}

func (c *container) hasProxyInEnv(scheme string) bool {
	return slices.ContainsFunc(c.spec.Env, func(v corev1.EnvVar) bool { // to the webhook, an empty one is unset
		return strings.EqualFold(v.Name, scheme+"_proxy") && (v.ValueFrom != nil || strings.TrimSpace(v.Value) != "")
	})
}

// keptProxyOfEnvFrom reports whether the pod was injected, and yet the container
// takes its proxy from envFrom. A new pod would keep that proxy too.
func (c *container) keptProxyOfEnvFrom(scheme string) bool {
	return metav1.HasAnnotation(c.pod.ObjectMeta, inject.RevisionAnnotation) && !c.hasProxyInEnv(scheme) && !c.takesDefaults(scheme)
}

// takesDefaults reports whether a proxy is the engine's: from the relay's Secret, or from the Secret
// of defaults, which comes before the container's own sources.
func (c *container) takesDefaults(scheme string) bool {
	v := c.variables[scheme+"_proxy"]
	return inject.IsRelay(*c.spec) || v != nil && len(c.spec.EnvFrom) > 1 && v.from == secret(inject.SourceOf(c.spec.EnvFrom[0]).Name) &&
		slices.ContainsFunc(inject.DefaultsSuffixes, func(suffix string) bool { return strings.HasSuffix(v.from.name, suffix) })
}

// isNeverInjected reports whether the webhook leaves a pod alone in any namespace.
func isNeverInjected(pod *corev1.Pod) bool {
	return metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey) || podinject.IsWindows(&pod.Spec) ||
		pod.Namespace == cluster.Namespace
}

// checkProxyStale compares the container's proxies and logins with the cluster's.
func (c *container) checkProxyStale() {
	settings := c.namespace.settings()
	if settings == nil {
		return
	}
	for _, scheme := range schemes {
		own, wanted := c.proxies[scheme], settings.proxies[scheme]
		if own == nil || wanted == nil || isLoopback(own) { // a sidecar relays for it
			continue
		}
		f := Finding{
			Code: ProxyStale, Severity: Warning,
			Fix: fmt.Sprintf("give it the cluster's settings, and make the pod anew; if its own are meant, label the pod %s=%s",
				cluster.InjectLabel, cluster.Disabled),
		}
		if inject.IsRelay(*c.spec) {
			f.Fix = fmt.Sprintf("update its %v, which it follows with no restart; the webhook does so in a namespace with %s=%s",
				cmp.Or(c.relay.login, c.relay.settings), cluster.InjectLabel, cluster.Enabled)
		}
		switch {
		case address(own) != address(wanted) && c.keptProxyOfEnvFrom(scheme):
			continue
		case address(own) != address(wanted):
			f.Problem = fmt.Sprintf("its proxy for %s is %s, and the cluster's is %s", scheme, address(own), address(wanted))
		case c.hasKeytab, wanted.User == nil && !settings.hasKeytab():
			continue
		case own.User == nil:
			f.Code = LoginUnusable
			f.Problem = fmt.Sprintf("it has no login for the proxy %s, and the cluster has one", address(own))
		case own.User.Username() == wanted.User.Username() && own.User.String() != wanted.User.String():
			f.Severity = Error
			f.Problem = fmt.Sprintf("it logs in to the proxy %s as the cluster's user, but with another password", address(own))
		default:
			continue
		}
		if !inject.IsRelay(*c.spec) && c.isInjected(scheme+"_proxy") && c.isOutdated() {
			f.Fix = makeAnew
		}
		c.add(f)
	}
}

// address returns a proxy's URL with its port, and with no login.
func address(via *url.URL) string {
	return strings.TrimSuffix(via.Scheme, "h") + "://" + strings.ToLower(hostport.FromURL(via)) // socks5h is socks5
}

func isLoopback(via *url.URL) bool { return hostport.IsLoopback(via.Hostname()) }
