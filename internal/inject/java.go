package inject

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/internal/podnet"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
)

// Java reads neither the proxy variables nor the CA variables. It takes both settings
// as options, and a variable that we set hides the image's of that name.
//
// Images often have JAVA_TOOL_OPTIONS, so our options join that only where the template
// has hidden it already, or the caller asks. Otherwise they go in JDK_JAVA_OPTIONS, which
// yields to the command line too. Java 8 reads no such variable, so _JAVA_OPTIONS gives it
// the route. That one outranks everything in every JVM, so it gets a shortened list, or
// the trust store, only where the image's name shows Java 8.

const (
	javaToolVariable     = "JAVA_TOOL_OPTIONS" // every JVM reads it first
	javaLauncherVariable = "JDK_JAVA_OPTIONS"  // the java command reads it next, from Java 9 on
	javaLastVariable     = "_JAVA_OPTIONS"     // every JVM reads it last

	// Java 8 ignores a longer value, with the container's own options in it.
	maxJava8Bytes = 1023

	// These two properties mean nothing to Java. They enclose our options, so
	// that we find them again whatever is added around them, and are stored in
	// clusters.
	javaBegin = "-Dwayout.begin"
	javaEnd   = "-Dwayout.end"
)

var javaVariables = []string{javaToolVariable, javaLauncherVariable, javaLastVariable}

var (
	// injectedJavaOptions matches our options, and the space that joins them to
	// a container's own.
	injectedJavaOptions = regexp.MustCompile(regexp.QuoteMeta(javaBegin) + ` .*? ` + regexp.QuoteMeta(javaEnd) + `( |\b)`)

	javaRouteProperty = regexp.MustCompile(`-D(https?\.proxy(Host|Port)|http\.nonProxyHosts|socksProxy(Host|Port))=`)
	javaTrustProperty = regexp.MustCompile(`-Djavax\.net\.ssl\.trustStore=`)
	signOfJar         = regexp.MustCompile(`\.jar\b`)
	signOfJava8       = regexp.MustCompile(`(?i)(java|jdk|jre|temurin|corretto)[-:]?(1\.)?8(\D|$)`)
	signOfLaterJava   = regexp.MustCompile(`(?i)(java|jdk|jre|temurin|corretto)[-:]?[1-9]\d(\D|$)`)
)

// speaksOfJava is asked of every variable's name, for which one expression would be slow.
func speaksOfJava(text string) bool {
	text = strings.ToLower(text)
	has := func(word string) bool { return strings.Contains(text, word) }
	return slices.ContainsFunc([]string{"java", "jdk", "jre", "jvm", "temurin", "corretto"}, has) ||
		has(".jar") && signOfJar.MatchString(text)
}

// javaOptions are the planned options, escaped for the kubelet.
type javaOptions struct {
	route     []string // an option that ends in "=" takes the hosts
	hosts     []string // those that matter most come first
	trust     []string
	omissions []Omission
}

func (p *Plan) servesJava() bool {
	return p.options.CA == CAEverywhere || p.options.Runtime == dialect.Java
}

