package inject

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
)

// Java reads neither the proxy variables nor the CA variables. It takes both
// settings as options, from a variable that a container often has already.

const (
	// Every JVM reads the first. The java command of Java 9 and later reads the
	// second after it, so that its options win.
	javaToolVariable     = "JAVA_TOOL_OPTIONS"
	javaLauncherVariable = "JDK_JAVA_OPTIONS"

	// HotSpot reads this one after both. We never set it.
	javaLastVariable = "_JAVA_OPTIONS"

	// These two properties mean nothing to Java. They enclose our options, so
	// that we find them again whatever is added around them, and are stored in
	// clusters.
	javaBegin = "-Dwayout.begin"
	javaEnd   = "-Dwayout.end"
)

var (
	// injectedJavaOptions matches our options, and the space that joins them to
	// a container's own.
	injectedJavaOptions = regexp.MustCompile(regexp.QuoteMeta(javaBegin) + ` .*? ` + regexp.QuoteMeta(javaEnd) + `( |\b)`)

	javaRouteProperty = regexp.MustCompile(`-D(https?\.proxy(Host|Port)|http\.nonProxyHosts|socksProxy(Host|Port))=`)
	javaTrustProperty = regexp.MustCompile(`-Djavax\.net\.ssl\.trustStore=`)
)

// javaOptions are the planned options, escaped for the kubelet.
type javaOptions struct{ route, trust []string }

// addJavaRoute plans the options that send Java through the proxy. If Java
// cannot follow the rules it gets no route, which must not keep the route from
// the other runtimes.
func (p *Plan) addJavaRoute(rules *proxy.Rules, api *url.URL) {
	translation, err := dialect.Translate(dialect.Java, rules, p.options.Dialect)
	if err != nil {
		p.omit("proxy-unsupported", string(dialect.Java), "", "%v", err)
		return
	}
	if slices.ContainsFunc(translation.Omissions, func(o dialect.Omission) bool { return o.Code == dialect.OmissionListTooLong }) {
		p.omit(dialect.OmissionListTooLong, string(dialect.Java), shortenList,
			"Java gets no proxy, since its form of NO_PROXY is past Linux's limit of 128 KiB for a variable")
		return
	}
	for _, o := range translation.Omissions {
		// The usual list covers the API server's whole host too, so that is no news.
		aboutAPI := o.Code == dialect.OmissionAPIServerName || o.Code == dialect.OmissionEntryWidened && api != nil && o.Entry == api.Host
		if !aboutAPI && !slices.Contains(p.omissions, Omission{Omission: o}) {
			p.omissions = append(p.omissions, Omission{Omission: o})
		}
	}
	for _, pair := range translation.Environ() {
		if value, ok := strings.CutPrefix(pair, javaToolVariable+"="); ok {
			p.java.route = podJavaRoute(value, api)
		}
	}
	p.watched["java"] = []byte(strings.Join(p.java.route, " "))
}

// podJavaRoute does for translated options what podNoProxy does for a list.
func podJavaRoute(value string, api *url.URL) []string {
	options := strings.Fields(escapeForKubelet(value))
	for i, option := range options {
		property, list, _ := strings.Cut(option, "=")
		if property != "-Dhttp.nonProxyHosts" && property != "-DsocksNonProxyHosts" {
			continue
		}
		words := slices.Sorted(strings.SplitSeq(list, "|"))
		if api == nil { // Java compares an IPv6 address with its brackets
			words = append(words, podAPIReference, "["+podAPIReference+"]")
		}
		options[i] = property + "=" + strings.Join(words, "|")
	}
	return options
}

// holdsJavaOptions reports whether v is a literal that may have our options.
func holdsJavaOptions(v corev1.EnvVar) bool {
	return (v.Name == javaToolVariable || v.Name == javaLauncherVariable) && v.ValueFrom == nil
}

// isInjectedJavaVariable reports whether v has our options and nothing else.
// If they were joined to an empty variable, a space follows them.
func isInjectedJavaVariable(v corev1.EnvVar) bool {
	return holdsJavaOptions(v) && strings.HasSuffix(v.Value, javaEnd) && injectedJavaOptions.FindString(v.Value) == v.Value
}

// restoreJavaOptions takes our options out of a container's own variables.
func restoreJavaOptions(c *corev1.Container) {
	for i, v := range c.Env {
		if holdsJavaOptions(v) && !isInjectedJavaVariable(v) {
			c.Env[i].Value = injectedJavaOptions.ReplaceAllString(v.Value, "")
		}
	}
}

