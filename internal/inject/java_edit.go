package inject

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// holdsJavaOptions reports whether v is a literal that may have our options.
func holdsJavaOptions(v corev1.EnvVar) bool {
	return slices.Contains(javaVariables, v.Name) && v.ValueFrom == nil
}

// isInjectedJavaVariable reports whether v has our options and nothing else.
// If they were joined to an empty variable, a space follows them.
func isInjectedJavaVariable(v corev1.EnvVar) bool {
	rest, begins := strings.CutPrefix(v.Value, javaBegin+" ")
	if !begins || !holdsJavaOptions(v) {
		return false
	}
	_, after, ends := strings.Cut(rest, " "+javaEnd)
	return ends && after == ""
}

// restoreJavaOptions takes our options out of a container's own variables.
func restoreJavaOptions(c *corev1.Container) {
	for i, v := range c.Env {
		if holdsJavaOptions(v) && !isInjectedJavaVariable(v) {
			c.Env[i].Value = injectedJavaOptions.ReplaceAllString(v.Value, "")
		}
	}
}

// A javaContainer is a container with what is known of its own variables.
type javaContainer struct {
	*corev1.Container
	own       []corev1.EnvVar
	unread    []corev1.EnvFromSource
	defaulted bool // each joined variable has some value from envFrom
}

// variable returns the container's own variable that counts.
func (c javaContainer) variable(name string) (v corev1.EnvVar, has bool) {
	if i := lastOwnVariable(c.own, name); i >= 0 {
		return c.own[i], true
	}
	return v, false
}

// imported returns the reference by which our value of a variable includes that of envFrom, if it can.
func (c javaContainer) imported(name string) []string {
	if _, has := c.variable(name); c.defaulted && !has {
		return []string{"$(" + name + ")"}
	}
	return nil
}

// editJavaOptions gives a container the planned options. It puts them before those in
// a variable of the container's own, which then win, and returns the variables to add.
func (e *editor) editJavaOptions(c javaContainer, roots ownRoots) ([]corev1.EnvVar, error) {
	options := e.javaOptionsBeside(c.Container, c.own, roots)
	if options.empty() {
		return nil, nil
	}
	var added []corev1.EnvVar
	values := e.javaValues(c, options)
	for _, name := range javaVariables {
		switch i := lastOwnVariable(c.Env, name); {
		case values[name] == "":
		case i < 0:
			added = append(added, corev1.EnvVar{Name: name, Value: values[name]})
		default: // It keeps its place, since it may refer to earlier variables.
			c.Env[i].Value = values[name] + " " + c.Env[i].Value
			if err := e.grow(c.Name, c.Env[i]); err != nil {
				return nil, err
			}
		}
	}
	return added, nil
}

// javaValues returns our options for each variable that is to have some.
func (e *editor) javaValues(c javaContainer, options javaOptions) map[string]string {
	tool, hasTool := c.variable(javaToolVariable)
	launcher, _ := c.variable(javaLauncherVariable)
	mayHaveTool := slices.ContainsFunc(c.unread, func(from corev1.EnvFromSource) bool { return mayGive(from, javaToolVariable) })
	hosts, values := e.javaHosts(c.own), map[string]string{}

	// A value that is not in the template cannot be joined, and to set the variable would hide it.
	switch {
	case tool.ValueFrom == nil && (hasTool || !mayHaveTool && (e.options.asksForJava || launcher.ValueFrom != nil)):
		values[javaToolVariable] = e.forJava8(c, options, hosts, tool)
		if values[javaToolVariable] == options.text(hosts) || launcher.ValueFrom != nil {
			return values
		}
		options = options.without(tool.Value) // The next variable outranks the container's own options.
	case launcher.ValueFrom != nil:
		e.omitJava(c.Container, omission(omissionOverridden, c.Name+"/"+javaToolVariable, "give one of them as a value in env",
			"container %q may take both %s and %s from other objects, so Java is told nothing",
			c.Name, javaToolVariable, javaLauncherVariable))
		return nil
	default:
		values[javaLastVariable] = e.lastJavaValue(c, options, hosts)
	}
	if !options.empty() {
		values[javaLauncherVariable] = options.text(hosts, c.imported(javaLauncherVariable)...)
	}
	return values
}

// forJava8 returns as much of the options as Java 8 can read beside a container's own.
func (e *editor) forJava8(c javaContainer, options javaOptions, hosts []string, own corev1.EnvVar, more ...string) string {
	text := options.shortText(hosts, maxJava8Bytes-len(own.Value)-1, more...)
	if text == "" || text != options.text(hosts, more...) && !e.HasRelay() { // which routes the rest
		e.omitJava(c.Container, omission("java-8-partial", c.Name, "shorten the list, or use the relay",
			"Java 8 reads 1,023 bytes of options, so in container %q it gets only a part of the settings", c.Name))
	}
	return text
}

