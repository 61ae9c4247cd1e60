package main

import (
	"fmt"
	"os"
	"regexp"
	"time"
)

const (
	rootsModule = "golang.org/x/crypto/x509roots/fallback"

	// maxRootsAge is two of Mozilla's quarterly batches of changes.
	maxRootsAge = 183 * 24 * time.Hour
)

// goMods choose the roots of the commands, and those of the image.
var goMods = []string{"go.mod", "tools/image/go.mod"}

// rootsVersion finds the day in the module's version, which is always a pseudo-version.
var rootsVersion = regexp.MustCompile(regexp.QuoteMeta(rootsModule) + ` v\S*[-.](\d{8})\d{6}-`)

// checkRoots refuses a go.mod whose public roots are far behind the day of the
// release. In a pod they replace the image's own.
func checkRoots(goMod string, day time.Time) error {
	text, err := os.ReadFile(goMod)
	if err != nil {
		return err
	}
	match := rootsVersion.FindSubmatch(text)
	if match == nil {
		return fmt.Errorf("%s has no dated version of %s", goMod, rootsModule)
	}
	from, err := time.Parse("20060102", string(match[1]))
	if err == nil && day.Sub(from) > maxRootsAge {
		return fmt.Errorf("the public roots in %s date from %s, over six months before %s; in its directory, run: go get %s@latest",
			goMod, from.Format(time.DateOnly), day.Format(time.DateOnly), rootsModule)
	}
	return err
}