// editJavaOptions gives a container the planned options. It puts them before
// those in a variable of the container's own, which then win, or else returns a
// variable to add. own and unread are as [editor.ownVariables] gives them.
func (e *editor) editJavaOptions(c *corev1.Container, own []corev1.EnvVar, unread []corev1.EnvFromSource) ([]corev1.EnvVar, error) {
	options := e.javaOptionsBeside(c.Name, own)
	if len(options.route)+len(options.trust) == 0 {
		return nil, nil
	}
	name := e.chooseJavaVariable(c.Name, own, unread)
	if name == "" {
		return nil, nil
	}
	e.reportOwnJavaOptions(c.Name, own, options)

	value := strings.Join(slices.Concat([]string{javaBegin}, options.route, options.trust, []string{javaEnd}), " ")
	i := lastOwnVariable(c.Env, name)
	if i >= 0 {
		value += " " + c.Env[i].Value
	}
	if len(name+"="+value) > maxPodVariable {
		return nil, fmt.Errorf("%s of container %q would have %d bytes, and Linux's limit for a variable is 128 KiB",
			name, c.Name, len(value))
	}
	if i < 0 {
		return []corev1.EnvVar{{Name: name, Value: value}}, nil
	}
	c.Env[i].Value = value // it keeps its place, since it may refer to earlier variables
	return nil, e.grow(c.Env[i])
}

// javaOptionsBeside returns the options that suit a container's own variables.
// One that has chosen its own route does not get ours by way of Java.
func (e *editor) javaOptionsBeside(container string, own []corev1.EnvVar) javaOptions {
	i := slices.IndexFunc(own, func(v corev1.EnvVar) bool {
		return IsProxyVariable(v.Name) && e.overrideEffect(v) != ""
	})
	if i < 0 || len(e.java.route) == 0 {
		return e.java
	}
	e.omit("java-route-withheld", container, "remove it, or set Java's proxy in "+javaToolVariable,
		"container %q has its own %s, which Java does not read, so Java is given no proxy", container, own[i].Name)
	return javaOptions{trust: e.java.trust}
}

// chooseJavaVariable returns the variable for our options, or "" if there is
// none. A value that is not in the template cannot be joined, and to set the
// variable would hide it.
func (e *editor) chooseJavaVariable(container string, own []corev1.EnvVar, unread []corev1.EnvFromSource) string {
	tool, launcher := lastOwnVariable(own, javaToolVariable), lastOwnVariable(own, javaLauncherVariable)
	inEnvFrom := slices.ContainsFunc(unread, func(from corev1.EnvFromSource) bool { return mayGive(from, javaToolVariable) })
	entry := container + "/" + javaToolVariable
	switch {
	case tool >= 0 && own[tool].ValueFrom == nil, tool < 0 && !inEnvFrom:
		return javaToolVariable
	case launcher >= 0 && own[launcher].ValueFrom != nil:
		e.omit(omissionOverridden, entry, "give one of them as a value in env",
			"container %q may take both %s and %s from other objects, so Java is told nothing",
			container, javaToolVariable, javaLauncherVariable)
		return ""
	}
	e.omit("java-options-moved", entry, "for those, give "+javaToolVariable+" as a value in env",
		"container %q may take %s from another object, so Java's settings are in %s, which Java 8 and embedded JVMs ignore",
		container, javaToolVariable, javaLauncherVariable)
	return javaLauncherVariable
}

// reportOwnJavaOptions adds an omission for each variable whose options take
// the place of ours.
func (e *editor) reportOwnJavaOptions(container string, own []corev1.EnvVar, ours javaOptions) {
	for _, name := range []string{javaToolVariable, javaLauncherVariable, javaLastVariable} {
		i := lastOwnVariable(own, name)
		if i < 0 {
			continue
		}
		var settings []string
		if len(ours.route) > 0 && javaRouteProperty.MatchString(own[i].Value) {
			settings = append(settings, "proxy settings")
		}
		if len(ours.trust) > 0 && javaTrustProperty.MatchString(own[i].Value) {
			settings = append(settings, "trust store")
		}
		if len(settings) > 0 {
			e.omit(omissionOverridden, container+"/"+name, "remove them, or leave the container out",
				"container %q gives Java its own %s in %s, and those options win", container, strings.Join(settings, " and "), name)
		}
	}
}

// lastOwnVariable returns the index of the container's own variable that
// counts, which is the last of its name, or -1.
func lastOwnVariable(env []corev1.EnvVar, name string) int {
	for i, v := range slices.Backward(env) {
		if v.Name == name && !isInjectedJavaVariable(v) {
			return i
		}
	}
	return -1
}
