package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/wayout/wayout/cmd/wayout/internal/environ"
)

const (
	javaToolVariable     = "JAVA_TOOL_OPTIONS"
	javaLauncherVariable = "JDK_JAVA_OPTIONS"

	// Java 8 ignores a longer variable in silence, with the user's own options in it.
	java8Bytes = 1023
)

// javaSettings are what env joins a translation's Java options to.
type javaSettings struct {
	own       environ.List // the user's variables
	trust     []string     // the options for --trust
	inEnvFile bool         // the values will be longer, by their quoting
}

// ours returns the options that are meant for every JVM.
func (j javaSettings) ours(translated environ.List) []string {
	return slices.Concat(environ.SplitJavaOptions(translated.Get(javaToolVariable)), j.trust)
}

// options returns the user's variables with ours set in them.
func (j javaSettings) options(translated environ.List) environ.List {
	joined := j.own.SetJavaOptions(j.ours(translated))
	whole := translated.Get(javaLauncherVariable)
	if whole == "" {
		return joined
	}
	// The shortened list must not outrank the whole one.
	route := environ.SplitJavaOptions(translated.Get(javaToolVariable))
	joined = joined.RemoveJavaOptions(route).With(javaToolVariable, joined.Get(javaToolVariable))
	return joined.With(javaLauncherVariable, strings.TrimSpace(joined.Get(javaLauncherVariable)+" "+whole))
}

// excess returns by how many bytes our options take a variable past what Java 8
// reads. One that the user's own take past it is not meant for Java 8.
func (j javaSettings) excess(translated environ.List) (most int) {
	joined := j.options(translated)
	theirs := joined.RemoveJavaOptions(j.ours(translated))
	for _, name := range environ.JavaVariables {
		size := len(joined.Get(name))
		if j.inEnvFile {
			size += len(openJavaQuote + closeJavaQuote)
		}
		if own := theirs.Get(name); name != javaLauncherVariable && own != joined.Get(name) && len(own) <= java8Bytes {
			most = max(most, size-java8Bytes)
		}
	}
	return most
}

// room returns how long a translation's options may be, or 0 if they fit or it has none.
func (j javaSettings) room(translated environ.List) int {
	size, excess := len(translated.Get(javaToolVariable)), j.excess(translated)
	if size == 0 || excess == 0 {
		return 0
	}
	return max(1, size-excess)
}

// join returns the variables with Java's options joined to those that the user has.
func (j javaSettings) join(variables environ.List) (environ.List, error) {
	if len(j.ours(variables)) == 0 {
		return variables, nil
	}
	joined := j.options(variables)
	if excess := j.excess(variables); excess > 0 {
		return nil, fmt.Errorf("with your own, Java's options would be %d bytes past the %d that Java 8 reads from a variable; "+
			"move some of yours to the command line or to %s", excess, java8Bytes, javaLauncherVariable)
	}
	for _, name := range environ.JavaVariables {
		wanted := variables.Get(name) != "" || name == javaToolVariable || joined.Get(name) != j.own.Get(name)
		if variables = variables.With(name, ""); wanted {
			variables = append(variables, name+"="+joined.Get(name))
		}
	}
	return variables, nil
}
