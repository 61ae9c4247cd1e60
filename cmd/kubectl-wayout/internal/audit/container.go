package audit

import (
	"errors"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/internal/redact"
	"github.com/wayout/wayout/proxy"
)

// These variables decide a client's route.
var (
	urlVariables   = []string{"https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"}
	listVariables  = []string{"no_proxy", "NO_PROXY"}
	javaVariables  = inject.JavaVariables()
	otherVariables = slices.Concat(listVariables, []string{"NODE_USE_ENV_PROXY"})
)

// A container is one container or init container, while it is checked.
type container struct {
	environment
	variables map[string]*value // those that decide a route, and are set
	proxies   proxies           // nil if a proxy's URL is broken
	relay     *podRelay         // its pod's, or nil
	hasKeytab bool              // only the relay can
	showsJava func() bool
	findings  []Finding
}

func newContainer(namespace *namespace, pod *corev1.Pod, spec *corev1.Container) *container {
	return &container{
		environment: environment{namespace: namespace, pod: pod, spec: spec, injected: inject.Variables(pod.Annotations, spec.Name)},
		variables:   map[string]*value{},
		relay:       findRelay(pod),
		showsJava:   sync.OnceValue(func() bool { return inject.ShowsJava(spec) }),
	}
}

// check fills in the container's findings.
func (c *container) check() {
	defer c.hidePasswords()
	if inject.IsRelay(*c.spec) {
		c.checkRelay()
		return
	}
	c.checkPasswordInSpec()
	c.checkCASecret()
	if err := c.readVariables(); err != nil {
		c.addFailure("its proxy settings are not checked", err)
		return
	}
	if !c.hasProxyVariable() && c.javaProxy() == nil {
		c.checkProxyMissing()
		c.checkCA()
		return
	}
	if !c.isRelayed() {
		c.checkRoutes()
	}
	c.checkLogin()
	if !c.hasProxyVariable() {
		return
	}
	c.checkPasswordInConfigMap()
	c.checkPasswordInProcess()
	c.checkCases()
	c.checkEntries()
	c.checkURLs()
	if c.proxies != nil {
		c.checkOverriddenEntries()
		c.checkProxyMissing()
		c.checkProxyStale()
		c.checkCA()
	}
}

// isRelayed reports whether every proxy variable names the pod's relay, which sends
// what is in the cluster direct.
func (c *container) isRelayed() bool {
	return c.relay != nil && c.hasProxyVariable() && !slices.ContainsFunc(urlVariables, func(name string) bool {
		via := c.variables[name].String()
		return via != "" && !c.relay.serves(via)
	})
}

// readVariables fills in the variables and the proxies. With no proxy the list
// does not matter, so it is not read.
func (c *container) readVariables() error {
	if err := c.read(urlVariables); err != nil {
		return err
	}
	if rules, err := proxy.FromEnviron(c.environ(urlVariables)).Compile(); err == nil {
		c.proxies = proxiesOf(rules)
	}
	if err := c.read(javaVariables); err != nil {
		c.addFailure("its Java options are not checked", err)
	}
	if !c.hasProxyVariable() {
		return nil
	}
	return c.read(otherVariables)
}

func (c *container) read(names []string) error {
	for _, name := range names {
		v, err := c.lookup(name)
		if err != nil {
			return err
		}
		if v != nil {
			c.variables[name] = v
		}
	}
	return nil
}

// environ returns those of the named variables that are set, as "KEY=value".
func (c *container) environ(names []string) []string {
	var pairs []string
	for _, name := range names {
		if v, ok := c.variables[name]; ok {
			pairs = append(pairs, name+"="+v.text)
		}
	}
	return pairs
}

func (c *container) hasProxyVariable() bool { return c.proxies == nil || len(c.proxies) > 0 }

func (c *container) add(f Finding) {
	f.Container = c.spec.Name
	c.findings = append(c.findings, f)
}

// addFailure reports why something could not be worked out. effect says what
// went unchecked as a result.
func (c *container) addFailure(effect string, err error) {
	f := unreadable(effect, err)
	switch {
	case errors.As(err, new(missingError)):
		f.Code, f.Fix = SourceMissing, "create it, or mark the reference optional"
		f.Problem = err.Error() + ", so the container cannot start again, and " + effect
		if !c.hasStarted() {
			f.Severity = Error
			f.Problem = err.Error() + ", so the container cannot start"
		}
	case errors.As(err, new(hiddenError)):
		f.Severity, f.Fix = Info, "once the pod runs, check it with kubectl wayout doctor"
	}
	c.add(f)
}

func (c *container) hasStarted() bool {
	state := c.status().State
	return state.Running != nil || state.Terminated != nil
}

// status returns the container's status, which is empty until the kubelet reports one.
func (c *container) status() corev1.ContainerStatus {
	for _, list := range [][]corev1.ContainerStatus{c.pod.Status.InitContainerStatuses, c.pod.Status.ContainerStatuses} {
		if i := slices.IndexFunc(list, func(s corev1.ContainerStatus) bool { return s.Name == c.spec.Name }); i >= 0 {
			return list[i]
		}
	}
	return corev1.ContainerStatus{}
}

// hidePasswords keeps the proxies' passwords out of the findings. No check
// quotes one, but a finding may quote a list into which one was pasted.
func (c *container) hidePasswords() {
	passwords := c.proxies.passwords()
	if settings := c.namespace.settings(); settings != nil {
		passwords = append(passwords, settings.proxies.passwords()...)
	}
	for i := range c.findings {
		if f := &c.findings[i]; f.Code == EntryDoubtful || f.Code == EntryOverridden {
			f.Problem = redact.Values(f.Problem, passwords...)
			f.Fix = redact.Values(f.Fix, passwords...)
		}
	}
}
