package inject

import (
	"cmp"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/internal/podnet"
	"github.com/wayout/wayout/proxy/dialect"
)

// A container's list has three parts: the plan's entries, the names of its pod and of
// the Services around it, and the container's own entries.

const (
	lowerList = "no_proxy"
	upperList = "NO_PROXY"

	// The kubelet expands this to the address that in-cluster clients dial.
	podAPIReference = "$(KUBERNETES_SERVICE_HOST)"

	podIPVariable = "WAYOUT_POD_IP"

	// MaxServiceBytes bounds the Services' names in a list. Each container has three copies, and httpx starts slowly with more.
	MaxServiceBytes = 16 << 10
)

// A directList is the plan's part of the list, escaped for the kubelet.
type directList struct {
	words []string

	// upperOnly are IPv6 blocks, on which httpx fails for every URL. Python
	// prefers the lower-case variable, and Go's net/http the upper-case one.
	upperOnly []string
}

// addList completes a translated list.
func (p *Plan) addList(list string, api *url.URL) {
	words := strings.FieldsFunc(escapeForKubelet(list), func(r rune) bool { return r == ',' })
	forAnyClient := p.options.Runtime == "" || p.options.Runtime == dialect.Java
	if forAnyClient {
		// Go needs neither, but other clients send loopback to the proxy, and
		// do not all read the API server's entry with its port.
		words = append(words, "localhost", "127.0.0.1", "::1")
		if api != nil {
			words = append(words, api.Hostname())
		}
		for _, word := range words {
			// In wget2 and Node's http module, only a leading dot covers subdomains.
			if _, err := netip.ParseAddr(word); err != nil && isDomain(word) && !slices.Contains(alwaysDirect, word) {
				words = append(words, "."+word)
			}
		}
	}
	slices.Sort(words)
	for _, word := range slices.Compact(words) {
		if forAnyClient && (strings.HasPrefix(word, "[") || strings.Contains(word, ":") && strings.Contains(word, "/")) {
			p.list.upperOnly = append(p.list.upperOnly, word)
		} else {
			p.list.words = append(p.list.words, word)
		}
	}
	if api == nil {
		p.list.words = append(p.list.words, podAPIReference)
	}
	if !p.HasRelay() { // whose own list applies at once
		p.watched["list"] = []byte(strings.Join(slices.Concat(p.list.words, p.list.upperOnly), ","))
	}
}

func isDomain(word string) bool {
	return podnet.IsName(word) && strings.Contains(word, ".") && !strings.HasSuffix(word, ".")
}

// reportBusyBox reports a container that runs BusyBox's wget, which follows http_proxy and reads no list.
func (e *editor) reportBusyBox(c *corev1.Container) {
	if e.HasRelay() || variableIndex(e.env, "http_proxy") < 0 || !signOfBusyBox.MatchString(c.Image) {
		return
	}
	words := slices.Concat(c.Command, c.Args)
	for _, probe := range []*corev1.Probe{c.StartupProbe, c.ReadinessProbe, c.LivenessProbe} {
		if probe != nil && probe.Exec != nil {
			words = append(words, probe.Exec.Command...)
		}
	}
	if command := strings.Join(words, " "); strings.Contains(command, "wget ") && !wgetWithoutProxy.MatchString(command) {
		e.omit("list-unread", c.Name, "give it -Y off for calls inside the cluster, or use the relay",
			"container %q runs BusyBox's wget, which reads no list and sends even localhost to the proxy", c.Name)
	}
}

var (
	signOfBusyBox    = regexp.MustCompile(`busybox|alpine`)
	wgetWithoutProxy = regexp.MustCompile(`-Y ?off|--proxy[= ]off|--no-proxy`)
)

// podNames are what one pod must reach directly, and the plan cannot know.
type podNames struct {
	env       []corev1.EnvVar // the fields that the kubelet fills in
	addresses []string        // references to those
	names     []string        // the pod's own first, then the Services', nearest first
	javaNames []string        // Java's entries cover no subdomains, so it can take any name
}

// addField returns a reference to a variable that holds one of the pod's fields.
func (n *podNames) addField(name, path string) string {
	field := &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: path}
	n.env = append(n.env, corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: field}})
	return "$(" + name + ")"
}

// addName lists a name, and reports false if only Java can be given it.
func (n *podNames) addName(name string) bool {
	n.javaNames = append(n.javaNames, name)
	if !podnet.Listable(name) {
		return false
	}
	n.names = append(n.names, name)
	return true
}

// findNames works out the pod's part of the list.
func (e *editor) findNames(pod *corev1.PodTemplateSpec, around Surroundings) {
	if e.list.words == nil {
		return // there is no proxy
	}
	n := &e.pod
	n.addresses = []string{n.addField(podIPVariable, "status.podIP"), n.addField("WAYOUT_NODE_IP", "status.hostIP")}
	switch hostname := cmp.Or(pod.Spec.Hostname, pod.Name); {
	case pod.Spec.HostNetwork:
		n.addName(n.addField("WAYOUT_POD_NAME", "spec.nodeName"))
	case pod.Spec.Hostname != "", hostname != "" && !podnet.Listable(hostname):
		n.addName(escapeForKubelet(hostname))
	default:
		n.addName(n.addField("WAYOUT_POD_NAME", "metadata.name"))
	}
	for _, alias := range pod.Spec.HostAliases {
		for _, name := range alias.Hostnames {
			if podnet.IsName(name) {
				n.addName(name)
			}
		}
	}
	e.addServices(around)
}

