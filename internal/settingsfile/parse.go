// Package settingsfile reads proxy settings from a file that someone saved.
package settingsfile

import (
	"fmt"
	"strings"

	"github.com/wayout/wayout/internal/textfile"
)

// Settings are the variables that a saved file gives a program.
type Settings struct {
	// Format names the kind of file, for people.
	Format string
	// Environ holds KEY=value pairs, passwords included.
	Environ []string
	// Notes say what was assumed or cannot be known. They hold no password.
	Notes []string
}

// Parse reads the settings in data.
func Parse(data []byte, container string) (Settings, error) {
	if container != "" {
		return Settings{}, fmt.Errorf("an env file has no container %q", container)
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return Settings{}, err
	}
	settings := Settings{Format: "env file"}
	for i, line := range strings.Split(string(text), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if !strings.Contains(line, "=") {
			return Settings{}, fmt.Errorf("line %d is not NAME=value", i+1)
		}
		settings.Environ = append(settings.Environ, strings.TrimPrefix(line, "export "))
	}
	return settings, nil
}
