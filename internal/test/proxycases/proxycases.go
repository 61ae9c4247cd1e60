// Package proxycases holds the routing cases that tests share. They were
// written for this project, and their expected results are model-labelled.
package proxycases

import (
	_ "embed"
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

//go:embed cases.jsonl
var cases string

// A Case is settings, a URL and the right route.
type Case struct {
	ID, Kind, URL, Why string
	Env                map[string]string
	Want               string // "direct", "error" (the settings are refused) or the proxy's URL
	Finding            bool   // at least one finding is required
}

// Environ returns the settings as sorted "KEY=value" pairs.
func (c Case) Environ() []string {
	var environ []string
	for key, value := range c.Env {
		environ = append(environ, key+"="+value)
	}
	slices.Sort(environ)
	return environ
}

// All returns every case.
func All(t testing.TB) []Case {
	t.Helper()
	var all []Case
	for line := range strings.Lines(cases) {
		var c Case
		if err := json.Unmarshal([]byte(line), &c); err != nil {
			t.Fatal(err)
		}
		all = append(all, c)
	}
	return all
}
