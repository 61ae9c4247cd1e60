package inject

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/proxy/dialect"
)

// holdsJavaOptions reports whether v is a literal that may have our options.
func holdsJavaOptions(v corev1.EnvVar) bool {
	return slices.Contains(javaVariables, v.Name) && v.ValueFrom == nil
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

// editJavaOptions gives a container the planned options. It puts them before those in
// a variable of the container's own, which then win, and returns the variables to add.
// defaulted says that each variable has some value from envFrom.
func (e *editor) editJavaOptions(c *corev1.Container, own []corev1.EnvVar, roots ownRoots, defaulted bool) ([]corev1.EnvVar, error) {
	options := e.javaOptionsBeside(c, own, roots)
	if len(options.route)+len(options.trust) == 0 {
		return nil, nil
	}
	var added []corev1.EnvVar
	values := e.javaValues(c, own, options, defaulted)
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
func (e *editor) javaValues(c *corev1.Container, own []corev1.EnvVar, options javaOptions, defaulted bool) map[string]string {
	variable := func(name string) (v corev1.EnvVar, has bool) {
		if i := lastOwnVariable(own, name); i >= 0 {
			return own[i], true
		}
		return v, false
	}
	tool, hasTool := variable(javaToolVariable)
	launcher, _ := variable(javaLauncherVariable)
	hosts, values := e.javaHosts(own), map[string]string{}
	whole := func(o javaOptions, name string, hosts []string) string {
		if _, has := variable(name); defaulted && !has {
			return o.text(hosts, "$("+name+")")
		}
		return o.text(hosts)
	}

	// A value that is not in the template cannot be joined, and to set the variable would hide it.
	useTool := tool.ValueFrom == nil && (hasTool || !defaulted && (e.options.Runtime == dialect.Java || launcher.ValueFrom != nil))
	switch {
	case useTool:
		values[javaToolVariable] = options.shortText(hosts, maxJava8Bytes-len(tool.Value)-1)
		if values[javaToolVariable] == options.text(hosts) {
			return values
		}
		e.omitJava(c, omission("java-8-partial", c.Name, "shorten the list, or use the relay",
			"Java 8 reads 1,023 bytes of options, so in container %q it sends some hosts of the list to the proxy", c.Name))
		if launcher.ValueFrom == nil { // It outranks the container's own options, so those must not be in it.
			values[javaLauncherVariable] = whole(options.without(tool.Value), javaLauncherVariable, hosts)
		}
		return values
	case launcher.ValueFrom != nil:
		e.omitJava(c, omission(omissionOverridden, c.Name+"/"+javaToolVariable, "give one of them as a value in env",
			"container %q may take both %s and %s from other objects, so Java is told nothing",
			c.Name, javaToolVariable, javaLauncherVariable))
		return nil
	}
	values[javaLauncherVariable] = whole(options, javaLauncherVariable, hosts)

	old := javaOptions{route: options.route}
	if e.HasRelay() { // These yield to the usual properties, and the relay needs no list.
		old.route = []string{"-DproxyHost=127.0.0.1", fmt.Sprint("-DproxyPort=", e.port)}
	}
	last, _ := variable(javaLastVariable)
	text := whole(old, javaLastVariable, hosts)
	missing := "the CAs"
	if last.ValueFrom != nil || expandedSize(text)+1+len(last.Value) > maxJava8Bytes || setsJavaProperty(c, javaRouteProperty) {
		text, missing = "", "the proxy"
	}
	if len(options.route) > 0 {
		values[javaLastVariable] = text
	}
	if len(options.trust) > 0 || text == "" {
		if showsJava(c) { // An image that is not Java's has nothing to miss.
			e.omit("java-options-moved", c.Name, "for those, give it "+javaToolVariable+" in env, even an empty one",
				"Java 8 and embedded JVMs in container %q are not given %s, since that could hide the image's %s",
				c.Name, missing, javaToolVariable)
		}
	}
	return values
}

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
	return slices.ContainsFunc(slices.Concat([]string{c.Image}, c.Command, c.Args), signOfJava.MatchString) ||
		slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return !isInjectedJavaVariable(v) && signOfJava.MatchString(v.Name) })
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
