package main

import (
	"regexp"
	"strings"
	"testing"
)

func TestDemo(t *testing.T) {
	var out strings.Builder
	if err := demo(t.Context(), &out); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"Forbidden", "unreachable", "direct (the in-cluster API server)", "[default kube-system]",
		"200 OK", `"aadClientSecret": "[hidden]"`,
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is missing from:\n%s", want, &out)
		}
	}
	// The proxy's password is random, in capitals and digits.
	if regexp.MustCompile(`hunter|:[A-Z0-9]+@`).MatchString(out.String()) {
		t.Errorf("a secret shows in:\n%s", &out)
	}
}