// lastJavaValue returns our options for _JAVA_OPTIONS, or "", and reports what Java 8 then lacks.
func (e *editor) lastJavaValue(c javaContainer, all javaOptions, hosts []string) (text string) {
	last, _ := c.variable(javaLastVariable)
	isJava8, more := signOfJava8.MatchString(c.Image), c.imported(javaLastVariable)
	options := all
	if e.HasRelay() && len(all.route) > 0 { // These yield to the usual properties, and the relay needs no list.
		options.route = []string{"-DproxyHost=127.0.0.1", fmt.Sprint("-DproxyPort=", e.port)}
	}
	if setsJavaProperty(c.Container, javaRouteProperty) {
		options.route, all.route = nil, nil
	}
	if setsJavaProperty(c.Container, javaTrustProperty) {
		options.trust, all.trust = nil, nil
	}
	if !isJava8 {
		options.trust = nil
	}
	switch whole := options.text(hosts, more...); {
	case last.ValueFrom != nil, options.empty():
	case isJava8:
		return e.forJava8(c, options, hosts, last, more...)
	case expandedSize(whole)+1+len(last.Value) <= maxJava8Bytes:
		text, all.route = whole, nil
	}
	missing := "the proxy"
	if len(all.route) == 0 {
		missing = "the CAs"
	}
	if !all.empty() && showsJava(c.Container) && !signOfLaterJava.MatchString(c.Image) {
		e.omit("java-options-moved", c.Name, "for those, give it "+javaToolVariable+" in env, even an empty one",
			"Java 8 and embedded JVMs in container %q are not given %s, since that could hide the image's %s",
			c.Name, missing, javaToolVariable)
	}
	return text
}

func (o javaOptions) empty() bool { return len(o.route)+len(o.trust) == 0 }

// without returns the options but for the settings that own makes.
func (o javaOptions) without(own string) javaOptions {
	if javaRouteProperty.MatchString(own) {
		o.route = nil
	}
	if javaTrustProperty.MatchString(own) {
		o.trust = nil
	}
	return o
}

// javaOptionsBeside returns the options that suit a container's own settings. One
// that has chosen its own route does not get ours by way of Java.
func (e *editor) javaOptionsBeside(c *corev1.Container, own []corev1.EnvVar, roots ownRoots) javaOptions {
	options := e.java
	for _, o := range options.omissions {
		e.omitJava(c, o)
	}
	if roots.java {
		options.trust = nil
	}
	if len(options.route) > 0 && !e.followsRoute(own) {
		options.route = nil
		e.omitJava(c, omission("java-route-withheld", c.Name, "remove it, or set Java's proxy in "+javaToolVariable,
			"container %q has a proxy variable of its own, which Java does not read, so Java is given no proxy", c.Name))
	}
	for _, name := range javaVariables {
		i := lastOwnVariable(own, name)
		if i < 0 {
			continue
		}
		var settings []string
		left := options.without(own[i].Value)
		if len(left.route) < len(options.route) {
			settings = append(settings, "proxy settings")
		}
		if len(left.trust) < len(options.trust) {
			settings = append(settings, "trust store")
		}
		if len(settings) > 0 {
			e.omit(omissionOverridden, c.Name+"/"+name, "remove them, or leave the container out",
				"container %q gives Java its own %s in %s, and those options win", c.Name, strings.Join(settings, " and "), name)
		}
	}
	return options
}

// omitJava reports, once, something that only Java would miss.
func (e *editor) omitJava(c *corev1.Container, o Omission) {
	if (!e.options.Foreign || showsJava(c)) && !slices.Contains(e.omissions, o) {
		e.omissions = append(e.omissions, o)
	}
}

// showsJava reports whether a container's image, command or variables speak of Java.
func showsJava(c *corev1.Container) bool {
	return slices.ContainsFunc(slices.Concat([]string{c.Image}, c.Command, c.Args), speaksOfJava) ||
		slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return !isInjectedJavaVariable(v) && speaksOfJava(v.Name) })
}

// setsJavaProperty reports whether a container's command or variables have such an option.
func setsJavaProperty(c *corev1.Container, property *regexp.Regexp) bool {
	return slices.ContainsFunc(slices.Concat(c.Command, c.Args), property.MatchString) ||
		slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return !isInjectedJavaVariable(v) && property.MatchString(v.Value) })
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