// addJavaRoute plans the options that send Java through the proxy. If Java
// cannot follow the rules it gets no route, which must not keep the route from
// the other runtimes.
func (p *Plan) addJavaRoute(route *proxy.Rules, api *url.URL) {
	options := p.options.Dialect
	options.JavaBytes = 0 // each container has its own room
	translation, err := dialect.Translate(dialect.Java, route, options)
	if err != nil {
		p.java.omissions = []Omission{omission("proxy-unsupported", string(dialect.Java), "", "%v", err)}
		return
	}
	if slices.ContainsFunc(translation.Omissions, isTooLong) {
		p.java.omissions = []Omission{omission(dialect.OmissionListTooLong, string(dialect.Java), shortenList,
			"Java gets no proxy, since its form of NO_PROXY is past Linux's limit of 128 KiB for a variable")}
		return
	}
	for _, o := range p.worthReporting(translation.Omissions) {
		switch {
		case o.Code == dialect.OmissionEntryWidened && api != nil && o.Entry == api.Host: // so does the usual list
		case o.Code == dialect.OmissionEntryWidened && p.options.Runtime != dialect.Java: // nothing fails
		case o.Code == OmissionJavaLogin: // it fails every call, so it is told whether or not Java shows
			p.omissions = append(p.omissions, o)
		default:
			p.java.omissions = append(p.java.omissions, o)
		}
	}
	environ := translation.Environ()
	value := environ[slices.IndexFunc(environ, func(pair string) bool { return strings.HasPrefix(pair, javaToolVariable+"=") })]
	for option := range strings.FieldsSeq(escapeForKubelet(value[len(javaToolVariable)+1:])) {
		if property, list, _ := strings.Cut(option, "="); strings.HasSuffix(property, "onProxyHosts") {
			option = property + "="
			if p.java.hosts == nil { // the list for SOCKS comes first, and has one host more
				p.java.hosts = strings.Split(list, "|")
			}
		}
		p.java.route = append(p.java.route, option)
	}
	if api == nil { // Java compares an IPv6 address with its brackets
		p.java.hosts = append(p.java.hosts, podAPIReference, "["+podAPIReference+"]")
	}
	if !p.HasRelay() {
		p.watched["java"] = []byte(strings.Join(slices.Concat(p.java.route, p.java.hosts), " "))
	}
}

// javaHosts returns the hosts that a container's Java reaches directly, in the order
// in which they get the room that Java 8 has.
func (e *editor) javaHosts(own []corev1.EnvVar) []string {
	var first, last []string
	for _, host := range e.java.hosts {
		isVital := strings.HasPrefix(host, "*.") || strings.Contains(host, "$(") ||
			slices.Contains([]string{"localhost", "127.*", "[::1]"}, host) || e.isAPIServer(host)
		if isVital && !strings.HasSuffix(host, ".") {
			first = append(first, host)
		} else {
			last = append(last, host)
		}
	}
	// Of an IPv6 address in a field, Java would want the brackets. The pod range covers it.
	return slices.Concat(first, e.pod.addresses, e.pod.javaNames, ownJavaHosts(own), last)
}

func (e *editor) isAPIServer(host string) bool {
	api := podAPIServer(e.rules)
	return api != nil && api.Hostname() == strings.Trim(host, "[]")
}

// ownJavaHosts spells for Java the names in a container's own lists.
func ownJavaHosts(own []corev1.EnvVar) (hosts []string) {
	for _, v := range own {
		if !isList(v) {
			continue
		}
		for entry := range strings.FieldsSeq(strings.ReplaceAll(v.Value, ",", " ")) {
			if name := strings.TrimLeft(entry, "*."); podnet.IsName(name) {
				hosts = append(hosts, "*."+name, name)
			}
		}
	}
	return hosts
}

// text returns the options between their marks, with some hosts, and then more options.
func (o javaOptions) text(hosts []string, more ...string) string {
	words := slices.Concat([]string{javaBegin}, o.route, o.trust, more, []string{javaEnd})
	for i, option := range o.route {
		if strings.HasSuffix(option, "=") {
			words[1+i] += strings.Join(hosts, "|")
		}
	}
	return strings.Join(words, " ")
}

// expandedSize returns the most bytes that a value has once the kubelet has put in
// our references, of which the longest is a host's name.
func expandedSize(value string) int {
	return len(value) + 30*strings.Count(value, "_IP)") + 45*strings.Count(value, "_NAME)") + 13*strings.Count(value, podAPIReference)
}

// shortText is text with the hosts that leave it within room bytes, or "" if it cannot be.
func (o javaOptions) shortText(hosts []string, room int, more ...string) string {
	lists := 0
	for _, option := range o.route {
		if strings.HasSuffix(option, "=") {
			lists++
		}
	}
	if room -= len(o.text(nil, more...)); room < 0 {
		return ""
	}
	for i, host := range hosts {
		if room -= lists * (expandedSize(host) + 1); room < 0 {
			return o.text(hosts[:i], more...)
		}
	}
	return o.text(hosts, more...)
}
