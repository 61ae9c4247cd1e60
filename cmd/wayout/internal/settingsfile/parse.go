package settingsfile

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/wayout/wayout/internal/edit"
	"github.com/wayout/wayout/internal/files"
	"github.com/wayout/wayout/proxy"
)

// MaxSize is the most bytes that [Parse] accepts.
const MaxSize = edit.MaxSize

// Settings are the variables that a saved file gives a program.
type Settings struct {
	// Format names the kind of file, for people.
	Format string
	// Environ holds the variables that bear on a route as KEY=value pairs,
	// sorted by name, with empty values and passwords included.
	Environ []string
	// Notes say what was assumed or cannot be known. They hold no password.
	Notes []string
	// Findings say where the file's real reader does not do what it seems to
	// ask. Environ is what that reader gives.
	Findings []proxy.Finding
}

// Parse reads the settings in data, and tells the format from the content.
// path, which may be empty, settles what the content cannot: /etc/environment
// looks like any env file, and is read by other rules.
//
// In a pod manifest, container picks a container by NAME or WORKLOAD/NAME. It
// may be empty if the containers that have proxy settings agree, and must be
// empty for any other format.
func Parse(data []byte, path, container string) (Settings, error) {
	if len(data) > MaxSize {
		return Settings{}, fmt.Errorf("the file is larger than the limit of %d MiB", MaxSize>>20)
	}
	decoded, err := files.Decode(data)
	if err != nil {
		return Settings{}, err
	}
	text := string(decoded)
	env, err := read(text, path, container)
	if err != nil {
		return Settings{}, err
	}
	if container != "" && env.format != formatPod {
		return Settings{}, fmt.Errorf("a container was named, but the file (%s) is not a pod manifest", env.format)
	}
	if env.format != formatEnviron && strings.Contains(text, noBreakSpace) {
		env.note("The file has no-break spaces, which are read as ordinary ones. If the original has them too, retype them there.")
	}
	return env.settings()
}

// read hands text to the reader of its format.
func read(text, path, container string) (*environment, error) {
	if strings.Contains(text, "\x00") {
		return readEnviron(text, path)
	}
	in, err := cleanInput(text)
	if err != nil {
		return nil, err
	}
	in.path = filepath.ToSlash(path)
	in.container = container
	// Most formats go by the first line, since further down a manifest may embed any other.
	switch {
	case helmPrinted(in):
		return nil, errHelmValues
	case isJujuTable(in):
		return readJujuTable(in)
	case isSystemd(in):
		return readSystemd(in)
	case yamlStart.MatchString(in.first):
		return readDocuments(in)
	case isPAM(in):
		return readPAM(in)
	case isPrintenv(in):
		return readPrintenv(in)
	}
	return readEnvFile(in)
}

// isComment counts a blank line as a comment.
func isComment(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || line[0] == '#' || line[0] == ';'
}
