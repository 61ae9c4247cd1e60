package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestRootsThatAreFarBehindAreRefused(t *testing.T) {
	const february = "require " + rootsModule + " v0.0.0-20260213171211-a408498e5541\n"
	for _, tt := range []struct{ goMod, day, refusal string }{
		{february, "2026-01-01", ""},
		{february, "2026-08-15", ""},
		{february, "2026-08-16", "date from 2026-02-13"},
		{"require " + rootsModule + " v0.1.0\n", "2026-01-01", "no dated version"},
	} {
		path := filepath.Join(t.TempDir(), "go.mod")
		check(t, os.WriteFile(path, []byte(tt.goMod), 0o600))
		day, err := time.Parse(time.DateOnly, tt.day)
		check(t, err)
		if err := checkRoots(path, day); (err == nil) != (tt.refusal == "") || err != nil && !strings.Contains(err.Error(), tt.refusal) {
			t.Errorf("%q on %s: got %v, want %q", tt.goMod, tt.day, err, tt.refusal)
		}
	}
}

func TestTheImageHasTheRootsOfTheCommands(t *testing.T) {
	var versions []string
	for _, path := range goMods {
		text, err := os.ReadFile(filepath.Join("../..", path))
		check(t, err)
		versions = append(versions, string(rootsVersion.Find(text)))
	}
	if versions[0] == "" || versions[0] != versions[1] {
		t.Errorf("%q have the roots %q", goMods, versions)
	}
}
