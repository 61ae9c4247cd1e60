package audit

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/proxy/dialect"
)

// This file checks the commands of a container and of its probes, whose client can often be
// seen. The kubelet makes the other kinds of probe itself, and never through a proxy.

// programs are the clients that a command may name.
var programs = map[string]dialect.Runtime{
	"curl": dialect.Curl, "wget": dialect.Wget,
	"grpc_health_probe": dialect.Go, "grpc-health-probe": dialect.Go, "grpcurl": dialect.Go,
}

var (
	// substitution matches what the kubelet or a shell fills in.
	substitution = regexp.MustCompile("\\$\\(hostname( -\\w+)?\\)|`hostname( -\\w+)?`|\\$\\(\\w+\\)|\\$\\{\\w+\\}|\\$\\w+")

	// ownRoute matches the ways in which a script chooses a route for itself.
	ownRoute = regexp.MustCompile(`(?i:--no-?proxy|--proxy\b|_proxy=|\b(unset|-u)\s+\w+_proxy)|\s-Y\s?off|\bcurl\b.*\s-x\b|\benv\s+-[iu]\b`)
)

// checkCommands reports the calls that a known client sends to the proxy, and returns what
// the other commands mention.
func (c *container) checkCommands(clients clients) []mention {
	mentions := c.checkScript(clients, slices.Concat(c.spec.Command, c.spec.Args), "its command", false)
	probes := []*corev1.Probe{c.spec.StartupProbe, c.spec.ReadinessProbe, c.spec.LivenessProbe}
	for i, kind := range []string{"startup", "readiness", "liveness"} {
		if probe := probes[i]; probe != nil && probe.Exec != nil {
			mentions = append(mentions, c.checkScript(clients, probe.Exec.Command, "its "+kind+" probe", true)...)
		}
	}
	return mentions
}

// checkScript does the same for one command line, which may have several commands for a shell.
func (c *container) checkScript(clients clients, args []string, place string, isProbe bool) (mentions []mention) {
	script := strings.Join(args, " ")
	if !strings.ContainsAny(script, ":$") || ownRoute.MatchString(script) {
		return nil
	}
	script = substitution.ReplaceAllStringFunc(strings.ReplaceAll(script, "\\\n", " "), c.substitute)
	for command := range strings.FieldsFuncSeq(script, func(r rune) bool { return strings.ContainsRune(";|&\n", r) }) {
		program := programOf(command)
		for address := range addressesIn(command) {
			if program != "" && address.scheme == "" {
				address.scheme = "http"
				if programs[program] == dialect.Go {
					address.scheme = "https"
				}
			}
			// Other commands name the pod itself in order to listen.
			t, ok := c.ownTarget(clients, address)
			if ok = ok && address.scheme != "" && (program != "" || isProbe); !ok {
				t, ok = c.namespace.resolve(address)
			}
			switch {
			case ok && program != "":
				c.checkCall(clients, program, strings.Contains(command, "busybox "), mention{&t, place}, isProbe)
			case ok:
				mentions = append(mentions, mention{&t, place})
			}
		}
	}
	return mentions
}

// programOf returns the first of [programs] that a command names, or "".
func programOf(command string) string {
	for word := range strings.FieldsFuncSeq(command, endsWord) {
		if name := path.Base(word); programs[name] != "" && !strings.Contains(word, ":") {
			return name
		}
	}
	return ""
}

// substitute returns the value of a match of [substitution], or the match if that is not known.
func (c *container) substitute(written string) string {
	name := strings.Trim(written, "$(){}`")
	switch name {
	case "hostname -i", "hostname -I":
		return bracketed(cmp.Or(c.pod.Status.PodIP, written))
	case "hostname -f":
		if c.pod.Spec.Subdomain != "" {
			return written // its name is under .svc
		}
		return c.hostname()
	case "hostname", "hostname -s":
		return c.hostname()
	}
	if v, _ := c.lookup(name); v != nil {
		return v.text
	}
	if name == "HOSTNAME" {
		return c.hostname()
	}
	return written
}

func (c *container) hostname() string {
	if c.pod.Spec.HostNetwork {
		return c.pod.Spec.NodeName
	}
	return cmp.Or(c.pod.Spec.Hostname, c.pod.Name)
}

// ownTarget returns the target that an address is, if it is the pod's own.
func (c *container) ownTarget(clients clients, a writtenAddress) (target, bool) {
	t := target{writtenAddress: a, code: ProbeProxied}
	addr, _ := netip.ParseAddr(a.host)
	standIn := ""
	switch {
	case a.host == "localhost", addr.IsLoopback():
		t.what, t.entry = a.host, a.host
	case a.host == c.hostname():
		t.what, t.entry, standIn = "the pod's own name", "$(POD_NAME)", standInName
	case a.host == c.pod.Status.PodIP:
		t.what, t.entry, standIn = "the pod's own address", "$(POD_IP)", standInPodIP
	default:
		return t, false
	}
	if standIn != "" && strings.Contains(clients.environ, standIn) {
		t.host = standIn
	}
	return t, true
}

// checkCall reports a call that a program sends to the proxy.
func (c *container) checkCall(clients clients, program string, namesBusyBox bool, m mention, isProbe bool) {
	f := Finding{Code: m.code, Severity: Error}
	f.Problem = fmt.Sprintf("%s in %s sends its request for %s to the proxy", program, m.place, m.what)
	if isProbe {
		f.Code = ProbeProxied
	} else if f.Code == ProbeProxied {
		f.Code = ServiceProxied
	}
	image := strings.ToLower(path.Base(c.spec.Image))
	isBusyBox := namesBusyBox || strings.Contains(image, "busybox")
	switch {
	case program == "wget" && (isBusyBox || strings.Contains(image, "alpine")):
		if via := c.variables["http_proxy"].String(); via == "" || c.relay.serves(via) {
			return // it reads no other variable
		}
		if !isBusyBox {
			f.Severity = Warning // the image may have GNU's
		}
		f.Problem += ", since BusyBox's wget reads no list"
		f.Fix = "run it with -Y off, or give the pod the relay"
	case clients.predict(programs[program], m.target) != dialect.Proxied:
		return
	case strings.HasPrefix(m.entry, "$"):
		f.Fix = c.listFix(clients, m.entry) + ", after a variable of that name with a fieldRef"
	default:
		f.Fix = c.listFix(clients, m.entry)
	}
	c.add(f)
}
