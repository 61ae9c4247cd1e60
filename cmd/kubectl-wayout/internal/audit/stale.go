package audit

import (
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
	return slices.ContainsFunc(c.spec.Env, func(v corev1.EnvVar) bool { return strings.EqualFold(v.Name, scheme+"_proxy") })
}

// keptProxyOfEnvFrom reports whether the pod was injected, and yet the container
// takes its proxy from envFrom. A new pod would keep that proxy too.
func (c *container) keptProxyOfEnvFrom(scheme string) bool {
	return metav1.HasAnnotation(c.pod.ObjectMeta, inject.RevisionAnnotation) && !c.hasProxyInEnv(scheme)
}

// isNeverInjected reports whether the webhook leaves a pod alone in any namespace.
func isNeverInjected(pod *corev1.Pod) bool {
	return metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey) || podinject.IsWindows(&pod.Spec)
}

// checkProxyStale compares the container's proxies and logins with the cluster's.
func (c *container) checkProxyStale() {
	settings := c.namespace.settings()
	if settings == nil {
		return
	}
	c.checkProxyMissing()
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
		switch {
		case address(own) != address(wanted) && c.keptProxyOfEnvFrom(scheme):
			continue
		case address(own) != address(wanted):
			f.Problem = fmt.Sprintf("its proxy for %s is %s, and the cluster's is %s", scheme, address(own), address(wanted))
		case wanted.User == nil:
			continue
		case own.User == nil:
			f.Problem = fmt.Sprintf("it has no login for the proxy %s, and the cluster has one", address(own))
		case own.User.Username() == wanted.User.Username() && own.User.String() != wanted.User.String():
			f.Severity = Error
			f.Problem = fmt.Sprintf("it logs in to the proxy %s as the cluster's user, but with another password", address(own))
		default:
			continue
		}
		c.add(f)
	}
}

// address returns a proxy's URL with its port, and with no login.
func address(via *url.URL) string {
	return strings.TrimSuffix(via.Scheme, "h") + "://" + strings.ToLower(hostport.FromURL(via)) // socks5h is socks5
}

func isLoopback(via *url.URL) bool {
	addr, _ := netip.ParseAddr(via.Hostname())
	return addr.IsLoopback() || via.Hostname() == "localhost"
}

// checkRevision reports a pod that the webhook would inject differently today.
// Its variables cannot show that: the webhook updates their Secret in place, and
// a process keeps the values that it started with.
//
// An operator and the inject command have other keys and options, so their pods'
// revisions cannot be compared.
func checkRevision(n *namespace, pod *corev1.Pod) []Finding {
	if pod.Annotations[cluster.InjectorAnnotation] != cluster.WebhookName || n.settings() == nil {
		return nil
	}
	f := Finding{Code: ProxyStale, Severity: Warning, Fix: "make the pod anew, as kubectl rollout restart does"}
	current, err := n.revision()
	switch {
	case apierrors.IsNotFound(err):
		f.Problem = "the Secret " + cluster.CompanionSecret + " has been deleted since the webhook injected it"
	case err != nil:
		f = unreadable("whether the cluster's settings have changed since the webhook injected it is not checked", err)
	case pod.Annotations[inject.RevisionAnnotation] != current:
		f.Problem = "the cluster's proxy, login, list or CAs have changed since the webhook injected it"
	default:
		return nil
	}
	return []Finding{f}
}

// currentRevision returns the revision that the webhook would give a new pod.
func (n *namespace) currentRevision() (string, error) {
	found, err := n.read(secret(cluster.CompanionSecret))
	if err != nil {
		return "", err
	}
	plan, err := podinject.Plan(n.settings().rules, nil)
	if err != nil {
		return "", err
	}
	return plan.Revision(&corev1.Secret{Data: found.data}), nil
}
