package inject

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// editEnv gives a container the plan's variables, and records them in after.
func (e *editor) editEnv(c *corev1.Container, roots ownRoots, before containerRecord, after *containerRecord) error {
	restoreOwn(c, before)
	byName := func(v corev1.EnvVar) string { return v.Name }
	if !e.selects(c.Name) {
		c.Env = splice(c.Env, nil, before.hasVariable, byName)
		return nil
	}
	e.clearOwn(c, before)
	own, unread, err := e.ownVariables(c, before)
	if err != nil {
		return err
	}
	e.reportOwnVariables(c.Name, own)

	wanted := e.variablesBeside(own, roots)
	needsList := e.needsList(own, wanted)
	defaulted := e.canDefault(unread, own, wanted)
	if defaulted {
		wanted, after.EnvFrom = e.takeDefaults(c), e.defaultsName()
	} else {
		e.unread = append(e.unread, unreadSources{c.Name, unread})
	}
	java, err := e.editJavaOptions(javaContainer{c, own, unread, defaulted}, roots)
	if err != nil {
		return err
	}

	var imported []string
	for _, name := range []string{lowerList, upperList} {
		if defaulted || slices.ContainsFunc(own, hasName(name)) {
			imported = append(imported, "$("+name+")")
		}
	}
	hasList := slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return isList(v) && !before.hasVariable(v) })
	if needsList && !hasList {
		wanted = append(wanted, e.listVariables(imported)...)
	}
	if needsList || len(e.java.route) > 0 && e.followsRoute(own) {
		wanted = slices.Concat(cloneVariables(e.pod.env), wanted)
	}
	wanted = append(wanted, java...)
	e.reportBusyBox(c)
	c.Env = splice(c.Env, wanted, before.hasVariable, byName)
	if needsList && hasList {
		wanted = append(wanted, e.joinLists(c, imported)...)
	}

	after.Env = map[string]string{}
	for _, v := range wanted {
		after.Env[v.Name] = fingerprint(v)
	}
	return e.grow(c.Name, wanted...)
}

func cloneVariables(env []corev1.EnvVar) []corev1.EnvVar {
	return (&corev1.Container{Env: env}).DeepCopy().Env
}

// restoreOwn gives a container back what an earlier call joined or set aside.
func restoreOwn(c *corev1.Container, before containerRecord) {
	restoreJavaOptions(c)
	if before.EnvFrom != "" {
		c.EnvFrom = slices.DeleteFunc(c.EnvFrom, func(from corev1.EnvFromSource) bool {
			return SourceOf(from) == Source{Kind: Secret, Name: before.EnvFrom} && from.Prefix == ""
		})
	}
	if !slices.ContainsFunc(c.Env, isSetAside) {
		return
	}
	c.Env = slices.DeleteFunc(c.Env, before.hasVariable)
	lastPlace := map[string]int{}
	for i, v := range c.Env {
		lastPlace[v.Name] = i + 1
	}
	var env []corev1.EnvVar
	for i, v := range c.Env {
		name, wasAside := strings.CutPrefix(v.Name, AsidePrefix)
		// If someone has edited the stand-in, it is now their own.
		if place := lastPlace[name]; !wasAside || place == 0 || isList(corev1.EnvVar{Name: name}) && place <= i {
			v.Name = name
			env = append(env, v)
		}
	}
	c.Env = env
}

func isSetAside(v corev1.EnvVar) bool { return strings.HasPrefix(v.Name, AsidePrefix) }

// clearOwn removes or sets aside the variables of a container's own that are not to count.
func (e *editor) clearOwn(c *corev1.Container, before containerRecord) {
	if e.options.TakeOver {
		c.Env = slices.DeleteFunc(c.Env, func(v corev1.EnvVar) bool { return IsProxyVariable(v.Name) && !before.hasVariable(v) })
	}
	if !e.options.Foreign {
		return
	}
	hasValue := map[string]bool{}
	for _, v := range c.Env {
		if (v.ValueFrom != nil || strings.TrimSpace(v.Value) != "") && !before.hasVariable(v) {
			hasValue[v.Name] = true
		}
	}
	for i, v := range c.Env {
		if !hasValue[v.Name] && !before.hasVariable(v) && variableIndex(e.env, v.Name) >= 0 {
			c.Env[i].Name = AsidePrefix + v.Name
		}
	}
}

// variablesBeside returns the planned variables that leave a container's own
// variables and CAs in force.
func (e *editor) variablesBeside(own []corev1.EnvVar, roots ownRoots) []corev1.EnvVar {
	wanted := make([]corev1.EnvVar, 0, len(e.env)+len(joinedVariables))
	for _, v := range e.env {
		// Clients differ on which letter case wins, so a user's variable claims both.
		if variableIndex(own, v.Name) < 0 {
			wanted = append(wanted, *v.DeepCopy())
		}
	}
	return e.besideOwnRoots(wanted, own, roots)
}

// needsList reports whether a container gets the list. All do, but for one whose
// whole route is its own.
func (e *editor) needsList(own, wanted []corev1.EnvVar) bool {
	getsProxy := slices.ContainsFunc(wanted, func(v corev1.EnvVar) bool { return IsProxyVariable(v.Name) })
	return e.list.words != nil && !slices.ContainsFunc(own, listsAll) && (getsProxy || !slices.ContainsFunc(own, isList))
}
