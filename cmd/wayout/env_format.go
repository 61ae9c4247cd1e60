package main

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/wayout/wayout/cmd/internal/cli"
	"github.com/wayout/wayout/cmd/wayout/internal/environ"
	"github.com/wayout/wayout/cmd/wayout/internal/explain"
)

// printVariables writes all the variables, or none, in one of the formats of --format.
// inherited says that the settings came from the calling shell: a password that
// is already in its variable there is then referred to, and not printed.
func printVariables(variables []string, format string, inherited bool) error {
	object := map[string]string{}
	var lines strings.Builder
	for _, pair := range variables {
		name, value, _ := strings.Cut(pair, "=")
		switch {
		case format == "json":
			object[name] = value
		case format == "env":
			text, ok := envFileValue(name, value)
			if !ok {
				return fmt.Errorf("%s has a character that a shell and Docker would read differently in an env file; "+
					"use --format shell or json", name)
			}
			fmt.Fprintf(&lines, "%s=%s\n", name, text)
		case value == "":
			fmt.Fprintln(&lines, "unset", name)
		case inherited && strings.Contains(value, "@") && strings.TrimSuffix(os.Getenv(name), "/") == value:
			// A shell without the variable must stop, or its clients would go direct.
			fmt.Fprintf(&lines, "export %s=\"${%[1]s:?is not set in this shell, so export it before running wayout env}\"\n", name)
		default:
			fmt.Fprintf(&lines, "export %s=%s\n", name, explain.ShellQuote(value))
		}
	}
	if format == "json" {
		return cli.PrintJSON(object)
	}
	_, err := fmt.Print(lines.String())
	return err
}

// envFileValue spells a value so that it works whether it is read by a shell,
// by systemd, or by Docker, which takes quotes literally. It reports false if
// there is no such spelling.
func envFileValue(name, value string) (text string, ok bool) {
	switch {
	case slices.Contains(environ.JavaVariables, name) && !isPlain(value):
		return quoteJavaOptions(value)
	case strings.EqualFold(name, "no_proxy"): // This drops only <local>, which none of the runtimes follows.
		value = strings.Join(slices.DeleteFunc(strings.Split(value, ","), func(word string) bool { return word == "<local>" }), ",")
	default:
		value = escapeUserinfo(value)
	}
	return value, isPlain(value)
}

const plainPunctuation = "%*+,-./:=@[]_" + string(filepath.Separator)

// isPlain reports whether every reader of env files takes text as it stands.
func isPlain(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) && !strings.ContainsRune(plainPunctuation, r)
	})
}

// escapeUserinfo percent-encodes all the punctuation in a URL's credentials.
func escapeUserinfo(value string) string {
	u, err := url.Parse(value)
	if err != nil || u.User == nil {
		return value
	}
	escape := func(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }
	user := escape(u.User.Username())
	if password, ok := u.User.Password(); ok {
		user += ":" + escape(password)
	}
	host := strings.ReplaceAll(u.Host, "%", "%25") // before an IPv6 zone
	return fmt.Sprintf("%s://%s@%s", u.Scheme, strings.ReplaceAll(user, "~", "%7E"), host)
}

// Java's options have spaces and bars, which a shell needs in quotes. Docker
// would hand those quotes to Java, and make one option of them all. So the
// quotes stand in two properties that mean nothing. To a shell, the first opens
// a single quote and the second closes it. To Java, which knows no backslash,
// each is complete in itself, however the file was read.
const (
	javaQuoteProperty = "-Dwayout.quote="
	openJavaQuote     = javaQuoteProperty + `\"'" `
	closeJavaQuote    = " " + javaQuoteProperty + `"'\"`
)

// quoteJavaOptions is [envFileValue] for Java's options.
func quoteJavaOptions(value string) (text string, ok bool) {
	var options []string
	for _, option := range environ.SplitJavaOptions(value) {
		if !strings.Contains(option, `"`) { // To Java either quote will do.
			option = strings.ReplaceAll(option, "'", `"`)
		}
		if !strings.HasPrefix(option, javaQuoteProperty) { // from an earlier file
			options = append(options, option)
		}
	}
	text = strings.Join(options, " ")
	// A shell would end the quote, and systemd would drop the backslash.
	ok = !strings.ContainsFunc(text, func(r rune) bool { return r == '\'' || r == '\\' && r != filepath.Separator || unicode.IsControl(r) })
	return openJavaQuote + text + closeJavaQuote, ok
}
