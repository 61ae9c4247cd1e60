package audit

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// proxyName matches the usual variables, and a program's own such as APP_PROXY_URL.
	proxyName = regexp.MustCompile(`(?i)proxy(_url)?$`)

	// optionPassword matches a proxy's password among options or in a script,
	// unless a shell or the kubelet is to fill it in.
	optionPassword = regexp.MustCompile(`(?i)proxy(?:[-_]?url)?[= ]["']?\w+://[^\s:@/]*:[^\s$@]\S*@|\.proxyPassword=["']?[^\s$"']`)
)

// hasOptionPassword spares the pattern the long lists that pods have.
func hasOptionPassword(text string) bool {
	return (strings.Contains(text, "@") || strings.Contains(text, "assword=")) && optionPassword.MatchString(text)
}

// hasPassword reports whether a proxy's URL has a password.
func hasPassword(text string) bool {
	if _, rest, ok := strings.Cut(text, "://"); ok {
		text = rest
	}
	at := strings.LastIndexByte(text, '@')
	_, password, _ := strings.Cut(text[:max(at, 0)], ":")
	return password != ""
}

// checkPasswordInSpec looks at all that the spec holds, whether or not it is in
// force. It needs no other object, so it works for a user who may read none.
func (c *container) checkPasswordInSpec() {
	var places []string
	for i, entry := range c.spec.Env {
		if hasOptionPassword(entry.Value) || proxyName.MatchString(entry.Name) && hasPassword(c.textInSpec(i)) {
			places = append(places, entry.Name)
		}
	}
	if hasOptionPassword(strings.Join(slices.Concat(c.spec.Command, c.spec.Args), " ")) {
		places = append(places, "the command")
	}
	if len(places) > 0 {
		c.add(Finding{
			Code: PasswordInSpec, Severity: Warning,
			Problem: "anyone who may read pods can see the proxy's password in " + joinWords(places),
			Fix:     "take the URL from a Secret with secretKeyRef, and change the password",
		})
	}
}

// textInSpec returns the parts of an entry of env that the spec holds.
func (c *container) textInSpec(i int) string {
	written := c.spec.Env[i].Value
	if written == "" {
		return ""
	}
	if v, err := c.entry(i); err == nil {
		return v.inSpec
	}
	return reference.ReplaceAllString(written, "")
}

func (c *container) checkPasswordInConfigMap() {
	for _, name := range urlVariables {
		if v, ok := c.variables[name]; ok && hasPassword(v.notSecret) && !hasPassword(v.inSpec) {
			c.add(Finding{
				Code: PasswordInSpec, Severity: Info,
				Problem: name + " takes the proxy's password from a ConfigMap, which more users may read than a Secret",
				Fix:     "move the URL to a Secret",
			})
			return
		}
	}
}
