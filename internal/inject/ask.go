package inject

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// This file answers those who judge a pod, so that they keep no copy of the engine's names.

// ShowsJava reports whether a container's image, command or own variables speak of Java.
func ShowsJava(c *corev1.Container) bool { return showsJava(c) }

// JavaVariables returns the variables that may hold Java's options.
func JavaVariables() []string { return slices.Clone(javaVariables) }
