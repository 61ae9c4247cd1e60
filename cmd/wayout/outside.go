package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/wayout/wayout/cmd/wayout/internal/environ"
	"github.com/wayout/wayout/cmd/wayout/internal/relay"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport/negotiate"
)

// exec's relay and bundles end with its command, so env must not print them.
// exec therefore leaves a record in the command's environment of what it replaced.
const (
	// recordVariable is set wherever there is a record, to one of the values below.
	recordVariable   = "WAYOUT_EXEC"
	recordComplete   = "complete"
	recordNoPassword = "no-password"

	// addedJavaVariable holds the options that exec added to Java's.
	addedJavaVariable = "WAYOUT_EXEC_JAVA"

	// givenListVariable holds the no_proxy that exec gave the command.
	givenListVariable = "WAYOUT_EXEC_LIST"

	// loginVariable is set if the relay has its login from a file, which the record does not hold.
	loginVariable = "WAYOUT_EXEC_LOGIN"

	// schemeVariable holds the relay's --proxy-auth.
	schemeVariable = "WAYOUT_EXEC_SCHEME"

	// A replaced variable is saved under its name between these. The suffix keeps
	// it from programs that take every name that ends in _proxy for a proxy.
	savedPrefix, savedSuffix = "WAYOUT_EXEC_", "_WAS"
)

var (
	proxyNames   = []string{"http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"}
	jujuNames    = []string{"JUJU_CHARM_HTTP_PROXY", "JUJU_CHARM_HTTPS_PROXY", "JUJU_CHARM_FTP_PROXY"}
	noProxyNames = []string{"no_proxy", "NO_PROXY"}
)

var errRecordLost = errors.New("the proxy variables name the relay of wayout exec, which ends with its command, " +
	"and the real settings are gone; " +
	"pass on the variables that start with " + recordVariable + ", or give the settings with --from")

func savedName(name string) string { return savedPrefix + name + savedSuffix }

// usesRelay reports whether a proxy variable names the relay of an exec.
func usesRelay(env environ.List) bool {
	return slices.ContainsFunc(proxyNames, func(name string) bool { return relay.IsURL(env.Get(name)) })
}

// outsideExec returns env without the changes of any exec that it is inside, and
// with those that the command has made since. It reports false if env names a
// relay and the record is gone, as after a program that filters its variables.
func outsideExec(env environ.List) (outside environ.List, ok bool) {
	relayed := usesRelay(env)
	outside = env.RemoveJavaOptions(environ.SplitJavaOptions(env.Get(addedJavaVariable)))
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		if relay.IsURL(value) || isTemporaryPath(name, value) {
			outside = outside.With(name, env.Get(savedName(name)))
		}
	}
	if relayed {
		// Both lists apply: the command's in its clients, and the saved one in the relay.
		saved := cmp.Or(env.Get(savedName("no_proxy")), env.Get(savedName("NO_PROXY")))
		var added string
		for _, name := range noProxyNames {
			added = cmp.Or(added, strings.Trim(strings.Replace(","+env.Get(name)+",", ","+env.Get(givenListVariable)+",", ",", 1), ","))
		}
		outside = outside.With("no_proxy", "").With("NO_PROXY", strings.Trim(saved+","+added, ","))
	}
	return outside, !relayed || env.Get(recordVariable) != ""
}

// checkScheme refuses settings from outside exec if its relay logs in by Kerberos or NTLM, which no
// variable can ask of a program. Under auto only the proxy knows, so having the means counts.
func checkScheme(outside environ.List, r *proxy.Rules) error {
	const advice = "by Kerberos or NTLM, which variables cannot hold; run the program under wayout exec, or behind wayout serve"
	for _, route := range []string{"http", "https"} {
		d := r.Route(&url.URL{Scheme: route})
		via, name := d.ProxyURL(), d.Variable()
		if via == nil || outside.Get(name) != outside.Get(savedName(name)) && !slices.Contains(jujuNames, name) {
			continue // It is the command's own.
		}
		switch scheme := negotiate.Scheme(outside.Get(schemeVariable)); {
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
	return temporaryFile.MatchString(value) && name != addedJavaVariable && !slices.Contains(environ.JavaVariables, name)
}

// withRecord returns the command's environment, inside, with the record that
// [outsideExec] reads. before is exec's own environment, and addedJava is what
// inside has gained in Java's options.
func withRecord(inside, before environ.List, addedJava []string, sharePassword bool) environ.List {
	outside, ok := outsideExec(before)
	if !ok {
		return inside
	}
	inside = slices.DeleteFunc(slices.Clone(inside), func(pair string) bool { return strings.HasPrefix(pair, savedPrefix) })
	for _, pair := range inside {
		if name, value, _ := strings.Cut(pair, "="); isTemporaryPath(name, value) {
			inside = inside.With(savedName(name), outside.Get(name))
		}
	}
	inside = inside.With(addedJavaVariable, strings.TrimSpace(before.Get(addedJavaVariable)+" "+strings.Join(addedJava, " ")))

	record := recordComplete
	if before.Get(recordVariable) == recordNoPassword {
		record = recordNoPassword
	}
	if usesRelay(inside) {
		shared := outside
		if !sharePassword {
			for _, name := range slices.Concat(proxyNames, jujuNames) {
				shared = shared.With(name, relay.WithoutLogin(outside.Get(name)))
			}
		}
		inside = inside.With(givenListVariable, inside.Get("no_proxy"))
		for _, name := range slices.Concat(proxyNames, noProxyNames) {
			inside = inside.With(savedName(name), shared.Get(name))
		}
		for _, name := range jujuNames {
			if value := shared.Get(name); value != "" { // Juju sets them even when they are empty.
				inside = inside.With(name, value)
			}
		}
		differs := func(name string) bool { return shared.Get(name) != outside.Get(name) }
		if slices.ContainsFunc(slices.Concat(proxyNames, jujuNames), differs) {
			record = recordNoPassword
		}
	}
	return inside.With(recordVariable, record)
}
