package main

import (
	"testing"

	"github.com/spf13/pflag"

	"github.com/wayout/wayout/internal/cloudconfig"
)

func TestEveryCloudCanBeMerged(t *testing.T) {
	for _, want := range cloudconfig.Clouds {
		flags := cloudFlags{name: want.Name}
		got, err := flags.cloud(new(pflag.FlagSet))
		if err != nil || got.String() != want.Title {
			t.Errorf("--cloud %s: got %q and %v, want %q", want.Name, got, err, want.Title)
		}
	}
}
