package main

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/wayout/wayout/cmd/internal/execrecord"
	"github.com/wayout/wayout/cmd/wayout/internal/environ"
	"github.com/wayout/wayout/cmd/wayout/internal/relay"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport/negotiate"
)

var (
	jujuNames    = []string{"JUJU_CHARM_HTTP_PROXY", "JUJU_CHARM_HTTPS_PROXY", "JUJU_CHARM_FTP_PROXY"}
	noProxyNames = []string{"no_proxy", "NO_PROXY"}
)

var errRecordLost = errors.New("the proxy variables name the relay of wayout exec, which ends with its command, " +
	"and the real settings are gone; " +
	"pass on the variables that start with " + execrecord.Variable + ", or give the settings with --from")

// usesRelay reports whether a proxy variable names the relay of an exec.
func usesRelay(env environ.List) bool {
	return slices.ContainsFunc(execrecord.ProxyNames, func(name string) bool { return relay.IsURL(env.Get(name)) })
}

// outsideExec returns env without the changes of any exec that it is inside, and
// with those that the command has made since. It reports false if env names a
// relay and the record is gone, as after a program that filters its variables.
func outsideExec(env environ.List) (outside environ.List, ok bool) {
	relayed := usesRelay(env)
	outside = env.RemoveJavaOptions(environ.SplitJavaOptions(env.Get(execrecord.AddedJava)))
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		if relay.IsURL(value) || isTemporaryPath(name, value) {
			outside = outside.With(name, env.Get(execrecord.SavedName(name)))
		}
	}
	if relayed {
		outside = outside.With("no_proxy", "").With("NO_PROXY", execrecord.List(env.Get))
	}
	return outside, !relayed || env.Get(execrecord.Variable) != ""
}

// checkScheme refuses settings from outside exec if its relay logs in by Kerberos or NTLM, which no
// variable can ask of a program. Under auto only the proxy knows, so having the means counts.
func checkScheme(outside environ.List, r *proxy.Rules) error {
	const advice = "by Kerberos or NTLM, which variables cannot hold; run the program under wayout exec, or behind wayout serve"
	for _, route := range []string{"http", "https"} {
		d := r.Route(&url.URL{Scheme: route})
		via, name := d.ProxyURL(), d.Variable()
		if via == nil || outside.Get(name) != outside.Get(execrecord.SavedName(name)) && !slices.Contains(jujuNames, name) {
			continue // It is the command's own.
		}
		switch scheme := negotiate.Scheme(outside.Get(execrecord.Scheme)); {
		case scheme == negotiate.NTLM, scheme == negotiate.Negotiate:
			return errors.New("wayout exec logs in to the proxy " + advice)
		case scheme == negotiate.Auto && (strings.Contains(via.User.Username(), `\`) || via.User == nil && hasKerberos(outside)):
			return errors.New("wayout exec may log in to the proxy " + advice +
				"; if the proxy needs neither, give exec --proxy-auth basic")
		}
	}
	return nil
}

// hasKerberos reports whether env names tickets or a keytab, or kinit has left tickets in its usual file.
func hasKerberos(env environ.List) bool {
	_, err := os.Stat(fmt.Sprint("/tmp/krb5cc_", os.Getuid()))
	return err == nil || env.Get("KRB5CCNAME")+env.Get("KRB5_CLIENT_KTNAME") != ""
}

// isTemporaryPath reports whether a variable names one of exec's bundles, and
// nothing else.
func isTemporaryPath(name, value string) bool {
	return temporaryFile.MatchString(value) && name != execrecord.AddedJava && !slices.Contains(environ.JavaVariables, name)
}

// withRecord returns the command's environment, inside, with the record that
// [outsideExec] reads. before is exec's own environment, and addedJava is what
// inside has gained in Java's options.
func withRecord(inside, before environ.List, addedJava []string, sharePassword bool) environ.List {
	outside, ok := outsideExec(before)
	if !ok {
		return inside
	}
	inside = slices.DeleteFunc(slices.Clone(inside), func(pair string) bool { return strings.HasPrefix(pair, execrecord.SavedPrefix) })
	for _, pair := range inside {
		if name, value, _ := strings.Cut(pair, "="); isTemporaryPath(name, value) {
			inside = inside.With(execrecord.SavedName(name), outside.Get(name))
		}
	}
	inside = inside.With(execrecord.AddedJava, strings.TrimSpace(before.Get(execrecord.AddedJava)+" "+strings.Join(addedJava, " ")))

	record := execrecord.Complete
	if before.Get(execrecord.Variable) == execrecord.NoPassword {
		record = execrecord.NoPassword
	}
	if usesRelay(inside) {
		shared := outside
		if !sharePassword {
			for _, name := range slices.Concat(execrecord.ProxyNames, jujuNames) {
				shared = shared.With(name, relay.WithoutLogin(outside.Get(name)))
			}
		}
		inside = inside.With(execrecord.GivenList, inside.Get("no_proxy"))
		for _, name := range slices.Concat(execrecord.ProxyNames, noProxyNames) {
			inside = inside.With(execrecord.SavedName(name), shared.Get(name))
		}
		for _, name := range jujuNames {
			if value := shared.Get(name); value != "" { // Juju sets them even when they are empty.
				inside = inside.With(name, value)
			}
		}
		differs := func(name string) bool { return shared.Get(name) != outside.Get(name) }
		if slices.ContainsFunc(slices.Concat(execrecord.ProxyNames, jujuNames), differs) {
			record = execrecord.NoPassword
		}
	}
	return inside.With(execrecord.Variable, record)
}