// addServices lists each Service as its namespace's pods may name it.
func (e *editor) addServices(around Surroundings) {
	room := MaxServiceBytes
	if e.HasRelay() {
		room /= 16
	}
	for s := range around.nearestServices(!e.HasRelay()) { // a relay finds the others itself
		if !podnet.IsName(s.Name) || s.Namespace != "" && !podnet.IsName(s.Namespace) {
			continue // no cluster would take it
		}
		var names []string
		if s.Namespace == around.Namespace {
			names = append(names, s.Name)
		}
		if s.Namespace != "" {
			names = append(names, s.Name+"."+s.Namespace)
		}
		for _, name := range names {
			if room -= len(name) + 1; room < 0 {
				e.omitService(name, "this Service and those after it do not fit the list, so their short names go to the proxy")
				return
			}
			listed := e.pod.addName(name)
			if !listed && s.Namespace == around.Namespace {
				e.omitService(name, "as an entry, this Service's name would cover public hosts too, so calls to it go to the proxy")
			}
			if s.Headless {
				e.pod.javaNames = append(e.pod.javaNames, "*."+name)
			}
			if s.Headless && listed { // for wget2 and Node's http module
				e.pod.names, room = append(e.pod.names, "."+name), room-len(name)-2
			}
		}
	}
}

func (e *editor) omitService(name, why string) {
	if !e.HasRelay() {
		e.omit("service-unlisted", name, "call it by a name that ends in .svc, or use the relay", "%s", why)
	}
}

// listValue returns the injected list for a variable of this name, and then more entries.
func (e *editor) listValue(name string, more ...string) string {
	words := slices.Concat(e.list.words, e.pod.addresses, e.pod.names)
	if name == upperList {
		words = append(words, e.list.upperOnly...)
	}
	return strings.Join(slices.DeleteFunc(append(words, more...), func(word string) bool { return word == "" }), ",")
}

func isList(v corev1.EnvVar) bool { return v.Name == lowerList || v.Name == upperList }

// listsAll reports whether v is a list that turns the proxy off.
func listsAll(v corev1.EnvVar) bool { return isList(v) && strings.TrimSpace(v.Value) == "*" }

// listVariables returns the lists of a container that has none in env. imported
// refers to those that its envFrom gives.
func (e *editor) listVariables(imported []string) []corev1.EnvVar {
	upper := e.listValue(upperList)
	if len(imported) > 0 { // The first variable has hidden one of them.
		upper = strings.Join(slices.Concat([]string{"$(" + lowerList + ")"}, e.list.upperOnly), ",")
	}
	return []corev1.EnvVar{{Name: lowerList, Value: e.listValue(lowerList, imported...)}, {Name: upperList, Value: upper}}
}

// joinLists sets aside the lists in a container's env, and returns those that now
// stand in for them. They keep their places, since they may refer to earlier variables.
func (e *editor) joinLists(c *corev1.Container, imported []string) (joined []corev1.EnvVar) {
	var entries string
	var end int
	for i := 0; i < len(c.Env); i++ {
		own := c.Env[i]
		if !isList(own) || slices.ContainsFunc(c.Env[i+1:], hasName(own.Name)) {
			continue
		}
		c.Env[i].Name = AsidePrefix + own.Name
		if entries = own.Value; own.ValueFrom != nil {
			entries = "$(" + c.Env[i].Name + ")"
		}
		spelling := own.Name
		if len(joined) == 0 && slices.ContainsFunc(c.Env[i+1:], func(v corev1.EnvVar) bool { return refersTo(v, own.Name) }) {
			spelling = lowerList // Python may get this value too.
		}
		joined = append(joined, corev1.EnvVar{Name: own.Name, Value: e.listValue(spelling, entries)})
		i++
		c.Env, end = slices.Insert(c.Env, i, joined[len(joined)-1]), i+1
	}
	if len(joined) == 1 { // Clients differ on which letter case wins.
		twin := map[string]string{lowerList: upperList, upperList: lowerList}[joined[0].Name]
		more := []string{entries}
		if reference := "$(" + twin + ")"; slices.Contains(imported, reference) {
			more = append(more, reference)
		}
		joined = append(joined, corev1.EnvVar{Name: twin, Value: e.listValue(twin, more...)})
		c.Env = slices.Insert(c.Env, end, joined[1])
	}
	return joined
}

func hasName(name string) func(corev1.EnvVar) bool {
	return func(v corev1.EnvVar) bool { return v.Name == name }
}

func refersTo(v corev1.EnvVar, name string) bool { return strings.Contains(v.Value, "$("+name+")") }
