package audit

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/internal/sidecar"
	"github.com/wayout/wayout/proxy"
)

// This file checks a pod's relay. Its clients need no list and no login, so what
// can fail for them is the relay itself.

// A podRelay is what a pod's spec says of its relay. It is nil for a pod with none.
type podRelay struct {
	settings, login source // the second has no name if there is none
	trustVolume     string // where it writes the CAs of its settings
}

func findRelay(pod *corev1.Pod) *podRelay {
	i := slices.IndexFunc(pod.Spec.InitContainers, inject.IsRelay)
	if i < 0 {
		return nil
	}
	relay := new(podRelay)
	for _, mount := range pod.Spec.InitContainers[i].VolumeMounts {
		switch parts, _ := projections(volumeOf(pod, mount.Name)); {
		case mount.MountPath == sidecar.TrustDir:
			relay.trustVolume = mount.Name
		case mount.MountPath == sidecar.SettingsDir && len(parts) > 0:
			relay.settings = parts[0].source
		case mount.MountPath == sidecar.LoginDir && len(parts) > 0:
			relay.login = parts[0].source
		}
	}
	return relay
}

// serves reports whether a proxy's URL is the relay's.
func (r *podRelay) serves(proxyURL string) bool {
	_, ok := sidecar.Address(proxyURL)
	return r != nil && ok
}

// checkRelay checks the container that is the relay.
func (c *container) checkRelay() {
	c.checkRelayRuns()
	route, err := c.namespace.relayRoutes.get(*c.relay, func() (relayRoute, error) { return c.namespace.readRelayRoute(*c.relay) })
	switch {
	case err != nil:
		c.addFailure("the relay's settings are not checked", err)
	case route.broken != "":
		c.add(Finding{Code: RelayBroken, Severity: Error, Problem: route.broken, Fix: route.fix})
	default:
		c.proxies, c.hasKeytab = route.proxies, route.hasKeytab
		c.checkProxyStale()
	}
}

// checkRelayRuns reports a relay that the kubelet cannot keep running. The kubelet's
// message is left out, since it may quote anything.
func (c *container) checkRelayRuns() {
	status := c.status()
	f := Finding{Code: RelayBroken, Severity: Error}
	f.Fix = fmt.Sprintf("see why with kubectl logs -n %s %s -c %s --previous", c.pod.Namespace, c.pod.Name, c.spec.Name)
	reason := ptr.Deref(status.State.Waiting, corev1.ContainerStateWaiting{}).Reason
	switch reason {
	case "", "PodInitializing", "ContainerCreating":
		// One restart costs only the calls in flight.
		if status.RestartCount < 2 || ptr.Deref(status.Started, false) {
			return
		}
		f.Problem = fmt.Sprintf("the relay is down after %d restarts", status.RestartCount)
	case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName":
		f.Problem = fmt.Sprintf("the relay's image %.200q cannot be pulled (%s)", c.spec.Image, reason)
		f.Fix = "put the image where the node can pull it with the pod's imagePullSecrets"
	default:
		f.Problem = fmt.Sprintf("the relay does not run (%s)", reason)
	}
	f.Problem += ", so no call gets out"
	c.add(f)
}

// A relayRoute is what a relay makes of its Secrets, which it follows while it runs.
type relayRoute struct {
	proxies     proxies
	hasKeytab   bool
	broken, fix string // why it can make nothing of them
}

func (n *namespace) readRelayRoute(relay podRelay) (relayRoute, error) {
	const reinject = "inject the pod again and apply its Secret; the webhook does so for a new pod"
	found, err := n.read(relay.settings)
	if apierrors.IsNotFound(err) {
		return relayRoute{broken: fmt.Sprintf("the relay's %v does not exist", relay.settings), fix: reinject}, nil
	}
	if err != nil {
		return relayRoute{}, err
	}
	settings, err := sidecar.Decode[sidecar.Settings](found.data[sidecar.SettingsKey])
	var rules *proxy.Rules
	if err == nil {
		rules, err = proxy.Config{HTTPProxy: settings.HTTPProxy, HTTPSProxy: settings.HTTPSProxy}.Compile()
	}
	if err != nil {
		return relayRoute{broken: fmt.Sprintf("the relay's %v has no usable %s", relay.settings, sidecar.SettingsKey), fix: reinject}, nil
	}
	route := relayRoute{proxies: proxiesOf(rules)}
	if relay.login.name == "" {
		return route.withLogin(relay.settings, found), nil
	}
	login, err := n.read(relay.login)
	switch {
	case apierrors.IsNotFound(err):
		return relayRoute{broken: fmt.Sprintf("the %v, with the relay's login, does not exist", relay.login), fix: "create it"}, nil
	case err != nil:
		return relayRoute{}, err
	case len(login.data[sidecar.UsernameKey])+len(login.data[sidecar.PasswordKey])+len(login.data[sidecar.KeytabKey]) == 0:
		return lacksLogin(relay.login), nil
	}
	return route.withLogin(relay.login, login), nil
}

// withLogin returns the route with the login in a Secret's keys, which outranks that in a URL.
func (r relayRoute) withLogin(s source, keys *contents) relayRoute {
	user, password := strings.TrimSpace(keys.line(sidecar.UsernameKey)), keys.line(sidecar.PasswordKey)
	r.hasKeytab = len(keys.data[sidecar.KeytabKey]) > 0
	for _, via := range r.proxies {
		switch name := cmp.Or(user, via.User.Username()); {
		case password != "" && name != "":
			via.User = url.UserPassword(name, password)
		case password != "", user != "" && !r.hasKeytab:
			return lacksLogin(s)
		}
	}
	return r
}

func lacksLogin(s source) relayRoute {
	return relayRoute{
		broken: fmt.Sprintf("the %v has no whole login for the relay", s),
		fix:    fmt.Sprintf("give it the keys %s and %s, or %s", sidecar.UsernameKey, sidecar.PasswordKey, sidecar.KeytabKey),
	}
}
